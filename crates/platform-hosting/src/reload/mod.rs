//! The process, and how it goes from one generation to the next.

mod attempt;
mod process;
mod reloader;
mod report;
mod watch;
#[cfg(target_os = "linux")]
mod writers;
#[cfg(not(target_os = "linux"))]
#[path = "unknown_writers.rs"]
mod writers;

pub(crate) use process::Process;
pub use reloader::Reloader;
pub(crate) use reloader::on_hangup;
pub use report::Reloaded;
pub(crate) use watch::on_change;
