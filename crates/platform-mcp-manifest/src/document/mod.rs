//! Reads YAML or JSON into a value, and says where in the text each part of it stands.

mod json;
mod repeated;
mod value;
mod yaml;

use std::path::{Path, PathBuf};

use platform_hosting::diagnostics::{Diagnostic, Location, Outline, Source};
use platform_mcp::is_exact_number;
use serde_json::Value;

pub(crate) use json::{editors_options, strict_options};
pub(crate) use repeated::RepeatedKeys;

const MAX_MIB: u64 = 32;

pub(crate) fn is_json(name: &Path) -> bool {
    name.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("json") || extension == "jsonc")
}

fn outliner(name: &Path) -> fn(&str) -> Outline {
    if is_json(name) { json::outline } else { yaml::outline }
}

pub(crate) fn read(path: &Path) -> Result<Source, Diagnostic> {
    Source::read(path, MAX_MIB, outliner(path))
        .map_err(|error| Diagnostic::new(format!("cannot read {}: {error}", path.display())))
}

/// Reads any file as a manifest is read: JSON if its name ends in `.json`, and otherwise YAML.
/// With its value comes its place, for a [`Decoder`](platform_hosting::diagnostics::Decoder).
pub fn read_value(path: &Path) -> Result<(Value, Location), Diagnostic> {
    let source = read(path)?;
    Ok((parse(&source, RepeatedKeys::Refuse)?, source.root()))
}

/// Reads a file as JSON, whatever it is called.
pub(crate) fn read_json(path: &Path) -> Result<Value, Diagnostic> {
    json::parse(&read(path)?, RepeatedKeys::Refuse)
}

pub(crate) fn embedded(name: &str, text: &str) -> Source {
    Source::new(name, text, outliner(name.as_ref()))
}

pub(crate) fn parse(source: &Source, repeated: RepeatedKeys) -> Result<Value, Diagnostic> {
    let value = if is_json(source.root().file().as_ref()) {
        json::parse(source, repeated)?
    } else {
        yaml::parse(source, repeated)?
    };
    if repeated == RepeatedKeys::Refuse {
        refuse_rounding(&value, &source.root())?;
    }
    Ok(value)
}

/// A bound may be rounded, since it is never sent.
fn refuse_rounding(value: &Value, at: &Location) -> Result<(), Diagnostic> {
    const BOUNDS: [&str; 4] = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];
    match value {
        Value::Number(number)
            if number.is_f64()
                && at.written_number().is_some_and(|written| !is_exact_number(written)) =>
        {
            Err(Diagnostic::new("this number has more digits than can be passed on exactly")
                .at(at.clone())
                .help("put it in quotes, to have it as text"))
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| refuse_rounding(item, &at.child(index))),
        Value::Object(members) => members
            .iter()
            .filter(|(key, _)| !BOUNDS.contains(&key.as_str()))
            .try_for_each(|(key, member)| refuse_rounding(member, &at.child(key))),
        _ => Ok(()),
    }
}

/// Absolute, so that a relative program is the same one whatever a command's `dir` is.
pub(crate) fn folder_of(file: &Path) -> PathBuf {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    file.parent().unwrap_or(&file).to_owned()
}
