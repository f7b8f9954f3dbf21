//! What a command prints, and how it ends.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use clap::ValueEnum;
use platform_hosting::{Finding, StartupFailure};

pub(crate) enum Failure {
    /// Exit 1, and the command has said why.
    Reported,
    /// Exit 1.
    Error(String),
    /// Exit 2.
    Usage(String),
    /// Whoever read the output has had enough, as `head` does. That is no failure.
    OutputClosed,
}

pub(crate) type Outcome = Result<(), Failure>;

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Error(message)
    }
}

impl From<StartupFailure> for Failure {
    fn from(failure: StartupFailure) -> Self {
        tell_findings(failure.advice());
        tell_findings(failure.warnings());
        tell(failure);
        tell("The command `explain CODE` gives the cause and the remedy of each.");
        Self::Reported
    }
}

pub(crate) fn exit(outcome: Outcome) -> ExitCode {
    let (code, message) = match outcome {
        Ok(()) | Err(Failure::OutputClosed) => (0, None),
        Err(Failure::Reported) => (1, None),
        Err(Failure::Error(message)) => (1, Some(message)),
        Err(Failure::Usage(message)) => (2, Some(message)),
    };
    if let Some(message) = message {
        tell(format_args!("error: {}", for_terminal(&message)));
    }
    ExitCode::from(code)
}

/// A line of the command's result, on standard output.
pub(crate) fn print(line: impl Display) -> Outcome {
    writeln!(io::stdout(), "{line}").map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::OutputClosed,
        _ => Failure::Error(format!("cannot write the output: {error}")),
    })
}

/// A line for the person, on standard error.
pub(crate) fn tell(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

pub(crate) fn tell_findings(findings: &[Finding]) {
    let _ = write!(io::stderr(), "{}", platform_hosting::report_of(findings));
}

/// Text from elsewhere, without the control characters that would drive a terminal.
pub(crate) fn for_terminal(text: &str) -> String {
    let harmful = |c: char| c.is_control() && c != '\n' && c != '\t';
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if harmful(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
}
