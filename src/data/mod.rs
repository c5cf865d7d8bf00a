//! Records, file formats, text segmentation and the scorer. Knows nothing of models.

mod gaps;
mod mistake;
mod passage;
mod printable;
mod read;
mod record;
mod sample;
mod score;
#[cfg(test)]
mod tests;
pub mod write;

pub use mistake::{Mistake, MistakeClass, mistakes};
pub use passage::passages;
pub use printable::{excerpt, printable};
pub use read::{Dataset, Document, Format, load, parse, read_text, stream};
pub use record::*;
pub use sample::{fingerprint, sample, shared};
pub use score::{Counts, Score};
pub use write::create;
