//! From a file's JSON Schema to a page that has a section for each table of keys.

use serde_json::Value;

#[derive(Clone, Copy)]
pub(super) enum Syntax {
    Toml,
    Yaml,
}

/// A table of keys, wherever it first stands.
struct Section<'a> {
    heading: String,
    path: String,
    description: &'a str,
    table: &'a Value,
}

pub(super) fn page(schema: &Value, syntax: Syntax) -> String {
    let mut sections = Vec::new();
    collect(schema, "", syntax, &mut sections);
    let mut page = format!("{}\n\n{}", unwrapped(description(schema)), keys(schema, "", &sections));
    for Section { heading, path, description, table } in &sections {
        let level = if path.replace(".NAME", "").matches('.').count() < 2 { "##" } else { "###" };
        let (description, keys) = (unwrapped(description), keys(table, path, &sections));
        page += &format!("\n{level} `{heading}`\n\n{description}\n\n{keys}");
    }
    page
}

fn description(schema: &Value) -> &str {
    let own = schema["description"].as_str();
    own.or(schema["items"]["description"].as_str()).unwrap_or_default()
}

/// Joins the lines of each paragraph and of each item of a list.
fn unwrapped(text: &str) -> String {
    let mut joined = String::new();
    let mut is_code = false;
    for line in text.lines() {
        let begins_anew = is_code
            || line.is_empty()
            || ["- ", "|", "```"].iter().any(|start| line.starts_with(start));
        if joined.is_empty() || joined.ends_with('\n') || begins_anew {
            joined += if joined.is_empty() { "" } else { "\n" };
            joined += line;
        } else {
            joined += &format!(" {}", line.trim_start());
        }
        is_code ^= line.starts_with("```");
    }
    joined
}

/// The table of keys that a key's value is or holds, with what that adds to its path.
fn table_in(value: &Value) -> Option<(&Value, &'static str)> {
    let places = [(value, ""), (&value["items"], "[]"), (&value["additionalProperties"], ".NAME")];
    places.into_iter().find(|(place, _)| place["properties"].is_object())
}

fn members(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table["properties"].as_object().into_iter().flatten().filter(|(key, _)| *key != "$schema")
}

fn path_of(parent: &str, key: &str, suffix: &str) -> String {
    format!("{parent}.{key}{suffix}").trim_start_matches('.').to_owned()
}

/// A table that stands in several places gets one section: that of the place which says most of it.
fn collect<'a>(table: &'a Value, parent: &str, syntax: Syntax, sections: &mut Vec<Section<'a>>) {
    for (key, value) in members(table) {
        let Some((inner, suffix)) = table_in(value) else { continue };
        let path = path_of(parent, key, suffix);
        let plain = path.replace("[]", "");
        let heading = match syntax {
            Syntax::Toml if suffix == "[]" => format!("[[{plain}]]"),
            Syntax::Toml => format!("[{plain}]"),
            Syntax::Yaml => plain,
        };
        let section =
            Section { heading, path: path.clone(), description: description(value), table: inner };
        let same =
            sections.iter().position(|known| known.table["properties"] == inner["properties"]);
        match same {
            Some(same) if section.description.contains("\n\n") => drop(sections.remove(same)),
            Some(_) => continue,
            None => {}
        }
        sections.push(section);
        collect(inner, &path, syntax, sections);
    }
}

fn keys(table: &Value, parent: &str, sections: &[Section<'_>]) -> String {
    let mut rows = "| Key | Takes | Meaning |\n|---|---|---|\n".to_owned();
    for (key, value) in members(table) {
        let text = unwrapped(description(value));
        assert!(!text.is_empty(), "`{}` has no description", path_of(parent, key, ""));
        let section = table_in(value).and_then(|(inner, _)| {
            sections.iter().find(|section| section.table["properties"] == inner["properties"])
        });
        let (name, meaning) = match section {
            Some(section) => {
                let anchor = section.heading.to_lowercase().replace(['[', ']', '.'], "");
                (format!("[`{key}`](#{anchor})"), text.split("\n\n").next().unwrap().to_owned())
            }
            None => (format!("`{key}`"), text.replace("\n\n", " ")),
        };
        assert!(!meaning.contains('\n'), "a cell cannot hold the list in `{key}`");
        let is_required =
            table["required"].as_array().is_some_and(|all| all.contains(&key.as_str().into()));
        let required = if is_required { "Required. " } else { "" };
        rows +=
            &format!("| {name} | {} | {required}{} |\n", takes(value), meaning.replace('|', "\\|"));
    }
    rows
}

fn takes(value: &Value) -> String {
    if let Some(choices) = value["anyOf"].as_array() {
        return takes(&choices[0]);
    }
    if let Some(values) = value["enum"].as_array() {
        let texts = values.iter().filter_map(Value::as_str).map(|text| format!("`{text}`"));
        return Vec::from_iter(texts).join(", ");
    }
    let types = value["type"].as_array().cloned().unwrap_or_else(|| vec![value["type"].clone()]);
    let words = types.iter().filter_map(|name| match name.as_str()? {
        "string" => Some("text"),
        "integer" | "number" => Some("number"),
        "boolean" => Some("boolean"),
        "array" => Some("list"),
        "object" => Some("map"),
        _ => None,
    });
    let words = Vec::from_iter(words);
    if words.is_empty() { "any value".to_owned() } else { words.join(" or ") }
}
