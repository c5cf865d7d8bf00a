use std::sync::Arc;

use proptest::prelude::*;

use super::cursor::Cursor;
use super::form::Syntax;
use super::question::Prompt;
use super::*;
use crate::data::{self, Kind, Record, Span};
use crate::engine::{Hardware, Model, ModelId, RandomModel};
use crate::filter::{Origin, Rule, RuleSet};

const LABELLED: &str = r#"{"text": "Ada met Bob at Acme", "entities": [{"start": 0, "end": 3, "label": "PER"}, {"start": 8, "end": 11, "label": "PER"}, {"start": 15, "end": 19, "label": "ORG"}], "relations": [{"head": 1, "tail": 2, "label": "Works"}]}
{"text": "Cy left", "entities": [{"start": 0, "end": 2, "label": "PER"}]}
"#;

fn labelled() -> (Vec<Record>, RuleSet) {
    let (records, mut rules) = (data::parse("test", LABELLED).unwrap().records, RuleSet::default());
    rules.learn_labels(&records, Kind::Relation);
    (records, rules)
}

fn quiet(_: &'static str, _: usize, _: usize) -> Result<()> {
    Ok(())
}

fn load(id: &ModelId) -> Model {
    Model::load(id, Hardware::default(), Arc::new(|_, _| ())).unwrap()
}

/// A model that replies as it is told.
struct Scripted<F>(bool, F);

impl<F: Fn(&Question) -> Reply> LanguageModel for Scripted<F> {
    fn reply(&mut self, questions: &[&Question], listen: &mut dyn FnMut(News) -> Result<()>) -> Result<()> {
        listen(News::Replies(questions.iter().map(|question| self.1(question)).enumerate().collect()))
    }

    fn can_score(&self) -> bool {
        self.0
    }

    fn tokens_run(&self) -> u64 {
        0
    }

    fn identity(&self) -> Identity {
        Identity { model: ModelId::new("scripted"), fingerprint: 0, engine: String::new() }
    }
}

fn says(text: &str) -> Reply {
    Reply { text: text.to_owned(), ..Reply::default() }
}

/// The last message, or the last line of a plain prompt.
fn ending(question: &Question) -> &str {
    match question {
        Question::Fill { prompt: Prompt::Chat(messages), .. } => &messages.last().unwrap().content,
        Question::Fill { prompt: Prompt::Plain(text), .. }
        | Question::Line(text)
        | Question::Score { context: text, .. } => text.lines().last().unwrap(),
    }
}

fn extracted(
    style: Style,
    task: Kind,
    text: &str,
    reply: impl Fn(&Question) -> Reply + 'static,
) -> (Record, Tally) {
    let recipe = Recipe { task, rules: labelled().1, style };
    let (mut records, tally) =
        Prompter::new(Scripted(false, reply)).extract(&recipe, &[text], &mut quiet).unwrap();
    (records.remove(0), tally)
}

#[test]
fn equation_1_lists_the_rules_and_shows_the_example_as_a_turn() {
    let (records, mut rules) = labelled();
    rules.put(Rule::new(1, rules.label(Kind::Entity, "ORG").unwrap(), "firm", Origin::Typed));
    rules.put(Rule::new(2, rules.label(Kind::Entity, "(none)").unwrap(), "weekday", Origin::Typed));
    let said = messages(&rules, Kind::Relation, &[&records[1]], "Di ran");
    assert!(said[0].content.contains("- ORG: firm\n- PER\nLeave out: weekday\n\nRelation types:\n- Works\n"));
    let turns: Vec<_> = said[1..].iter().map(|message| &*message.content).collect();
    assert_eq!(
        turns,
        [
            "Text: Cy left",
            r#"{"entities": [{"text": "Cy", "type": "PER"}], "relations": []}"#,
            "Text: Di ran"
        ]
    );
    let blank = r#"{"entities": [{"text": "...", "type": "..."}]"#;
    assert!(
        !said[0].content.contains(blank)
            && messages(&rules, Kind::Entity, &[], "")[0].content.contains(blank)
    );
}

