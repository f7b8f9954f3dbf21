//! The rows of `audit_state`.

use platform_hosting::state::Entry;
use platform_store::sql::{Column, Dialect, written};

pub(crate) const COLUMNS: [Column; 6] = [
    Column::Text("kind"),
    Column::Text("id"),
    Column::Text("owner"),
    Column::Text("expires"),
    Column::Text("version"),
    Column::Text("content"),
];
/// What `expires` holds for an entry that does not.
const NEVER: &str = "never";

pub(crate) fn parse(row: &str) -> Option<Entry> {
    let [kind, id, owner, expires, version, text]: [String; 6] = serde_json::from_str(row).ok()?;
    let mut entry = Entry::new(kind, id, text);
    if expires != NEVER {
        entry.expires = Some(humantime::parse_rfc3339(&expires).ok()?);
    }
    entry.owner = owner;
    entry.version = version;
    Some(entry)
}

/// In the order of the columns.
pub(crate) fn values(entry: &Entry) -> [String; 6] {
    let Entry { kind, id, owner, expires, version, text, .. } = entry.clone();
    [kind, id, owner, expires.map_or(NEVER.to_owned(), written), version, text]
}

/// A statement that adds those entries whose ids are free, and the value of its `parameter`. `None` if there is none.
pub(crate) fn adding<'a>(
    entries: impl IntoIterator<Item = &'a Entry>,
    dialect: Dialect,
    parameter: &str,
) -> Option<(String, String)> {
    let rows = Vec::from_iter(entries.into_iter().map(values));
    if rows.is_empty() {
        return None;
    }
    let insert = dialect.insert("audit_state", &COLUMNS, parameter);
    Some((
        format!("{insert} ON CONFLICT (kind, id) DO NOTHING"),
        serde_json::json!(rows).to_string(),
    ))
}
