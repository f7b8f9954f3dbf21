#![doc = include_str!("../README.md")]

// One direction: a module uses none that stands in a later paragraph, and a test holds them to that.

mod notice;
mod signature;

mod format;

mod endpoint;
mod queue;
mod turn;

mod options;
mod sender;

mod module;

pub use module::NotifyModule;
