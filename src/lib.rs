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

mod cli;
mod compare;
mod data;
mod engine;
mod export;
mod extractor;
mod filter;
mod reader;
mod session;
mod tui;

pub use anyhow::Error;
pub use data::{Entity, Kind, Reason, Record, Relation, Span, Unplaced};
pub use extractor::Extractor;

/// For the binary, the benchmarks and the tests of the binary. Any release may change any of it.
#[doc(hidden)]
pub mod internal {
    macro_rules! open {
        ($($room:ident),*) => { $(pub mod $room { pub use crate::$room::*; })* };
    }
    open!(cli, data, engine, filter, reader, session, tui);
}
