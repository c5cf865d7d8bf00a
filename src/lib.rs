pub mod cli;
pub mod compare;
pub mod data;
pub mod engine;
pub mod export;
pub mod filter;
pub mod reader;
pub mod session;
