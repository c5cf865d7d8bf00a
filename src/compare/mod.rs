//! Methods side by side on one dataset, and the paper's studies of them.

mod bench;
mod frequency;
mod significance;
mod table;
mod trial;

pub use bench::{Bench, Learn, Source};
pub use table::{Format, Report};
pub use trial::{Contender, Plan, Study};

#[cfg(test)]
mod tests;
