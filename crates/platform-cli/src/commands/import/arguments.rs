use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A Swagger 2.0 or OpenAPI 3 file, in JSON or YAML
    #[cfg_attr(feature = "servers", arg(required_unless_present = "servers"))]
    #[cfg_attr(not(feature = "servers"), arg(required = true))]
    pub(super) file: Option<PathBuf>,
    /// Start the servers in this file of Claude, Codex, Cursor, Gemini, VS Code or Zed, and pin them
    #[cfg(feature = "servers")]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["file", "base_url", "tag", "operation", "update"])]
    pub(super) servers: Option<PathBuf>,
    /// Draft no `sandbox` for those servers: each keeps your access, except to the gate
    #[cfg(feature = "servers")]
    #[arg(long, requires = "servers", conflicts_with = "file")]
    pub(super) without_sandbox: bool,
    /// The manifest to write: JSON if its name ends in .json, and otherwise YAML
    #[arg(long, value_name = "MANIFEST")]
    pub(super) out: PathBuf,
    /// Where the API is, in place of the document's first server
    #[arg(long, value_name = "URL")]
    pub(super) base_url: Option<String>,
    /// Take the operations with this tag; may be repeated
    #[arg(long, value_name = "T")]
    pub(super) tag: Vec<String>,
    /// Take this operation, by operationId or as "METHOD /path"; may be repeated
    #[arg(long, value_name = "ID")]
    pub(super) operation: Vec<String>,
    /// Begin each name with this word, to load the same operations twice
    #[arg(long, value_name = "WORD")]
    pub(super) prefix: Option<String>,
    /// Bring the manifest that is there up to the document, and keep every edit
    #[arg(long, conflicts_with_all = ["force", "base_url"])]
    pub(super) update: bool,
    /// Overwrite the manifest if it is there, edits and all
    #[arg(long)]
    pub(super) force: bool,
}
