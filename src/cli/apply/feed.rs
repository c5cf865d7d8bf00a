//! The documents that one job is to answer.

use std::str::FromStr;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::data::Document;
use crate::data::stream::Inputs;

/// A document and the bytes of input up to its end.
pub type Item = (Document, u64);

#[derive(Clone, Copy, Debug)]
pub struct Shard {
    number: usize,
    of: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        let parse = || {
            let (number, of) = text.split_once('/')?;
            Some(Shard { number: number.parse().ok()?, of: of.parse().ok()? })
        };
        parse()
            .filter(|shard| (1..=shard.of).contains(&shard.number))
            .ok_or("expected I/N with I from 1 to N, such as 2/8")
    }
}

/// One shard's documents. They are read on another thread, as a read from a pipe cannot time out.
pub struct Feed {
    items: Receiver<Item>,
    reader: Option<JoinHandle<Result<Vec<String>>>>,
    /// Taken from the thread, and still to be done.
    pub held: Option<Item>,
    /// The bytes of input that an earlier run dealt with.
    pub passed: u64,
    /// What was skipped or doubtful, once the input has ended.
    pub notes: Vec<String>,
}

impl Feed {
    pub fn start(inputs: Inputs, shard: Shard) -> Feed {
        let (sender, items) = sync_channel(2);
        let reader = std::thread::spawn(move || {
            let mut turns = (1..=shard.of).cycle();
            inputs.read(|document, end| {
                turns.next() != Some(shard.number) || sender.send((document, end)).is_ok()
            })
        });
        Feed { items, reader: Some(reader), held: None, passed: 0, notes: Vec::new() }
    }

    /// None at the end of the input, or after `patience`.
    pub fn next(&mut self, patience: Option<Duration>) -> Result<Option<Item>> {
        if let Some(item) = self.held.take() {
            return Ok(Some(item));
        }
        match self.items.recv_timeout(patience.unwrap_or(Duration::MAX)) {
            Ok(item) => Ok(Some(item)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                if let Some(reader) = self.reader.take() {
                    self.notes = reader.join().ok().context("reading the input stopped before its end")??;
                }
                Ok(None)
            }
        }
    }
}
