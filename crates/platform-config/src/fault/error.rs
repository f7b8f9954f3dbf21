use std::fmt;

use serde::{Serialize, Serializer};

use super::Finding;
use crate::diagnostics::Diagnostic;

/// One reason why a host must not start: a [`Finding`] that is a fault, in a form to match on.
///
/// It serialises as `platform check --format json` prints it.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's text covers its fields")]
pub enum HostStartupError {
    /// The input schema of `tool` could ask for a secret, at the path `parameter`.
    #[non_exhaustive]
    SensitiveToolParameter { tool: String, parameter: String, diagnostic: Diagnostic },
    /// A `tool`, or else a role or grant, names a `permission` that nobody declares.
    #[non_exhaustive]
    UnregisteredPermission { permission: String, tool: Option<String>, diagnostic: Diagnostic },
    /// Two tools have one name.
    #[non_exhaustive]
    DuplicateTool { tool: String, diagnostic: Diagnostic },
    /// Two producers have one name.
    #[non_exhaustive]
    DuplicateProducer { producer: String, diagnostic: Diagnostic },
    /// A permission is declared twice.
    #[non_exhaustive]
    DuplicatePermission { permission: String, diagnostic: Diagnostic },
    /// `exposed` names a tool that nobody registered.
    #[non_exhaustive]
    UnknownExposedTool { tool: String, diagnostic: Diagnostic },
    /// A tool's name is outside `[A-Za-z0-9_.-]{1,128}`.
    #[non_exhaustive]
    InvalidToolName { tool: String, diagnostic: Diagnostic },
    /// A schema is invalid, is not an object's, refers to another document or is past a limit.
    #[non_exhaustive]
    InvalidToolSchema { tool: String, diagnostic: Diagnostic },
    /// A manifest cannot be used, in the entry of `tool` or as a whole.
    #[non_exhaustive]
    InvalidManifest { tool: Option<String>, diagnostic: Diagnostic },
    /// The configuration cannot be used.
    #[non_exhaustive]
    InvalidConfiguration { diagnostic: Diagnostic },
    /// A producer returned an error, panicked or overran its deadline.
    #[non_exhaustive]
    ProducerFailed { producer: String, diagnostic: Diagnostic },
    /// The exposed tools differ from the lock file, in `tool` or because the file is unusable.
    #[non_exhaustive]
    CatalogueDrift { tool: Option<String>, diagnostic: Diagnostic },
    /// The host would be reachable from elsewhere with no authenticator.
    #[non_exhaustive]
    AuthenticationRequired { diagnostic: Diagnostic },
    /// The host would be reachable from elsewhere with no durable audit sink.
    #[non_exhaustive]
    DurableAuditRequired { diagnostic: Diagnostic },
    /// A module or the listener could not start.
    #[non_exhaustive]
    StartFailed { diagnostic: Diagnostic },
    /// A kind of fault that another crate defines. Tell such faults apart by [`code`](Self::code).
    #[non_exhaustive]
    Custom { code: &'static str, tool: Option<String>, diagnostic: Diagnostic },
}

impl HostStartupError {
    /// Makes [`Self::SensitiveToolParameter`].
    pub fn sensitive_tool_parameter(tool: &str, parameter: &str, diagnostic: Diagnostic) -> Self {
        Self::SensitiveToolParameter { tool: tool.into(), parameter: parameter.into(), diagnostic }
    }

    /// Makes [`Self::UnregisteredPermission`].
    pub fn unregistered_permission(
        permission: &str,
        tool: Option<&str>,
        diagnostic: Diagnostic,
    ) -> Self {
        Self::UnregisteredPermission {
            permission: permission.into(),
            tool: tool.map(Into::into),
            diagnostic,
        }
    }

    /// Makes [`Self::DuplicateTool`].
    pub fn duplicate_tool(tool: &str, diagnostic: Diagnostic) -> Self {
        Self::DuplicateTool { tool: tool.into(), diagnostic }
    }

    /// Makes [`Self::DuplicateProducer`].
    pub fn duplicate_producer(producer: &str, diagnostic: Diagnostic) -> Self {
        Self::DuplicateProducer { producer: producer.into(), diagnostic }
    }

    /// Makes [`Self::UnknownExposedTool`].
    pub fn unknown_exposed_tool(tool: &str, diagnostic: Diagnostic) -> Self {
        Self::UnknownExposedTool { tool: tool.into(), diagnostic }
    }

    /// Makes [`Self::InvalidToolName`].
    pub fn invalid_tool_name(tool: &str, diagnostic: Diagnostic) -> Self {
        Self::InvalidToolName { tool: tool.into(), diagnostic }
    }

    /// Makes [`Self::InvalidToolSchema`].
    pub fn invalid_tool_schema(tool: &str, diagnostic: Diagnostic) -> Self {
        Self::InvalidToolSchema { tool: tool.into(), diagnostic }
    }

