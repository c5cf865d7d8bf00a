//! The replies that a model has given, by question. Kept in a file, they make sure that an
//! interrupted run never pays for one twice. The file is only a cache: a damaged line is skipped.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use super::question::Reply;

#[derive(Default)]
pub struct Replies {
    known: HashMap<u64, Reply>,
    file: Option<File>,
}

fn checksum(json: &str) -> String {
    format!("{:016x}", xxh3_64(json.as_bytes()))
}

impl Replies {
    pub fn kept_in(path: &Path) -> Self {
        let bytes = std::fs::read(path).unwrap_or_default();
        let sound = |line: &str| {
            let (_, json) = line.split_once(' ').filter(|(stated, json)| *stated == checksum(json))?;
            serde_json::from_str(json).ok()
        };
        let known = String::from_utf8_lossy(&bytes).lines().filter_map(sound).collect();
        Self { known, file: File::options().append(true).create(true).open(path).ok() }
    }

    pub(super) fn get(&self, key: u64) -> Option<&Reply> {
        self.known.get(&key)
    }

    pub(super) fn insert(&mut self, key: u64, reply: Reply) {
        self.file.take_if(|file| {
            let json = serde_json::to_string(&(key, &reply)).unwrap_or_default();
            // The break comes first, to end whatever a crash left of the line before.
            file.write_all(format!("\n{} {json}", checksum(&json)).as_bytes()).is_err()
        });
        self.known.insert(key, reply);
    }
}
