//! A file of policy tests as it is written. These comments are what editors show for each key.

use std::path::Path;

use platform_hosting::diagnostics::{Decoder, Diagnostic, Location};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::caller::Described;

/// A policy test names a caller and a call, and says what must become of it. `test FILE` runs them. No tool runs,
/// and no secret, store or network is needed.
///
/// ```yaml
/// version: 1
/// tests:
///   - as: { issuer: api-key, subject: sam, groups: [support] }
///     call: close_issue
///     with: { repo: site, index: 1 }
///     expect: allowed
///     sends: { method: PATCH, path: /api/v1/repos/acme/site/issues/1 }
///     reply: { status: 200, json: { number: 1, state: closed, user: { email: a@example.com } } }
///     shows: { number: 1, state: closed }
/// ```
///
/// A case that expects a refusal fails if no policy could make it fail. That is so if it misspells a group, a
/// scope, a subject or a tool, or if its caller lacks an attribute that the call needs. Where that is what you mean
/// to test, add `because`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Platform policy tests")]
struct TestFile {
    /// Where editors find this schema.
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    /// The version of this format, which is 1.
    version: u64,
    /// The cases. There must be at least one.
    tests: Vec<Case>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Case {
    /// What it shows, for the report.
    pub(super) name: Option<String>,
    /// Who calls. The default is `local`. An API key's own groups and attributes apply unless you give others.
    #[serde(rename = "as")]
    pub(super) caller: Option<Described>,
    /// Calls that this caller has made before, for flow rules and budgets. One that needs approval counts as approved.
    #[serde(default)]
    pub(super) after: Vec<Earlier>,
    /// The tool, or `resource:NAME` or `prompt:NAME`.
    pub(super) call: String,
    /// Its arguments.
    #[serde(default)]
    pub(super) with: Map<String, Value>,
    /// What must be decided. A tool that the caller has no grant for is both `denied` and `unknown_tool`.
    pub(super) expect: Expected,
    /// A part of the reason that must decide it, such as the name of a `never` rule. A refusal
    /// that looks like a slip in the case, such as a misspelt group, passes only with it.
    pub(super) because: Option<String>,
    /// A part of what must be sent: `method`, `path`, `url`, `query`, `headers` and `body`; or `program`, `args`,
    /// `env` and `stdin`; or `server`, `tool` and `arguments`; or `database`, `statement` and `parameters`; or the
    /// `text` of a prompt. `null` says that a header or a member is not sent.
    pub(super) sends: Option<Map<String, Value>>,
    /// What the API, the command, the server or the database answers.
    pub(super) reply: Option<Reply>,
    /// All that the model must then get: its structured content, or its text.
    #[serde(default, deserialize_with = "even_if_null")]
    pub(super) shows: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Earlier {
    /// The tool, or `resource:NAME` or `prompt:NAME`.
    pub(super) call: String,
    /// Its arguments.
    #[serde(default)]
    pub(super) with: Map<String, Value>,
}

fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Expected {
    Allowed,
    Denied,
    UnknownTool,
    InvalidArguments,
    ApprovalRequired,
}

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Reply {
    /// An API's status. The default is 200.
    status: Option<u16>,
    /// A command's exit code. The default is 0.
    exit_code: Option<i32>,
    /// An API's headers.
    #[serde(default)]
    headers: Map<String, Value>,
    /// Whether a server's tool or a statement fails.
    #[serde(default)]
    failed: bool,
    /// The body or the output, as JSON. For a statement, a list of rows or `{ affected, rows }`.
    json: Option<Value>,
    /// The body or the output, as text.
    text: Option<String>,
}

pub(in crate::commands) fn schema() -> Value {
    Decoder::<TestFile>::new().schema().clone()
}

/// The cases of a file with their places. What is wrong with it goes to `problems`.
pub(super) fn read(path: &Path, problems: &mut Vec<Diagnostic>) -> Vec<(Case, Location)> {
    let Ok((value, at)) = read_value(path).map_err(|problem| problems.push(problem)) else {
        return Vec::new();
    };
    let Some(file) = Decoder::<TestFile>::new().decode(value, &at, problems) else {
        return Vec::new();
    };
    let mut problem = |at: Location, message: &str, help: &str| {
        problems.push(Diagnostic::new(message).at(at).help(help))
    };
    if file.version != 1 {
        problem(
            at.child("version"),
            "this release cannot read tests of that version",
            "write `version: 1`, or use a newer release",
        );
    }
    if file.tests.is_empty() {
        problem(
            at.child("tests"),
            "the file has no cases, so it could never fail",
            "add one with `call` and `expect`",
        );
    }
    let cases = Vec::from_iter(
        file.tests
            .into_iter()
            .enumerate()
            .map(|(index, case)| (case, at.child("tests").child(index))),
    );
    for (case, at) in &cases {
        let may_run = matches!(case.expect, Expected::Allowed | Expected::ApprovalRequired);
        if !may_run && (case.sends.is_some() || case.reply.is_some()) {
            problem(
                at.child("expect"),
                "a call that is not allowed sends nothing, and gets no reply",
                "remove `sends` and `reply`",
            );
        }
        if case.sends.as_ref().is_some_and(Map::is_empty) {
            problem(
                at.child("sends"),
                "an empty `sends` could never fail",
                "name a part of what is sent, or remove it",
            );
        }
        if case.because.as_ref().is_some_and(|part| part.trim().is_empty()) {
            problem(
                at.child("because"),
                "an empty `because` could never fail",
                "give a part of the reason, or remove it",
            );
        }
        if case.reply.is_some() != case.shows.is_some() {
            problem(
                at.child("call"),
                "a case has only one of `reply` and `shows`",
                "give both: what is answered, and what the model gets of it",
            );
        }
        if case.reply.as_ref().is_some_and(|reply| reply.json.is_some() && reply.text.is_some()) {
            problem(at.child("reply"), "a reply has both `json` and `text`", "keep one");
        }
    }
    cases
}

#[cfg(feature = "manifest")]
use platform_mcp_manifest::read_value;

/// A product without manifests has no YAML parser.
#[cfg(not(feature = "manifest"))]
fn read_value(path: &Path) -> Result<(Value, Location), Diagnostic> {
    use platform_hosting::diagnostics::{Outline, Source};
    let unreadable =
        |why: String| Diagnostic::new(format!("cannot read {}: {why}", path.display()));
    let source = Source::read(path, 32, |_| Outline::default())
        .map_err(|error| unreadable(error.to_string()))?;
    let value = serde_json::from_str(source.text()).map_err(|error| {
        unreadable(error.to_string()).help("this product reads tests only as JSON")
    })?;
    Ok((value, source.root()))
}
