//! The `[mcp]` section.

use std::{collections::BTreeMap, num::NonZeroU32, path::PathBuf, time::Duration};

use platform_hosting::{Declare, HostStartupError, Section, diagnostics::Diagnostic};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ToolKind;

/// A longer `approval_timeout` counts as this.
const LONGEST_APPROVAL: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// Which tools are offered, and within what limits.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpOptions {
    /// The exact names of the tools to offer. Absent or empty, nothing is offered.
    #[serde(default)]
    pub(crate) exposed: Vec<String>,
    /// The exact names of the resources to offer, and not their URIs.
    #[serde(default)]
    exposed_resources: Vec<String>,
    /// The exact names of the prompts to offer.
    #[serde(default)]
    exposed_prompts: Vec<String>,
    /// A file written by the `lock` command. Startup fails if the exposed tools or the rules differ
    /// from it. The default is "platform.lock", if that is there.
    pub(crate) lock: Option<PathBuf>,
    /// Text that is shown to the model. Variables are not expanded in it.
    pub(crate) instructions: Option<String>,
    /// Turns text into a number, a boolean, a list or an object where the schema admits no text, and
    /// takes `null` for absence where it admits none. The default is true.
    pub(crate) coerce_arguments: Option<bool>,
    /// Parts of what is exposed, each served at /mcp/NAME. A view narrows, and grants nothing.
    ///
    /// A view is no boundary: a caller with an API key can use `/mcp` too. An access token for a view's URL opens
    /// only that view. Flow rules, budgets and limits count across views.
    ///
    /// `find_tools` takes a `query` of up to 500 characters, and a `limit`, which is 5 by default and at most 20.
    /// It ranks the caller's own tools by their names, descriptions and parameters, and knows English endings and
    /// common synonyms.
    #[serde(default)]
    pub(crate) views: BTreeMap<String, ViewOptions>,
    /// Limits on calls and messages.
    #[serde(default)]
    limits: LimitOptions,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ViewOptions {
    /// The exposed tools that it has. With `search` and none of the three lists, it has all that is exposed.
    tools: Option<Vec<String>>,
    /// The exposed resources that it has.
    resources: Option<Vec<String>>,
    /// The exposed prompts that it has.
    prompts: Option<Vec<String>>,
    /// Lists only `find_tools` and `call_tool`, through which the model finds and calls its tools.
    #[serde(default)]
    pub(crate) search: bool,
    /// Text that is shown to the model in place of `[mcp] instructions`.
    pub(crate) instructions: Option<String>,
}

impl ViewOptions {
    pub(crate) fn listed(&self, kind: ToolKind) -> Option<&Vec<String>> {
        match kind {
            ToolKind::Tool => self.tools.as_ref(),
            ToolKind::Resource => self.resources.as_ref(),
            ToolKind::Prompt => self.prompts.as_ref(),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct LimitOptions {
    /// How long a call may run, unless its tool says otherwise. The default is "60s".
    timeout: Option<String>,
    /// How many calls each caller may make in a second, on each replica. The default is 100, and 0 turns it off.
    calls_per_second: Option<u32>,
    /// How many lists and completions each caller may ask for in a second. The default is 100, and 0 turns it off.
    lists_per_second: Option<u32>,
    /// How many tools may run at once. The default is 256.
    concurrent_calls: Option<NonZeroU32>,
    /// How many of those may be one caller's. The default is 32, and 0 turns it off.
    concurrent_calls_per_caller: Option<u32>,
    /// The size of one message in bytes. The default is 4194304.
    message_bytes: Option<NonZeroU32>,
    /// How many JSON values one message may hold. The default is 100000.
    message_values: Option<NonZeroU32>,
    /// How long one message may take to arrive. The default is "30s".
    read_timeout: Option<String>,
    /// How long a client may take to read a large answer over HTTP. The default is "60s".
    write_timeout: Option<String>,
    /// How long a held call waits for a decision, and then for its repeat, and how long a question waits for its answer. The default is "15m".
    approval_timeout: Option<String>,
}

impl McpOptions {
    /// The file that the `lock` command writes if the configuration names none.
    pub const DEFAULT_LOCK: &str = "platform.lock";

    /// The names that are exposed of this kind, as they are written.
    pub fn exposed_of(&self, kind: ToolKind) -> impl Iterator<Item = &str> {
        let names = match kind {
            ToolKind::Tool => &self.exposed,
            ToolKind::Resource => &self.exposed_resources,
            ToolKind::Prompt => &self.exposed_prompts,
        };
        names.iter().map(String::as_str)
    }

    /// The lock file, as it is written.
    pub fn lock(&self) -> Option<&std::path::Path> {
        self.lock.as_deref()
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) timeout: Duration,
    pub(crate) calls_per_second: Option<NonZeroU32>,
    pub(crate) lists_per_second: Option<NonZeroU32>,
    pub(crate) concurrent_calls: usize,
    pub(crate) concurrent_calls_per_caller: Option<usize>,
    pub(crate) message_bytes: usize,
    pub(crate) message_values: usize,
    pub(crate) read_timeout: Duration,
    pub(crate) write_timeout: Duration,
    pub(crate) approval_timeout: Duration,
}

impl Limits {
    pub(crate) fn read(section: &Section<McpOptions>, declare: &mut Declare<'_>) -> Self {
        let options = &section.limits;
        let mut duration = |key: &str, written: &Option<String>, seconds| {
            let parsed = written
                .as_deref()
                .map(|text| humantime::parse_duration(text).ok().filter(|d| !d.is_zero()));
            if parsed == Some(None) {
                declare.fault(HostStartupError::invalid_configuration(
                    Diagnostic::new(format!("`mcp.limits.{key}` is not a duration above zero"))
                        .at(section.location().child("limits").child(key))
                        .help("write it like \"500ms\", \"30s\" or \"2m\""),
                ));
            }
            parsed.flatten().unwrap_or(Duration::from_secs(seconds))
        };
        let count = |written: Option<NonZeroU32>, default| {
            written.map_or(default, |count| count.get() as usize)
        };
        Self {
            timeout: duration("timeout", &options.timeout, 60),
            calls_per_second: NonZeroU32::new(options.calls_per_second.unwrap_or(100)),
            lists_per_second: NonZeroU32::new(options.lists_per_second.unwrap_or(100)),
            concurrent_calls: count(options.concurrent_calls, 256),
            concurrent_calls_per_caller: NonZeroU32::new(
                options.concurrent_calls_per_caller.unwrap_or(32),
            )
            .map(|count| count.get() as usize),
            message_bytes: count(options.message_bytes, 4 << 20),
            message_values: count(options.message_values, 100_000),
            read_timeout: duration("read_timeout", &options.read_timeout, 30),
            write_timeout: duration("write_timeout", &options.write_timeout, 60),
            approval_timeout: duration("approval_timeout", &options.approval_timeout, 15 * 60)
                .min(LONGEST_APPROVAL),
        }
    }
}
