//! The path of a field, as `reply.redact.fields` has it.

use std::collections::BTreeSet;

use platform_hosting::diagnostics::Diagnostic;

const SEPARATORS: [char; 2] = ['.', '/'];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Field {
    /// As [`steps`] gives them. There is at least one.
    steps: Vec<String>,
    /// It is written with `$.`. Any other is found at any depth, so that a list or an envelope
    /// around it cannot show it.
    only_at_top: bool,
}

/// Keys are split as paths are, since some APIs have dots in their keys.
pub(crate) fn steps(key: &str) -> impl Iterator<Item = String> {
    key.split(SEPARATORS).map(str::to_lowercase)
}

impl Field {
    pub(crate) fn new(written: &str) -> Result<Self, Diagnostic> {
        let after = |start: &str| written.strip_prefix(start)?.strip_prefix(SEPARATORS);
        let path = after("$").or(after("**")).unwrap_or(written);
        let steps = Vec::from_iter(steps(path));
        // These belong to other languages of paths, and here would match nothing.
        let is_foreign =
            |step: &String| step.is_empty() || step == "$" || step.contains(['*', '[']);
        if steps.iter().any(is_foreign) {
            return Err(Diagnostic::new(format!("`{written}` is not the path of a field")).help(
                "write `phone` or `users.phone`, which are found at any depth and through arrays",
            ));
        }
        Ok(Self { steps, only_at_top: after("$").is_some() })
    }

    /// The field at `inner` within one that is called `name`.
    pub(crate) fn within(name: &str, inner: &[String]) -> Self {
        Self { steps: steps(name).chain(inner.iter().cloned()).collect(), only_at_top: false }
    }

    pub(crate) fn steps(&self) -> &[String] {
        &self.steps
    }

    /// Its last step.
    pub(crate) fn name(&self) -> &str {
        self.steps.last().map_or("", String::as_str)
    }

    /// The rest of it, if it begins with `step`.
    pub(crate) fn under(&self, step: &str) -> Option<Self> {
        let (first, rest) = self.steps.split_first()?;
        (first == step && !rest.is_empty())
            .then(|| Self { steps: rest.to_vec(), only_at_top: self.only_at_top })
    }

    /// `path` is the [`steps`] of the keys that lead to a value.
    pub(crate) fn is_at(&self, path: &[String]) -> bool {
        if self.only_at_top { path == self.steps } else { path.ends_with(&self.steps) }
    }

    /// Whether it fits a reply whose fields nest as these pairs of a holder and a name say.
    pub(crate) fn is_among(&self, pairs: &BTreeSet<(String, String)>) -> bool {
        let begins = |(holder, name): &(String, String)| {
            *name == self.steps[0] && (holder.is_empty() || !self.only_at_top)
        };
        pairs.iter().any(begins)
            && self.steps.windows(2).all(|pair| pairs.contains(&(pair[0].clone(), pair[1].clone())))
    }
}
