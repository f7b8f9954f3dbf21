//! What is kept of the definitions that a server lists.

use std::collections::BTreeMap;

use serde_json::Value;

/// The members of a definition that are pinned. No other is shown to a model, or compared.
const PINNED: [&str; 6] =
    ["name", "title", "description", "inputSchema", "outputSchema", "annotations"];

/// What is pinned of each definition.
pub(crate) fn by_name(definitions: Vec<Value>) -> Result<BTreeMap<String, Value>, String> {
    let mut tools = BTreeMap::new();
    for mut definition in definitions {
        let name = definition["name"].as_str().ok_or("one of its tools has no `name`")?.to_owned();
        let members =
            PINNED.into_iter().filter_map(|key| Some((key, definition.get_mut(key)?.take())));
        let pinned = Value::from_iter(members.filter(|(_, member)| !member.is_null()));
        if tools.insert(name, pinned).is_some() {
            return Err("two of its tools have the same name".to_owned());
        }
    }
    Ok(tools)
}
