//! Methods side by side on one dataset, and the paper's studies of them.

mod bench;
mod frequency;
mod significance;
mod table;
mod trial;

pub use bench::{Bench, Source};
pub use table::Format;
pub use trial::{Contender, Plan, Study};

#[cfg(test)]
mod tests;
