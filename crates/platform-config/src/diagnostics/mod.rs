//! Messages that point into a file, for modules and producers that read files of their own.
//!
//! Read a [`Source`], give it an [`Outline`], and every [`Location`] in it can be underlined.
//! A [`Decoder`] turns a parsed value into a type and reports every mismatch at once.

mod causes;
mod decode;
mod diagnostic;
mod excerpt;
mod odd_space;
mod shell;
mod source;

pub use causes::causes;
pub use decode::Decoder;
pub use diagnostic::printable;
pub use diagnostic::{Diagnostic, closest};
pub use shell::without_shell_variables;
pub use source::{Location, Outline, Source};
