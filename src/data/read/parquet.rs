//! Takes the rows of a Parquet file as JSON records.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, anyhow};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::reader::RowIter;
use serde_json::Value;

use super::input::Meter;
use super::items::Values;
use super::notes::{Notes, Position};
use super::tag_names::TagNames;

pub fn begins(head: &str) -> bool {
    head.starts_with("PAR1") && head.contains('\0')
}

pub struct Parquet {
    rows: RowIter<'static>,
    /// What the Hugging Face `datasets` library says of the columns.
    description: Option<Value>,
    row: usize,
    bytes_per_row: u64,
    meter: Meter,
}

impl Parquet {
    pub fn new(file: File, meter: Meter) -> Result<Parquet> {
        let bytes = file.metadata()?.len();
        let reader = guarded(|| SerializedFileReader::new(file))?;
        let metadata = reader.metadata().file_metadata();
        let entry =
            metadata.key_value_metadata().into_iter().flatten().find(|entry| entry.key == "huggingface");
        let description = entry.and_then(|entry| serde_json::from_str(entry.value.as_ref()?).ok());
        let bytes_per_row = bytes / metadata.num_rows().max(1) as u64;
        Ok(Parquet {
            rows: RowIter::from_file_into(Box::new(reader)),
            description,
            row: 0,
            bytes_per_row,
            meter,
        })
    }
}

/// The Parquet library panics on some damaged files and on some column types.
fn guarded<T>(read: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(read))
        .map_err(|_| anyhow!("it is damaged, or has a column of an unknown type"));
    result.and_then(|result| Ok(result?)).context("cannot read this Parquet file")
}

impl Values for Parquet {
    fn next(&mut self, notes: &mut Notes) -> Result<Option<Value>> {
        self.row += 1;
        notes.position = Position::Row(self.row);
        self.meter.set(self.meter.get() + self.bytes_per_row);
        guarded(|| Ok(self.rows.next().transpose()?.map(|row| row.to_json_value())))
    }

    fn tag_names(&self, column: &str) -> Option<TagNames> {
        TagNames::from_json(self.description.as_ref()?, column, "the file's metadata")
    }
}
