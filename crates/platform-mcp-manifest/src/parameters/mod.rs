//! `fixed`, `only`, `omit`, `narrow` and `rename`: from the parameters that an API or a command
//! takes to those that the model sees, and back again for each call.

mod binding;
mod names;
pub(crate) mod narrowed;
mod parameter;
pub(crate) mod schema;

use platform_hosting::diagnostics::{Diagnostic, Location};
use serde_json::{Map, Value};

use crate::format::ToolEntry;
pub(crate) use binding::Binding;
pub(crate) use parameter::{Parameter, Place, Supply};

/// The number or the boolean that a text spells, or else the value as it is.
pub(crate) fn unspelt(value: Value) -> Value {
    let spelt = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    spelt.filter(|spelt| spelt.is_number() || spelt.is_boolean()).unwrap_or(value)
}

/// The names of `omit` that are written `**/name`.
pub(crate) fn omitted_anywhere(entry: &ToolEntry) -> Vec<String> {
    entry.omit.iter().filter_map(|name| name.strip_prefix("**/")).map(str::to_owned).collect()
}

/// Decides who supplies each parameter, and what the model calls those that it does.
pub(crate) fn shape(
    parameters: &mut [Parameter],
    entry: &ToolEntry,
    api_fixed: Option<&Map<String, Value>>,
    at: &Location,
    problems: &mut Vec<Diagnostic>,
) {
    check_names(parameters, entry, at, problems);
    let anywhere = omitted_anywhere(entry);
    for parameter in parameters.iter_mut() {
        let listed = |names: &[String]| names.iter().any(|name| parameter.answers_to(name));
        let fixed = [&entry.fixed].into_iter().chain(api_fixed).find_map(|fixed| {
            let named = fixed.iter().find(|(name, _)| parameter.answers_to(name));
            fixed.get(&parameter.key()).or(named.map(|(_, value)| value))
        });
        let omitted = listed(&entry.omit)
            || anywhere.iter().any(|name| name.eq_ignore_ascii_case(&parameter.name));
        parameter.supply = if let Some(value) = fixed {
            Supply::Fixed(value.clone())
        } else if omitted || entry.only.as_deref().is_some_and(|only| !listed(only)) {
            // Documents wrongly require things, and `omit` is the author's word against theirs.
            let is_overruled = listed(&entry.omit) && parameter.place != Some(Place::Path);
            if parameter.needed && !is_overruled {
                let key = if omitted { "omit" } else { "only" };
                let message =
                    format!("`{key}` leaves out `{}`, which the request needs", parameter.name);
                let mut fault = Diagnostic::new(message)
                    .at(at.child(key))
                    .help("offer it, or give it a value under `fixed`");
                if parameter.place != Some(Place::Path) {
                    fault = fault.help("if the API can do without it, name it under `omit`");
                }
                problems.push(fault);
            }
            Supply::Nobody
        } else {
            let narrow = entry.narrow.iter().filter(|(name, _)| parameter.answers_to(name));
            Supply::Caller {
                shown: String::new(),
                narrow: narrow.map(|(_, keywords)| narrowed::with_required(keywords)).collect(),
            }
        };
    }
    for (name, keywords) in &entry.narrow {
        schema::check_keywords(&keywords.clone().into(), &at.child("narrow").child(name), problems);
    }
    names::assign(parameters, &entry.rename, &at.child("rename"), problems);
}

/// A slip in one of these names would leave a parameter open that its author meant to close.
fn check_names(
    parameters: &[Parameter],
    entry: &ToolEntry,
    at: &Location,
    problems: &mut Vec<Diagnostic>,
) {
    let keyed = |key: &'static str| {
        move |name: &String| (key, name.clone(), at.child(key).child(name).key())
    };
    let listed = |key: &'static str| {
        move |(index, name): (usize, &String)| (key, name.clone(), at.child(key).child(index))
    };
    let written = (entry.fixed.keys().map(keyed("fixed")))
        .chain(entry.narrow.keys().map(keyed("narrow")))
        .chain(entry.rename.keys().map(keyed("rename")))
        .chain(entry.only.iter().flatten().enumerate().map(listed("only")))
        .chain(
            entry
                .omit
                .iter()
                .enumerate()
                .filter(|(_, name)| !name.starts_with("**/"))
                .map(listed("omit")),
        );
    for (key, name, at) in written {
        problems.extend(unknown(parameters, key, &name, at));
    }
}

/// A fault if `name`, which is written under `key`, is none of the parameters.
pub(crate) fn unknown(
    parameters: &[Parameter],
    key: &str,
    name: &str,
    at: Location,
) -> Option<Diagnostic> {
    if parameters.iter().any(|parameter| parameter.answers_to(name)) {
        return None;
    }
    let known: Vec<&str> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
    let unknown =
        Diagnostic::new(format!("`{key}` names `{name}`, which is not a parameter of this tool"));
    let help = if known.is_empty() {
        "it has none".to_owned()
    } else {
        format!("it has {}", known.join(", "))
    };
    Some(unknown.at(at).suggest(name, known).help(help))
}