#[test]
fn strings_become_spans_in_order_and_what_is_not_there_is_counted() {
    let answer = r#"Sure! ```json
        {"entities": [{"text": "Bo", "type": "PER"}, ["Acme", "ORG"], {"text": "Bo", "type": "PER"},
                      {"text": "Bo", "type": "PER"}, {"text": "Zed", "type": "PER"}, {"text": "Bob", "type": "DOG"}],
         "relations": [{"head": "Bo", "type": "Works", "tail": "Acme"}, {"head": "Zed", "type": "Works", "tail": "Acme"}]}```"#;
    let (record, tally) =
        extracted(Style::Listed(None), Kind::Relation, "Bob, Bo é and then Acme, Bo", |_| says(answer));
    let starts: Vec<_> = record.entities.iter().map(|entity| (entity.span.start, &*entity.label)).collect();
    assert_eq!(starts, [(5, "PER"), (19, "ORG"), (25, "PER")]);
    assert_eq!(record.relations.iter().map(|r| (r.head, r.tail)).collect::<Vec<_>>(), [(2, 1)]);
    assert_eq!((tally.dropped, tally.unparsed), (4, 0));
}

#[test]
fn an_unreadable_or_cut_off_answer_is_empty_and_counted() {
    let whole = r#"{"entities": [{"text": "Cy", "type": "PER"}]}"#;
    for reply in
        [says("Cy is a person."), says(&whole[..30]), says("{}"), Reply { is_cut_off: true, ..says(whole) }]
    {
        let (record, tally) = extracted(Style::Listed(None), Kind::Entity, "Cy left", move |_| reply.clone());
        assert_eq!((record.entities.len(), tally.unparsed), (0, 1));
    }
}

#[test]
fn chatie_asks_for_types_and_then_for_each_of_them() {
    let (records, _) = labelled();
    let (record, _) = extracted(Style::ChatIe, Kind::Relation, &records[0].text, |question| {
        says(match ending(question) {
            asked if asked.contains("Which of the types") => r#"{"types": ["PER", "ORG", "Works"]}"#,
            asked if asked.contains("type PER") => r#"{"mentions": ["Ada", "Bob"]}"#,
            asked if asked.contains("type ORG") => r#"{"mentions": ["Acme"]}"#,
            _ => r#"{"pairs": [{"head": "Bob", "tail": "Acme"}]}"#,
        })
    });
    assert_eq!(record, records[0]);
}

#[test]
fn codeie_completes_a_function_like_its_examples() {
    let (records, rules) = labelled();
    let (record, _) = extracted(
        Style::code_ie(&rules, Kind::Relation, &records),
        Kind::Relation,
        &records[0].text,
        |question| {
            let Question::Fill { prompt: Prompt::Plain(code), .. } = question else {
                panic!("CodeIE has no chat")
            };
            // The body of the example, and whatever follows it.
            says(code.split_once("= [], []").unwrap().1)
        },
    );
    assert_eq!(record, records[0]);
}

#[test]
fn guidener_keeps_the_descriptions_that_recover_their_mention() {
    let (records, labels) = labelled();
    let mut prompter = Prompter::new(Scripted(false, |question: &Question| {
        says(match ending(question) {
            "\"Ada\" - kinds:" | "\"Cy\" - kinds:" => " human, mammal",
            "\"Bob\" - kinds:" => " haircut",
            "\"Acme\" - kinds:" => " firm\nmore",
            "PER (human):" => r#" ["Ada", "Cy"]"#,
            "ORG (firm):" => r#" ["Acme"]"#,
            _ => " []",
        })
    }));
    let rules = prompter.guidelines(&labels, &records, &mut quiet).unwrap();
    let votes: Vec<_> = rules.rules.iter().map(|rule| (&*rule.text, rule.strength)).collect();
    assert_eq!(votes, [("firm", 1.0), ("human", 2.0)]);
}

#[test]
fn bm25_prefers_a_rare_word_and_a_short_sentence() {
    let texts = ["the the the the", "the otter swam far down the river", "an otter", "the end"];
    let index = Bm25::new(texts.map(|text| Record { text: text.into(), ..Record::default() }).into());
    // By hand: 0.60, 0.91, 0.86 and 0.44.
    let nearest: Vec<_> = index.nearest("The Otter", 3).iter().map(|record| &*record.text).collect();
    assert_eq!(nearest, [texts[1], texts[2], texts[0]]);
}

#[test]
fn equations_6_and_15_keep_general_phrases_only() {
    let (records, rules) = labelled();
    let mention = Mention::all(&rules, rules.label(Kind::Entity, "ORG").unwrap(), &records).next().unwrap();
    let mut prompter = Prompter::new(Scripted(false, |question: &Question| match ending(question) {
        "\"Acme\" - kinds:" => says(" firm, Acme Inc, (1), tool maker.\nfirms"),
        "\"Acme\" - narrower than \"firm\":" => Reply { is_cut_off: true, ..says(" family firm, small fi") },
        "\"Acme\" - broader than \"firm\":" => says(" organisation"),
        _ => says(" employer"),
    }));
    assert_eq!(prompter.describe(&[mention], &mut quiet).unwrap(), [["firm", "tool maker"]]);
    let parents = [Origin::Refined, Origin::Generalised, Origin::Fitted].map(|how| ("firm", how, mention));
    assert_eq!(
        prompter.mutate(&parents, &mut quiet).unwrap(),
        [["family firm"], ["organisation"], ["employer"]]
    );
}

/// The scores of the rules `good` and `bad` for people, on both sentences.
fn observed(
    can_score: bool,
    likelihood: Likelihood,
    reply: impl Fn(&Question) -> Reply + 'static,
) -> Vec<f64> {
    let (records, rules) = labelled();
    let label = &rules.labels[rules.label(Kind::Entity, "PER").unwrap()];
    let particles =
        ["good", "bad"].map(|phrase| records.iter().map(|record| Trial { label, phrase, record }).collect());
    Prompter::new(Scripted(can_score, reply)).observe(&particles, likelihood, &mut quiet).unwrap()
}

#[test]
fn equations_10_and_12_average_over_the_tokens_of_the_gold_or_own_answers() {
    let reply = |question: &Question| {
        let Question::Score { continuation, .. } = question else { return says(" []") };
        let (log_probability, length) = match &**continuation {
            r#" ["Ada", "Bob"]"# => (-3.0, 5),
            r#" ["Cy"]"# => (-5.0, 3),
            _ => (-0.5, 2),
        };
        let factor = if ending(question) == "PER (bad):" { 2.0 } else { 1.0 };
        Reply { log_probability: factor * log_probability, length, ..Reply::default() }
    };
    // (3 + 5) / (5 + 3), and (0.5 + 0.5) / (2 + 2).
    assert_eq!(observed(true, Likelihood::Gold, reply), [-1.0, -2.0]);
    assert_eq!(observed(true, Likelihood::Own, reply), [-0.25, -0.5]);
}

#[test]
fn without_scores_f1_observes_and_a_cut_off_answer_counts_against_nobody() {
    let reply = |is_cut_off| {
        move |question: &Question| match (question, ending(question)) {
            (Question::Fill { text, .. }, "PER (good):") if text == "Cy left" => {
                Reply { is_cut_off, ..says(" []") }
            }
            (Question::Fill { text, .. }, _) if text == "Cy left" => says(r#" ["Cy"]"#),
            (_, "PER (good):") => says(r#" ["Ada", "Bob"]"#),
            _ => says(r#" ["Acme"]"#),
        }
    };
    assert_eq!(observed(false, Likelihood::Gold, reply(false)), [5.0 / 6.0, 3.0 / 6.0].map(f64::ln));
    assert_eq!(observed(false, Likelihood::Gold, reply(true)), [1.0, 1.0 / 4.0].map(f64::ln));
}

#[test]
fn an_observation_runs_ten_times_fewer_tokens_than_its_trials_alone_for_the_same_scores() {
    let records = data::parse("demo", include_str!("../../../assets/demo.jsonl")).unwrap().records;
    let (mut rules, batch) = (RuleSet::default(), &records[..4]);
    rules.learn_labels(batch, Kind::Entity);
    let phrases = "actor,film star,city,capital city,musical instrument,tool,food,luxury car,ship,hotel";
    let mut questions = Vec::new();
    for (label, phrase) in rules
        .labels
        .iter()
        .filter(|label| !label.is_none())
        .flat_map(|l| phrases.split(',').map(move |p| (l, p)))
    {
        questions.extend(
            batch
                .iter()
                .map(|record| Trial { label, phrase, record })
                .map(|trial| trial.scoring(trial.gold())),
        );
    }
    let mut prompter = Prompter::new(load(&ModelId::new("HuggingFaceTB/SmolLM2-135M-Instruct")));
    let alone: Vec<_> =
        questions.chunks(1).step_by(13).flat_map(|one| prompter.ask("", one, &mut quiet).unwrap()).collect();
    // Alone, a trial runs every token but its last.
    let cost = |replies: &[Reply]| replies.iter().map(|reply| u64::from(reply.tokens) - 1).sum::<u64>();
    assert_eq!(prompter.model.tokens_run(), cost(&alone));

    let together = prompter.ask("", &questions, &mut quiet).unwrap();
    let run = prompter.model.tokens_run() - cost(&alone);
    assert!(10 * run <= cost(&together), "{run} tokens together, and {} alone", cost(&together));
    assert_eq!(together.into_iter().step_by(13).collect::<Vec<_>>(), alone);
}

#[test]
fn a_local_score_is_the_sum_of_the_next_token_log_probabilities() {
    let folder = tempfile::tempdir().unwrap();
    let mut model = load(&RandomModel::tiny().write(folder.path()).unwrap());
    let (mut path, mut total) = ([model.start(), model.encode("Category:").unwrap()].concat(), 0.0);
    for token in model.encode(" ox").unwrap() {
        total += model.outlooks(&[&path]).unwrap()[0].log_probability(&model.direction(token).unwrap());
        path.push(token);
    }
    let fluency = Prompter::new(model).fluency(&["ox"], &mut quiet).unwrap()[0];
    assert!((fluency - f64::from(total) / 3.0).abs() < 1e-5);
}

#[test]
fn even_a_random_model_names_only_what_is_in_the_text() {
    let (folder, (records, rules)) = (tempfile::tempdir().unwrap(), labelled());
    let mut prompter = Prompter::new(load(&RandomModel::tiny().write(folder.path()).unwrap()));
    let (texts, mut found) = (["Zoë said \"no\"", "東京 \\ <|im_end|>", "", "a a"], 0);
    for style in [Style::Listed(None), Style::ChatIe, Style::CodeIe(records[1..].to_vec())] {
        let recipe = Recipe { task: Kind::Entity, rules: rules.clone(), style };
        let (records, tally) = prompter.extract(&recipe, &texts, &mut quiet).unwrap();
        assert_eq!((tally.unparsed, tally.dropped), (0, 0));
        found += records.iter().map(|record| record.entities.len()).sum::<usize>();
    }
    assert!(found > 0);
}

#[test]
fn kept_replies_outlive_a_torn_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("replies");
    let mut replies = Replies::kept_in(&path);
    (1..=2).for_each(|key| replies.insert(key, says("yes")));
    let bytes = std::fs::read(&path).unwrap();
    std::fs::write(&path, &bytes[..bytes.len() - 9]).unwrap();
    Replies::kept_in(&path).insert(3, says("no"));
    let replies = Replies::kept_in(&path);
    assert_eq!([1, 2, 3].map(|key| replies.get(key).cloned()), [Some(says("yes")), None, Some(says("no"))]);
}

#[test]
fn an_endpoint_is_checked_without_being_contacted() {
    let endpoint = |url, key: Option<&str>, is_allowed| {
        Endpoint::new(url, key.map(str::to_owned), is_allowed)
            .map(|end| end.to_string())
            .map_err(|error| error.to_string())
    };
    assert_eq!(endpoint("http://[::1]:80", Some("key"), false).unwrap(), "http://[::1]/v1");
    assert_eq!(
        endpoint("https://a.invalid/api/chat/completions", Some("key"), false).unwrap(),
        "https://a.invalid/api"
    );
    assert!(endpoint("http://a.invalid", Some("key"), false).unwrap_err().contains("unencrypted"));
    assert!(
        endpoint("http://a.invalid", Some("key"), true).is_ok()
            && endpoint("http://a.invalid", None, false).is_ok()
    );
    for url in ["https://me:secret@a.invalid", "https://a.invalid/?key=secret", "secret"] {
        assert!(!endpoint(url, None, false).unwrap_err().contains("secret"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
    #[test]
    fn any_way_through_a_form_spells_an_answer_that_parses_and_fits_the_text(
        text in "[abé\"\\\\ .{}東]{0,12}",
        is_code: bool,
        choices in prop::collection::vec(any::<prop::sample::Index>(), 400),
    ) {
        let rules = labelled().1;
        let form = listing::form(&rules, Kind::Relation, if is_code { Syntax::Code } else { Syntax::Object });
        let (mut cursor, mut spelled) = (Cursor::new(&form, &text), String::new());
        for choice in choices {
            let mut ways = cursor.ways();
            if !ways.is_empty() {
                let way = ways.swap_remove(choice.index(ways.len()));
                spelled += &way.text;
                cursor.go(way);
            }
        }
        prop_assert!(cursor.ways().is_empty());
        let written = form.write(&cursor.filled);
        // An answer that began to repeat itself, or ran out of text, was closed for it.
        prop_assert!(spelled.starts_with(written.trim_end_matches(&form.gap(Some(1), None)).trim_end_matches(&form.gap(Some(0), None)))
            || cursor.filled[0].is_empty());
        prop_assert_eq!(form.parse(&written), Some(cursor.filled.clone()));

        let mut record = Record { text: text.clone(), ..Record::default() };
        prop_assert_eq!(listing::place(&mut record, &rules, Kind::Entity, &cursor.filled[0]), 0);
        let spans: Vec<Span> = record.entities.iter().map(|entity| entity.span).collect();
        prop_assert!(spans.windows(2).all(|pair| !pair[0].overlaps(pair[1])));
    }
}
