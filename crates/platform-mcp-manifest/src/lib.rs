#![doc = include_str!("../README.md")]
// Every build reads the keys of every action, to say which feature one needs.
#![cfg_attr(not(all(feature = "oauth", feature = "servers", feature = "sql")), allow(dead_code))]

// One direction: a module uses none that stands in a later paragraph, and a test holds them to that.

// Text and values.
mod kept;
mod media;
mod pattern;
mod setting;
mod template;
mod written;

mod mask;

// Reading a file.
mod confined;
mod document;
mod field;
mod format;

mod reader;

// What a tool takes, sends and shows.
mod parameters;
mod passwords;
mod reply;

mod request;

mod openapi;

// Doing it.
mod action;

mod marker;
mod tool;

// From a manifest to tools, and from a document to a manifest.
mod plan;

mod import;
mod producer;

#[cfg(feature = "servers")]
pub use action::mcp::{ManifestServer, ManifestServers};
pub use document::read_value;
pub use import::{Change, ChangeKind, Import, ImportError, Imported, ImportedTool, LeftOut};
#[cfg(feature = "servers")]
pub use import::{ImportedOffer, ImportedServers, ServerImport};
pub use producer::Manifest;
