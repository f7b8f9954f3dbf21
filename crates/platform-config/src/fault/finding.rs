use std::fmt;

use annotate_snippets::Level;
use serde::{Serialize, Serializer, ser::SerializeMap};

use crate::diagnostics::Diagnostic;

/// How much a [`Finding`] weighs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Severity {
    /// The files do something other than they say, or a protection that they ask for would not
    /// hold. It stops startup.
    Fault,
    /// They do what they say, and that is probably not meant. `check --deny-warnings` fails on it.
    Warning,
    /// They could be tidier.
    Advice,
}

/// What a startup check has found: a fault, a warning or advice.
///
/// It serialises as `platform check --format json` prints it.
#[derive(Clone, Debug)]
pub struct Finding {
    severity: Severity,
    code: &'static str,
    pub(super) tool: Option<String>,
    pub(super) parameter: Option<String>,
    pub(super) diagnostic: Diagnostic,
}

impl Finding {
    /// A fault with a stable `code` in snake case, such as `invalid_rule`.
    pub fn fault(code: &'static str, diagnostic: Diagnostic) -> Self {
        Self { severity: Severity::Fault, code, tool: None, parameter: None, diagnostic }
    }

    /// A warning, likewise.
    pub fn warning(code: &'static str, diagnostic: Diagnostic) -> Self {
        Self { severity: Severity::Warning, ..Self::fault(code, diagnostic) }
    }

    /// Advice, likewise.
    pub fn advice(code: &'static str, diagnostic: Diagnostic) -> Self {
        Self { severity: Severity::Advice, ..Self::fault(code, diagnostic) }
    }

    /// Names the tool that it concerns.
    #[must_use]
    pub fn with_tool(self, tool: &str) -> Self {
        Self { tool: Some(tool.to_owned()), ..self }
    }

    /// Names the parameter that it concerns.
    #[must_use]
    pub fn with_parameter(self, parameter: &str) -> Self {
        Self { parameter: Some(parameter.to_owned()), ..self }
    }

    /// How much it weighs.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// The stable name of its kind.
    pub fn code(&self) -> &'static str {
        self.code
    }

    /// The tool that it concerns.
    pub fn tool(&self) -> Option<&str> {
        self.tool.as_deref()
    }

    /// What is amiss, where, and how to mend it.
    pub fn diagnostic(&self) -> &Diagnostic {
        &self.diagnostic
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = match self.severity {
            Severity::Fault => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Advice => Level::INFO.with_name("advice"),
        };
        f.write_str(&self.diagnostic.render(level, self.code))
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("code", self.code)?;
        map.serialize_entry("message", &self.diagnostic.to_string())?;
        for (key, value) in [("tool", &self.tool), ("parameter", &self.parameter)] {
            if let Some(value) = value {
                map.serialize_entry(key, value)?;
            }
        }
        if let Some(location) = self.diagnostic.location() {
            let (line, column) = location.line_and_column();
            map.serialize_entry("file", location.file())?;
            map.serialize_entry("line", &line)?;
            map.serialize_entry("column", &column)?;
        }
        map.end()
    }
}
