//! The examples at the end of each `--help`.

use clap::Command;

/// What it does, and the arguments, of which the first names the command that it is shown under.
const EXAMPLES: [(&str, &str); 22] = [
    ("Watch a run on the built-in sentences", "run --demo"),
    ("Learn from your own data, with a quarter held out as dev", "run train.jsonl"),
    ("Learn without the dashboard, and score a test file", "run train.conll --test test.conll --headless"),
    ("Go on where you stopped", "resume sessions/news-1"),
    ("Bring back rules that you have edited", "resume sessions/news-1 --rules rules.yaml"),
    ("Learn from more sentences", "resume sessions/news-1 --train more.conll"),
    ("Fork from iteration 3", "resume sessions/news-1 --at 3 --session sessions/news-2"),
    ("Watch a session again", "replay sessions/news-1"),
    ("Save the rules to edit them", "export sessions/news-1 --output rules.yaml"),
    ("Save all that extraction needs", "export sessions/news-1 --format pack --output news-pack"),
    ("Make a report", "export sessions/news-1 --format html --output report.html"),
    ("Extract from a text file", "apply sessions/news-1 news.txt"),
    ("Pre-annotate a folder for review", "apply news-pack articles --to label-studio --output tasks.json"),
    ("Score on a test file", "eval sessions/news-1 test.conll"),
    ("Score on a sample, for a script", "eval news-pack test.conll --sample 500 --json"),
    ("Score another tool's output", "eval --predictions found.jsonl test.conll"),
    ("Set two methods side by side", "compare train.conll --test test.conll --methods vote,one-shot"),
    ("See how a file is read", "data train.conll"),
    ("Convert it to records", "data train.conll --to jsonl"),
    ("Time the default model", "bench"),
    ("Time a model that you have not downloaded", "bench --shape Qwen2.5-0.5B"),
    ("Print the script for bash to source", "completions bash"),
];

const OVERVIEW: &str = "\
Examples:
  bcl                                        open the start screen, with the demo
  bcl run train.conll --dev dev.conll        learn rules, live
  bcl apply sessions/train-conll-1 news.txt  extract from new text

Exit status: 0 on success, 1 on an error, 2 on a mistake in the arguments.";

pub fn attach(bcl: Command) -> Command {
    let log = super::log::folder().map(|folder| format!("\nLogs for bug reports: {}", folder.display()));
    bcl.after_help(format!("{OVERVIEW}{}", log.unwrap_or_default())).mut_subcommands(|command| {
        let own = EXAMPLES.iter().filter(|(_, words)| words.split(' ').next() == Some(command.get_name()));
        let lines: String = own.map(|(what, words)| format!("\n  # {what}\n  bcl {words}\n")).collect();
        command.after_help(format!("Examples:{lines}"))
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use crate::cli::Cli;

    #[test]
    fn every_command_has_examples_that_it_accepts() {
        for command in super::attach(Cli::command()).get_subcommands() {
            let help = command.get_after_help().unwrap().to_string();
            let examples: Vec<_> = help.lines().filter(|line| line.starts_with("  bcl ")).collect();
            assert!(!examples.is_empty(), "{}", command.get_name());
            for example in examples {
                Cli::command().try_get_matches_from(example.split_whitespace()).unwrap();
            }
        }
    }
}
