//! The drafted manifest as text that is short enough to review.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::{ImportedTool, LeftOut};

pub(super) struct Draft<'a> {
    pub(super) api: &'a str,
    pub(super) base_url: String,
    pub(super) openapi: String,
    /// Credentials that operations cannot do without: `headers` or `query`, the name, and the value.
    pub(super) variables: Vec<(&'static str, String, String)>,
    /// A line to uncomment, for a credential that the document only mentions.
    pub(super) credential: Option<String>,
    /// The tags, each of which gets a permission to read and one to write.
    pub(super) groups: BTreeSet<String>,
    pub(super) tools: &'a [ImportedTool],
    pub(super) left_out: &'a [LeftOut],
}

impl Draft<'_> {
    fn permissions(&self) -> impl Iterator<Item = (String, String)> {
        self.groups.iter().flat_map(|group| {
            let what = group.replace('_', " ");
            [
                (format!("{group}.read"), format!("Read {what}")),
                (format!("{group}.write"), format!("Change {what}")),
            ]
        })
    }

    pub(super) fn yaml(&self) -> String {
        let api = scalar(self.api);
        let mut lines = vec!["version: 1".to_owned(), "\npermissions:".to_owned()];
        lines.extend(
            self.permissions().map(|(name, allows)| format!("  {}: {allows}", scalar(&name))),
        );
        lines.push(format!(
            "\napis:\n  {api}:\n    base_url: {}\n    openapi: {}",
            scalar(&self.base_url),
            scalar(&self.openapi)
        ));
        for group in self.variables.chunk_by(|a, b| a.0 == b.0) {
            lines.push(format!("    {}:", group[0].0));
            lines.extend(
                group
                    .iter()
                    .map(|(_, name, value)| format!("      {}: {}", scalar(name), scalar(value))),
            );
        }
        lines.extend(self.credential.iter().map(|line| format!("    # {line}")));
        lines.push("\ntools:".to_owned());
        for ImportedTool { name, permission, operation, omit } in self.tools {
            lines.push(format!(
                "  - name: {}\n    permission: {}",
                scalar(name),
                scalar(permission)
            ));
            lines.push(format!("    http: {{ api: {api}, operation: {} }}", scalar(operation)));
            if !omit.is_empty() {
                lines.push(format!(
                    "    omit: [{}]",
                    Vec::from_iter(omit.iter().map(|name| scalar(name))).join(", ")
                ));
            }
        }
        if !self.left_out.is_empty() {
            lines.push("\n# Left out:".to_owned());
            lines.extend(
                self.left_out
                    .iter()
                    .map(|LeftOut { operation, reason }| format!("# - {operation}: {reason}")),
            );
        }
        lines.join("\n") + "\n"
    }

    pub(super) fn json(&self) -> String {
        let tools = self.tools.iter().map(|ImportedTool { name, permission, operation, omit }| {
            let mut tool = json!({ "name": name, "permission": permission, "http": { "api": self.api, "operation": operation } });
            if !omit.is_empty() {
                tool["omit"] = json!(omit);
            }
            tool
        });
        let mut api = json!({ "base_url": self.base_url, "openapi": self.openapi });
        self.variables
            .iter()
            .for_each(|(key, name, value)| api[*key][name] = value.as_str().into());
        let manifest = json!({
            "version": 1,
            "permissions": Map::from_iter(self.permissions().map(|(name, allows)| (name, allows.into()))),
            "apis": { self.api: api },
            "tools": Vec::from_iter(tools),
        });
        format!("{manifest:#}\n")
    }
}

/// Bare if every YAML reader takes it for the same text, and otherwise in JSON's quotes.
pub(super) fn scalar(text: &str) -> String {
    let reserved =
        ["true", "false", "null", "yes", "no", "on", "off", "y", "n", "nan", "inf", "infinity"];
    let bare = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !reserved.contains(&text.to_ascii_lowercase().as_str());
    if bare { text.to_owned() } else { Value::from(text).to_string() }
}
