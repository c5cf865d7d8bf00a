//! The log for bug reports, and lines for the user that go into it too.

use std::io::Write;
use std::path::PathBuf;

use tracing_appender::rolling::{RollingFileAppender, Rotation};

use crate::data::printable;

const DAYS_KEPT: usize = 7;

pub fn folder() -> Option<PathBuf> {
    let usual = || Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("bcl"));
    std::env::var_os("BCL_LOG_DIR").map(PathBuf::from).or_else(usual)
}

/// A log that cannot be written is no reason to stop.
pub fn start() {
    let Some(folder) = folder().filter(|folder| std::fs::create_dir_all(folder).is_ok()) else { return };
    let daily = RollingFileAppender::builder().rotation(Rotation::DAILY).max_log_files(DAYS_KEPT);
    let Ok(file) = daily.filename_prefix("bcl").filename_suffix("log").build(&folder) else { return };
    let log = tracing_subscriber::fmt().with_writer(file).with_ansi(false).log_internal_errors(false);
    let _ = log.with_env_filter("bcl=info").try_init();

    let (version, os, arch) = (env!("CARGO_PKG_VERSION"), std::env::consts::OS, std::env::consts::ARCH);
    // A value may be a password or a key, so only the command and the names of its flags are kept.
    let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let words = words.enumerate().filter(|(at, word)| *at == 0 || word.starts_with("--"));
    let words: Vec<_> = words.filter_map(|(_, word)| word.split('=').next().map(str::to_owned)).collect();
    tracing::info!("bcl {version} on {os} {arch}: {words:?}");

    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        tracing::error!("{panic}\n{}", std::backtrace::Backtrace::force_capture());
        report(panic);
        say(&format!("This is a bug in bcl. Please report it with the latest log in {}", folder.display()));
    }));
}

/// A line on standard error. Work goes on if nobody reads that any more.
pub fn say(line: &str) {
    let line = printable(line);
    tracing::info!("{line}");
    let _ = writeln!(std::io::stderr(), "{line}");
}

pub fn note(note: &str) {
    say(&format!("note: {note}"));
}
