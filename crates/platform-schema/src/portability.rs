//! Valid schemas that some clients refuse, often along with the whole tool list.

use serde_json::Value;

use crate::{
    graph::has_type,
    keywords::{step, visit_mut},
};

const COMBINATORS: [&str; 3] = ["oneOf", "anyOf", "allOf"];
/// Those of JSON Schema, and those of OpenAPI's data types.
const FORMATS: &str = "date-time date time duration email idn-email hostname idn-hostname ipv4 ipv6 \
    uri uri-reference iri iri-reference uuid uri-template json-pointer relative-json-pointer regex \
    int32 int64 float double password";

/// A part of a schema that some clients or models refuse.
pub struct Hazard {
    /// The JSON pointer to it in the schema.
    pub pointer: String,
    /// What is wrong.
    pub problem: String,
    /// How to mend it.
    pub help: &'static str,
}

pub(crate) fn is_portable_format(format: &str) -> bool {
    FORMATS.split_whitespace().any(|known| known == format)
}

pub(crate) fn is_portable_key(key: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    (1..=64).contains(&key.len()) && key.bytes().all(is_allowed)
}

/// The first hazard of each kind, so that a large schema does not bury the others.
pub fn hazards(schema: &mut Value) -> Vec<Hazard> {
    let mut found: Vec<Hazard> = Vec::new();
    let mut note = |pointer: String, problem: String, help| {
        if found.iter().all(|hazard| hazard.help != help) {
            found.push(Hazard { pointer, problem, help });
        }
    };
    if let Some(keyword) =
        COMBINATORS.into_iter().chain(["$ref"]).find(|keyword| schema.get(keyword).is_some())
    {
        let help = "list the parameters under `properties`, and put any choice inside one of them";
        note(step("", keyword), format!("`{keyword}` at its root"), help);
    }
    for (name, parameter) in schema["properties"].as_object().into_iter().flatten() {
        let branches =
            COMBINATORS.iter().filter_map(|keyword| parameter[keyword].as_array()).flatten();
        if branches.chain([parameter]).any(|part| part.get("$ref").is_some()) {
            let help =
                "write the schema in place: some clients send such a parameter back as a string";
            note(step("/properties", name), format!("a `$ref` as the parameter `{name}`"), help);
        }
    }
    visit_mut(schema, "", &mut |part, pointer| {
        let lacks = |keyword: &str| {
            COMBINATORS.iter().chain(&[keyword, "$ref"]).all(|key| part.get(key).is_none())
        };
        let mut here = |problem: &str, help| {
            note(pointer.to_owned(), format!("{problem} at `{pointer}`"), help)
        };
        if has_type(part, "object") && lacks("properties") {
            here("an object with no `properties`", "add `properties`, even if it is empty");
        }
        if has_type(part, "array") && lacks("items") {
            here("an array with no `items`", "add `items`; `{}` allows anything");
        }
        if has_type(part, "array") && part["type"].is_array() {
            here("an array in a list of types", "write `anyOf` with one branch for each type");
        }
        if let Some(format) = part["format"].as_str().filter(|format| !is_portable_format(format)) {
            here(
                &format!("the format `{format}`"),
                "remove `format`, and say it with bounds or in the description",
            );
        }
        if part.get("x-mcp-header").is_some_and(|header| !is_usable_header(part, header, pointer)) {
            let help = "give it a header name, on a string, integer or boolean that only `properties` lead to";
            here("an `x-mcp-header` that clients must reject", help);
        }
        let keys =
            part["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
        for key in keys.filter(|key| !is_portable_key(key)) {
            let help = "rename it to 1 to 64 letters, digits, `_`, `.` and `-`";
            note(
                step(&step(pointer, "properties"), key),
                format!("the property name `{key}`"),
                help,
            );
        }
    });
    found
}

/// What only one model API refuses. The first of each kind is given, as for [`hazards`].
///
/// Gemini's `parameters` also lacks keywords such as `const`, which any client that uses it must
/// already translate. Only what cannot be translated without loss is listed here.
pub fn lesser_hazards(schema: &mut Value) -> Vec<Hazard> {
    let mut found: Vec<Hazard> = Vec::new();
    visit_mut(schema, "", &mut |part, pointer| {
        let mut note = |keyword: &str, what: &str, refused_by: &str, help| {
            if found.iter().all(|hazard| hazard.help != help) {
                let pointer = step(pointer, keyword);
                let problem = format!("{what} at `{pointer}`, which {refused_by} refuses");
                found.push(Hazard { pointer, problem, help });
            }
        };
        let listed = part["enum"].as_array().map_or(&[][..], Vec::as_slice);
        if listed.iter().any(|value| !value.is_string() && !value.is_null()) {
            let help = "list the values as text, or give bounds and name them in the description";
            note("enum", "an `enum` of values that are not text", "Gemini", help);
        }
        if listed.contains(&"".into()) {
            let help = "remove the empty text, and make the parameter optional";
            note("enum", "an empty text in an `enum`", "Gemini", help);
        }
        if part["items"].is_array() {
            let help = "write the schema in 2020-12, with `prefixItems`";
            note("items", "a list of schemas", "Anthropic's API", help);
        }
        if part["pattern"]
            .as_str()
            .is_some_and(|text| text.contains(r"\p{") || text.contains(r"\P{"))
        {
            let help = "list the characters in a class, or check them in the tool";
            note("pattern", r"a pattern with `\p{…}`", "OpenAI's API", help);
        }
        for keyword in
            ["enum", "not"].into_iter().filter(|key| pointer.is_empty() && part.get(key).is_some())
        {
            let help = "put the constraint on one of the parameters, or check it in the tool";
            note(keyword, "a constraint on the whole object", "OpenAI's API", help);
        }
    });
    found
}

fn is_usable_header(schema: &Value, header: &Value, pointer: &str) -> bool {
    header.as_str().is_some_and(|name| http::HeaderName::try_from(name).is_ok())
        && matches!(schema["type"].as_str(), Some("string" | "integer" | "boolean"))
        && !pointer.is_empty()
        && pointer.split('/').skip(1).step_by(2).all(|keyword| keyword == "properties")
}
