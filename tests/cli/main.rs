//! The real binary, run as its users run it.

mod apply;
mod dashboard;
mod data;
mod docs;
mod download;
mod durability;
mod eval;
mod export;
mod help;
mod llama_server;
mod mock;
mod paper;
mod sandbox;
mod servers;
mod strangers;
mod terminal;
