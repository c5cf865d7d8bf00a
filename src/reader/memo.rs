//! The outlooks and glances that the model has given. They can be kept in a file, which is only a
//! cache: a missing or damaged one costs time and changes nothing.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::Path;
use std::sync::Arc;

use half::f16;
use xxhash_rust::xxh3::xxh3_64;

use crate::engine::Outlook;

#[derive(Default)]
pub struct Memo {
    outlooks: HashMap<u64, Arc<Outlook>>,
    glances: HashMap<u64, Arc<[f16]>>,
    file: Option<File>,
}

const OUTLOOK: u8 = 0;
const GLANCE: u8 = 1;

impl Memo {
    pub fn kept_in(path: &Path) -> Self {
        let mut memo = Self::default();
        if let Ok(file) = File::options().read(true).append(true).create(true).open(path) {
            let mut reader = BufReader::new(&file);
            let sound = std::iter::from_fn(|| memo.read_record(&mut reader)).sum();
            memo.file = file.set_len(sound).is_ok().then_some(file);
        }
        memo
    }

    /// A record is its length, a checksum of the rest, its key, what it holds, and that. Gives its size.
    fn read_record(&mut self, file: &mut impl Read) -> Option<u64> {
        let mut head = [0; 12];
        file.read_exact(&mut head).ok()?;
        let (length, checksum) = head.split_first_chunk()?;
        let mut body = Vec::new();
        file.take(u32::from_le_bytes(*length).into()).read_to_end(&mut body).ok()?;
        let (key, rest) = body.split_first_chunk().filter(|_| xxh3_64(&body).to_le_bytes() == checksum)?;
        let key = u64::from_le_bytes(*key);
        match rest.split_first()? {
            (&OUTLOOK, bytes) => drop(self.outlooks.insert(key, Arc::new(Outlook::from_bytes(bytes)?))),
            (_, bytes) => drop(
                self.glances
                    .insert(key, bytes.as_chunks().0.iter().map(|&pair| f16::from_ne_bytes(pair)).collect()),
            ),
        }
        Some((head.len() + body.len()) as u64)
    }

    fn write_record(&mut self, key: u64, holds: u8, bytes: impl FnOnce() -> Vec<u8>) {
        self.file.take_if(|file| {
            let body = [&key.to_le_bytes()[..], &[holds], &bytes()].concat();
            let record =
                [&(body.len() as u32).to_le_bytes()[..], &xxh3_64(&body).to_le_bytes(), &body].concat();
            file.write_all(&record).is_err()
        });
    }

    pub(super) fn get(&self, key: u64) -> Option<&Arc<Outlook>> {
        self.outlooks.get(&key)
    }

    pub(super) fn insert(&mut self, key: u64, outlook: Outlook) {
        // Rounded as in the file, so that it makes no difference where an outlook came from.
        let outlook = outlook.rounded();
        self.write_record(key, OUTLOOK, || outlook.to_bytes());
        self.outlooks.insert(key, Arc::new(outlook));
    }

    pub(super) fn glance(&self, key: u64) -> Option<&Arc<[f16]>> {
        self.glances.get(&key)
    }

    pub(super) fn insert_glance(&mut self, key: u64, glance: Arc<[f16]>) {
        self.write_record(key, GLANCE, || bytemuck::cast_slice(&glance).to_vec());
        self.glances.insert(key, glance);
    }
}