    /// Makes [`Self::InvalidManifest`].
    pub fn invalid_manifest(tool: Option<&str>, diagnostic: Diagnostic) -> Self {
        Self::InvalidManifest { tool: tool.map(Into::into), diagnostic }
    }

    /// Makes [`Self::InvalidConfiguration`].
    pub fn invalid_configuration(diagnostic: Diagnostic) -> Self {
        Self::InvalidConfiguration { diagnostic }
    }

    /// Makes [`Self::ProducerFailed`].
    pub fn producer_failed(producer: &str, diagnostic: Diagnostic) -> Self {
        Self::ProducerFailed { producer: producer.into(), diagnostic }
    }

    /// Makes [`Self::CatalogueDrift`].
    pub fn catalogue_drift(tool: Option<&str>, diagnostic: Diagnostic) -> Self {
        Self::CatalogueDrift { tool: tool.map(Into::into), diagnostic }
    }

    /// Makes [`Self::AuthenticationRequired`].
    pub fn authentication_required(diagnostic: Diagnostic) -> Self {
        Self::AuthenticationRequired { diagnostic }
    }

    /// Makes [`Self::DurableAuditRequired`].
    pub fn durable_audit_required(diagnostic: Diagnostic) -> Self {
        Self::DurableAuditRequired { diagnostic }
    }

    /// Makes [`Self::StartFailed`].
    pub fn start_failed(diagnostic: Diagnostic) -> Self {
        Self::StartFailed { diagnostic }
    }

    /// Makes [`Self::DuplicatePermission`].
    pub fn duplicate_permission(permission: &str, diagnostic: Diagnostic) -> Self {
        Self::DuplicatePermission { permission: permission.into(), diagnostic }
    }

    /// Makes [`Self::Custom`], with a stable `code` in snake case, such as `invalid_rule`.
    pub fn custom(code: &'static str, tool: Option<&str>, diagnostic: Diagnostic) -> Self {
        Self::Custom { code, tool: tool.map(Into::into), diagnostic }
    }

    /// The stable name of this kind of fault, such as `duplicate_tool`.
    pub fn code(&self) -> &'static str {
        self.parts().0
    }

    /// The tool that it concerns.
    pub fn tool(&self) -> Option<&str> {
        self.parts().1
    }

    /// What is wrong, where, and how to mend it.
    pub fn diagnostic(&self) -> &Diagnostic {
        self.parts().2
    }

    fn parts(&self) -> (&'static str, Option<&str>, &Diagnostic) {
        use HostStartupError::*;
        match self {
            SensitiveToolParameter { tool, diagnostic: d, .. } => {
                ("sensitive_tool_parameter", Some(tool), d)
            }
            UnregisteredPermission { tool, diagnostic: d, .. } => {
                ("unregistered_permission", tool.as_deref(), d)
            }
            DuplicateTool { tool, diagnostic: d } => ("duplicate_tool", Some(tool), d),
            DuplicateProducer { diagnostic: d, .. } => ("duplicate_producer", None, d),
            DuplicatePermission { diagnostic: d, .. } => ("duplicate_permission", None, d),
            UnknownExposedTool { tool, diagnostic: d } => ("unknown_exposed_tool", Some(tool), d),
            InvalidToolName { tool, diagnostic: d } => ("invalid_tool_name", Some(tool), d),
            InvalidToolSchema { tool, diagnostic: d } => ("invalid_tool_schema", Some(tool), d),
            InvalidManifest { tool, diagnostic: d } => ("invalid_manifest", tool.as_deref(), d),
            InvalidConfiguration { diagnostic: d } => ("invalid_configuration", None, d),
            ProducerFailed { diagnostic: d, .. } => ("producer_failed", None, d),
            CatalogueDrift { tool, diagnostic: d } => ("catalogue_drift", tool.as_deref(), d),
            AuthenticationRequired { diagnostic: d } => ("authentication_required", None, d),
            DurableAuditRequired { diagnostic: d } => ("durable_audit_required", None, d),
            StartFailed { diagnostic: d } => ("start_failed", None, d),
            Custom { code, tool, diagnostic: d } => (code, tool.as_deref(), d),
        }
    }
}

impl From<HostStartupError> for Finding {
    fn from(error: HostStartupError) -> Self {
        let mut finding = Self::fault(error.code(), error.diagnostic().clone());
        finding.tool = error.tool().map(str::to_owned);
        if let HostStartupError::SensitiveToolParameter { parameter, .. } = error {
            finding.parameter = Some(parameter);
        }
        finding
    }
}

impl fmt::Display for HostStartupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Finding::from(self.clone()).fmt(f)
    }
}

impl std::error::Error for HostStartupError {}

impl Serialize for HostStartupError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Finding::from(self.clone()).serialize(serializer)
    }
}
