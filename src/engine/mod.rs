//! The language model. Knows nothing of rules or labels.
//!
//! The one primitive is a tree of tokens: callers name whole token paths, and whatever paths
//! share is computed once.

pub mod bench;
mod chat;
mod checkpoint;
mod config;
mod decoder;
mod generate;
mod hardware;
mod hub;
mod int8;
mod load;
mod model;
mod outlook;
mod tensors;
mod tree;
mod vector;
mod vocabulary;

pub use chat::{Message, Role};
pub use checkpoint::RandomModel;
pub use generate::Next;
pub use hardware::{Device, Hardware, Precision};
pub use hub::{DEFAULT_MODEL, Download, ModelId};
pub use model::Model;
pub use outlook::{Direction, Outlook};
pub use vector::{add_scaled, dot};
pub use vocabulary::Vocabulary;

pub type Token = u32;

#[cfg(test)]
mod tests;
