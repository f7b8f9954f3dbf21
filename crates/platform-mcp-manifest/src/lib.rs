#![doc = include_str!("../README.md")]

mod command;
mod document;
mod format;
mod http;
mod import;
mod loader;
mod mask;
mod openapi;
mod parameters;
mod producer;
mod reply;
mod template;
mod tool;

pub use import::{Import, ImportError, Imported, ImportedTool, LeftOut};
pub use producer::Manifest;
