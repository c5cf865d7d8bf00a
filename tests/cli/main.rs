//! The real binary, run as its users run it.

mod download;
mod durability;
mod export;
mod help;
mod sandbox;
mod strangers;
