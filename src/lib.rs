//! bcl learns short, readable rules that make a small language model extract entities and relations.
//!
//! Learn and curate the rules with the `bcl` program, save them with `bcl export --format pack`, and
//! use them here:
//!
//! ```
//! # fn main() -> Result<(), bcl::Error> {
//! # let pack = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/pack");
//! let mut extractor = bcl::Extractor::open(pack)?;
//! let record = extractor.extract("Nora Vale is filming in Lisbon.")?;
//!
//! let found = record.entities.iter().map(|entity| (entity.span.of(&record.text), &*entity.label));
//! assert_eq!(found.collect::<Vec<_>>(), [("Nora Vale", "TALENT"), ("Lisbon", "SET")]);
//! # Ok(())
//! # }
//! ```

pub mod cli;
pub mod compare;
pub mod data;
pub mod engine;
pub mod export;
mod extractor;
pub mod filter;
pub mod reader;
pub mod session;
pub mod tui;

pub use anyhow::Error;
pub use data::{Entity, Kind, Reason, Record, Relation, Span, Unplaced};
pub use extractor::Extractor;
