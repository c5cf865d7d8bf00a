//! An empty folder to run bcl in, with a tiny model whose weights are random.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use bcl::internal::engine::RandomModel;
use tempfile::TempDir;

pub const BCL: &str = env!("CARGO_BIN_EXE_bcl");

/// A short run, once the name of its session is added.
pub const RUN: &str = "run train.jsonl --task entities --model ./model --rules seeds.yaml \
                       --max-train 16 --max-dev 6 --headless --session";

/// The model reads bytes and knows no words, so only very short rules get any votes.
const SEEDS: &str = "\
labels:
  TALENT: {rules: [a, b, c]}
  CRAFT: {rules: [d, f, g]}
  SET: {rules: [h, j, k]}
  PICTURE: {rules: [l, m, s]}
  HERO: {rules: [o, p, q]}
";

pub struct Sandbox {
    folder: TempDir,
    /// Stands for the user's home, with its logs and its model cache.
    home: TempDir,
}

impl Sandbox {
    pub fn empty() -> Self {
        let sandbox = Self { folder: TempDir::new().unwrap(), home: TempDir::new().unwrap() };
        std::fs::write(sandbox.home().join("config.yaml"), "").unwrap();
        sandbox
    }

    /// With all that [`RUN`] needs.
    pub fn new() -> Self {
        let sandbox = Self::empty();
        RandomModel::tiny().write(&sandbox.path("model")).unwrap();
        sandbox.write("train.jsonl", include_str!("../../assets/demo.jsonl"));
        sandbox.write("seeds.yaml", SEEDS);
        sandbox
    }

    /// With a finished session in `s`.
    pub fn finished() -> Self {
        let sandbox = Self::new();
        sandbox.ok(&format!("{RUN} s"));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Every file in a folder and below it.
    pub fn files(&self, name: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let all = walkdir::WalkDir::new(self.path(name)).into_iter().map(Result::unwrap);
        let files = all.filter(|entry| entry.file_type().is_file());
        files.map(|entry| (entry.path().to_owned(), std::fs::read(entry.path()).unwrap())).collect()
    }

    fn inside(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).stdin(Stdio::null());
        command
            .env("BCL_LOG_DIR", self.home().join("logs"))
            .env("BCL_CONFIG", self.home().join("config.yaml"));
        command.env("HF_HUB_CACHE", self.home().join("hub")).env("HF_HUB_OFFLINE", "1");
        command
    }

    /// bcl, with arguments that are set apart by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.inside(BCL);
        command.args(arguments.split_whitespace());
        command
    }

    /// The same, after a shell command that sets its limits.
    pub fn limited(&self, limits: &str, arguments: &str) -> Command {
        let mut command = self.inside("sh");
        command
            .args(["-c", &format!("{limits}; exec \"$0\" \"$@\""), BCL])
            .args(arguments.split_whitespace());
        command
    }

    /// A line for the shell, in which `bcl` is the binary under test.
    pub fn shell(&self, line: &str) -> Command {
        let mut command = self.inside("sh");
        command.args(["-c", &format!("bcl() {{ \"$0\" \"$@\"; }}; {line}"), BCL]);
        command
    }

    /// The standard output of a command that must succeed.
    pub fn ok(&self, arguments: &str) -> String {
        success(&mut self.command(arguments)).0
    }

    /// The standard error of a command that must fail.
    pub fn refused(&self, arguments: &str) -> String {
        refusal(&mut self.command(arguments))
    }
}

fn finish(command: &mut Command, code: i32) -> (String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let (stdout, stderr) = (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap());
    assert_eq!(status.code(), Some(code), "{command:?}\n{stderr}");
    (stdout, stderr)
}

/// Standard output and standard error.
pub fn success(command: &mut Command) -> (String, String) {
    finish(command, 0)
}

pub fn refusal(command: &mut Command) -> String {
    finish(command, 1).1
}

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "no {words:?} in:\n{text}");
}
