//! Progress on standard error.

use std::sync::Arc;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::engine::Download;
use crate::reader::prompt::WAITING;
use crate::session::Task;

/// A progress bar that follows one task after another, and leaves nothing behind.
pub struct Meter(ProgressBar);

impl Meter {
    pub fn new() -> Self {
        Self(ProgressBar::no_length().with_finish(ProgressFinish::AndClear))
    }

    pub fn show(&self, task: &Task) {
        if self.0.message() != task.what || task.done < self.0.position() {
            let template = match task {
                Task { total: 0, .. } => "{spinner} {msg}",
                Task { is_bytes: true, .. } => "{spinner} {msg} {wide_bar} {bytes}/{total_bytes}, {eta} left",
                _ => "{spinner} {msg} {wide_bar} {pos}/{len}, {eta} left",
            };
            self.0.set_style(ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar()));
            self.0.reset();
            if task.what == WAITING && self.0.is_hidden() {
                self.say(WAITING);
            }
            self.0.set_message(task.what);
        }
        self.0.set_length(task.total);
        self.0.set_position(task.done);
    }

    pub fn ticker(&self) -> impl FnMut(&'static str, usize, usize) -> Result<()> {
        |what, done, total| {
            self.show(&Task { what, done: done as u64, total: total as u64, is_bytes: false });
            Ok(())
        }
    }

    /// Says a line, and leaves the screen free for another meter until the next task.
    pub fn announce(&self, line: &str) {
        self.0.set_message("");
        self.0.finish_and_clear();
        self.say(line);
    }

    pub fn say(&self, line: &str) {
        self.0.suspend(|| super::log::say(line));
    }
}

/// A progress bar for a model's download.
pub fn download_meter() -> Download {
    let meter = Meter::new();
    Arc::new(move |done, total| {
        meter.show(&Task { what: "downloading the model", done, total, is_bytes: true })
    })
}
