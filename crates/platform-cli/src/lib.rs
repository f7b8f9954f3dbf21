#![doc = include_str!("../README.md")]

mod arguments;
mod caller;
mod cli;
mod commands;
#[cfg(feature = "manifest")]
mod files;
mod output;
#[cfg(any(feature = "audit", feature = "manifest"))]
mod progress;
mod run;

pub use cli::Cli;
