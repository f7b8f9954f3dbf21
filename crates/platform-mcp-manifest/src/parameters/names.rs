//! The names that the model sees.

use std::collections::{BTreeMap, HashSet};

use platform_hosting::diagnostics::{Diagnostic, Location};

use super::{Parameter, Place, Supply};

const LONGEST: usize = 64;

/// An author's names come first, then names that can stay as they are, then those that must bend.
pub(super) fn assign(
    parameters: &mut [Parameter],
    renames: &BTreeMap<String, String>,
    at: &Location,
    problems: &mut Vec<Diagnostic>,
) {
    let mut waiting: Vec<_> =
        (parameters.iter_mut().filter(|parameter| parameter.shown().is_some()))
            .map(|parameter| {
                let renamed = renames.iter().rfind(|(written, _)| parameter.answers_to(written));
                let wanted = match renamed {
                    Some((_, name)) => name.clone(),
                    None if parameter.place.is_none() => parameter.name.clone(),
                    None => portable(&parameter.name),
                };
                (parameter, renamed.map(|(written, _)| written), wanted)
            })
            .collect();
    waiting
        .sort_by_key(|(parameter, renamed, wanted)| (renamed.is_none(), *wanted != parameter.name));

    let mut taken: BTreeMap<String, (Option<&String>, String)> = BTreeMap::new();
    let reserved: HashSet<String> = waiting.iter().map(|(_, _, wanted)| wanted.clone()).collect();
    for (parameter, renamed, wanted) in waiting {
        let mut name = wanted.clone();
        if let Some((holder_renamed, holder)) = taken.get(&wanted) {
            if let Some(written) = holder_renamed.filter(|_| *holder != parameter.name) {
                let clash =
                    format!("`{holder}` and `{}` would both be called `{wanted}`", parameter.name);
                problems
                    .push(Diagnostic::new(clash).at(at.child(written)).help("choose another name"));
            }
            parameter.twin_of = Some(wanted.clone());
            let place = parameter.place.map_or("body", Place::name);
            let stem =
                format!("{}_in_{place}", &wanted[..wanted.floor_char_boundary(LONGEST - 14)]);
            let mut candidates =
                [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}_{number}")));
            name = candidates
                .find(|name| !taken.contains_key(name) && !reserved.contains(name))
                .unwrap_or(stem);
        }
        taken.insert(name.clone(), (renamed, parameter.name.clone()));
        if let Supply::Caller { shown, .. } = &mut parameter.supply {
            *shown = name;
        }
    }
}

/// A name within `[A-Za-z0-9_.-]{1,64}` that keeps what it can of the meaning.
fn portable(name: &str) -> String {
    let comparisons =
        [("<=", " lte "), (">=", " gte "), ("<", " lt "), (">", " gt "), ("!", " not ")];
    let spelt =
        comparisons.iter().fold(name.to_owned(), |name, (sign, word)| name.replace(sign, word));
    let words = spelt.split(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c));
    let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    // The end of a name says what it is, and is what the check for secrets reads.
    if joined.is_empty() {
        "value".to_owned()
    } else {
        joined[joined.len().saturating_sub(LONGEST)..].to_owned()
    }
}
