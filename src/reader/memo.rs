//! The outlooks that the model has given, by path. They can be kept in a file, which is only a
//! cache: a missing or damaged one costs time and changes nothing.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::Path;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use crate::engine::Outlook;

#[derive(Default)]
pub struct Memo {
    outlooks: HashMap<u64, Arc<Outlook>>,
    file: Option<File>,
}

/// A record is its length, a checksum of the rest, its path's key and its outlook.
fn read_record(file: &mut impl Read) -> Option<(u64, Outlook, u64)> {
    let mut head = [0; 12];
    file.read_exact(&mut head).ok()?;
    let (length, checksum) = head.split_first_chunk()?;
    let mut body = Vec::new();
    file.take(u32::from_le_bytes(*length).into()).read_to_end(&mut body).ok()?;
    let (key, outlook) = body.split_first_chunk().filter(|_| xxh3_64(&body).to_le_bytes() == checksum)?;
    Some((u64::from_le_bytes(*key), Outlook::from_bytes(outlook)?, (head.len() + body.len()) as u64))
}

impl Memo {
    pub fn kept_in(path: &Path) -> Self {
        let mut memo = Self::default();
        if let Ok(file) = File::options().read(true).append(true).create(true).open(path) {
            let (mut reader, mut sound) = (BufReader::new(&file), 0);
            while let Some((key, outlook, length)) = read_record(&mut reader) {
                memo.outlooks.insert(key, Arc::new(outlook));
                sound += length;
            }
            memo.file = file.set_len(sound).is_ok().then_some(file);
        }
        memo
    }

    pub(super) fn get(&self, key: u64) -> Option<&Arc<Outlook>> {
        self.outlooks.get(&key)
    }

    pub(super) fn insert(&mut self, key: u64, outlook: Outlook) {
        // Rounded as in the file, so that it makes no difference where an outlook came from.
        let outlook = outlook.rounded();
        self.file.take_if(|file| {
            let body = [&key.to_le_bytes()[..], &outlook.to_bytes()].concat();
            let record =
                [&(body.len() as u32).to_le_bytes()[..], &xxh3_64(&body).to_le_bytes(), &body].concat();
            file.write_all(&record).is_err()
        });
        self.outlooks.insert(key, Arc::new(outlook));
    }
}
