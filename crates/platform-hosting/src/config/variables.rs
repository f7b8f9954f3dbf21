//! `${NAME}` and `${NAME:-default}`.

use std::collections::BTreeMap;

use crate::diagnostics::{Diagnostic, Location};

/// The environment, and values that a product sets over it.
#[derive(Clone, Default)]
pub(crate) struct Variables(pub(super) BTreeMap<String, String>);

pub(crate) enum Unexpanded {
    Unset(Vec<Diagnostic>),
    Malformed(Diagnostic),
}

impl Variables {
    /// Expands `text` once. Each value passes through `insert`, with the name of its variable.
    pub(crate) fn expand(
        &self,
        text: &str,
        at: &Location,
        mut insert: impl FnMut(&str, &str) -> String,
    ) -> Result<String, Unexpanded> {
        let (mut expanded, mut unset, mut rest) = (String::new(), Vec::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                expanded.push_str(before);
                expanded.push_str(&insert("", "${"));
                rest = after;
                continue;
            }
            let (inside, after) = after.split_once('}').ok_or_else(|| malformed(at))?;
            let (name, default) =
                inside.split_once(":-").map_or((inside, None), |(n, d)| (n, Some(d)));
            let spelt = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            if name.is_empty() || !spelt || default.is_some_and(|default| default.contains("${")) {
                return Err(malformed(at));
            }
            let value = self.0.get(name).cloned().or_else(|| std::env::var(name).ok());
            // As in a shell, the default also stands in for an empty value.
            let value = value.as_deref().filter(|value| !value.is_empty() || default.is_none());
            expanded.push_str(before);
            match value.or(default) {
                Some(value) => expanded.push_str(&insert(name, value)),
                None => unset.push(
                    Diagnostic::new(format!(
                        "`{}` needs the variable `{name}`, which is not set",
                        at.path()
                    ))
                    .at(at.clone())
                    .help(format!("set it before serving, or write `${{{name}:-default}}`")),
                ),
            }
            rest = after;
        }
        if unset.is_empty() { Ok(expanded + rest) } else { Err(Unexpanded::Unset(unset)) }
    }
}

fn malformed(at: &Location) -> Unexpanded {
    Unexpanded::Malformed(
        Diagnostic::new(format!("`{}` has a `${{` that does not name a variable", at.path()))
            .at(at.clone())
            .help("write `${NAME}` or `${NAME:-default}`, or `$${` for a literal `${`"),
    )
}
