//! Records, file formats, text segmentation and the scorer. Knows nothing of models.

mod record;

pub use record::*;
