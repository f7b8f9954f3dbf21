#![doc = include_str!("../README.md")]

mod config;
mod decode;
pub mod diagnostics;
mod fault;
mod files_read;
mod findings;
mod log_format;
mod outline;
mod secrets;
mod section;
mod variables;

pub use config::Config;
pub use fault::{Finding, HostStartupError, Severity, StartupFailure, report_of};
pub use files_read::{FileStamps, FilesRead, Protection};
#[doc(hidden)]
pub use findings::Findings;
pub use log_format::LogFormat;
pub use secrets::{SecretMarkers, ValueShape};
pub use section::Section;
