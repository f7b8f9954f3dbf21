//! A resource's URI, which may be a template of RFC 6570 with `{name}` and `{+name}`.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::{Map, Value};

/// A longer URI is no resource's.
const MAX_BYTES: usize = 8 << 10;
/// A template's own limit, which bounds the work of comparing two.
const MAX_TEMPLATE_BYTES: usize = 512;

#[derive(Debug)]
pub(crate) struct UriTemplate {
    symbols: Vec<Symbol>,
    variables: Vec<String>,
    /// With a group for each variable. `None` if there is no variable.
    pattern: Option<Regex>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Symbol {
    Literal(char),
    /// `{name}`
    Segment,
    /// `{+name}`
    Path,
}

impl Symbol {
    fn takes(self, character: char) -> bool {
        match self {
            Self::Literal(own) => own == character,
            Self::Segment => !"/?#".contains(character),
            Self::Path => !"?#".contains(character),
        }
    }

    fn is_variable(self) -> bool {
        !matches!(self, Self::Literal(_))
    }
}

impl UriTemplate {
    /// The error says what is wrong with it.
    pub(crate) fn parse(written: &str) -> Result<Self, String> {
        if written.len() > MAX_TEMPLATE_BYTES {
            return Err(format!("is longer than {MAX_TEMPLATE_BYTES} bytes"));
        }
        if !has_scheme(written) {
            return Err("does not begin with a scheme, such as `docs:`".to_owned());
        }
        let mut template = Self { symbols: Vec::new(), variables: Vec::new(), pattern: None };
        let mut pieces = written.split('{');
        let mut pattern = template.add_literal(pieces.next().unwrap_or_default())?;
        for piece in pieces {
            let (expression, literal) =
                piece.split_once('}').ok_or("has a `{` that is never closed")?;
            pattern += template.add_variable(expression)?;
            pattern += &template.add_literal(literal)?;
        }
        if !template.variables.is_empty() {
            let whole = Regex::new(&format!("^{pattern}$"));
            template.pattern = Some(whole.map_err(|_| "has too many variables")?);
        }
        Ok(template)
    }

    /// Gives the pattern for it.
    fn add_literal(&mut self, text: &str) -> Result<String, String> {
        let is_foreign = |one: &char| !one.is_ascii_graphic() || "\"<>\\^`|}".contains(*one);
        if let Some(foreign) = text.chars().find(is_foreign) {
            return Err(format!("has {foreign:?}, which a URI holds only percent-encoded"));
        }
        self.symbols.extend(text.chars().map(Symbol::Literal));
        Ok(regex::escape(text))
    }

    /// Gives the pattern for it.
    fn add_variable(&mut self, expression: &str) -> Result<&'static str, String> {
        let (symbol, name, pattern) = match expression.strip_prefix('+') {
            Some(name) => (Symbol::Path, name, "([^?#]+)"),
            None => (Symbol::Segment, expression, "([^/?#]+)"),
        };
        if !crate::name::is_spelt_with(name, b"_", 64) {
            return Err(format!("has `{{{expression}}}`, which is no `{{name}}` or `{{+name}}`"));
        }
        if self.variables.iter().any(|other| other == name) {
            return Err(format!("has the variable `{name}` twice"));
        }
        if self.symbols.last().is_some_and(|last| last.is_variable()) {
            return Err(format!("has nothing between `{name}` and the variable before it"));
        }
        self.symbols.push(symbol);
        self.variables.push(name.to_owned());
        Ok(pattern)
    }

    pub(crate) fn variables(&self) -> &[String] {
        &self.variables
    }

    /// The values of its variables in `uri`, percent-decoded once. `None` if it has no variable, or
    /// `uri` is not one of its own.
    pub(crate) fn arguments_in(&self, uri: &str) -> Option<Map<String, Value>> {
        if uri.len() > MAX_BYTES {
            return None;
        }
        let found = self.pattern.as_ref()?.captures(uri)?;
        let mut arguments = Map::new();
        for (name, value) in self.variables.iter().zip(found.iter().skip(1)) {
            let value = percent_decode_str(value?.as_str()).decode_utf8().ok()?;
            arguments.insert(name.clone(), value.into());
        }
        Some(arguments)
    }

    /// Whether some URI belongs to both.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        // A state is how many symbols of each have taken a character.
        let mut seen = HashSet::new();
        let mut pending = vec![(0, 0)];
        while let Some((ours, theirs)) = pending.pop() {
            if (ours, theirs) == (self.symbols.len(), other.symbols.len()) {
                return true;
            }
            for (one, after_one) in self.steps_from(ours) {
                for (another, after_another) in other.steps_from(theirs) {
                    let agree = match (one, another) {
                        (Symbol::Literal(character), symbol)
                        | (symbol, Symbol::Literal(character)) => symbol.takes(character),
                        _ => true,
                    };
                    if agree && seen.insert((after_one, after_another)) {
                        pending.push((after_one, after_another));
                    }
                }
            }
        }
        false
    }

    /// The symbols that may take the next character, each with the state that it leads to.
    fn steps_from(&self, state: usize) -> impl Iterator<Item = (Symbol, usize)> {
        let again = self.symbols[..state].last().filter(|last| last.is_variable());
        let next = self.symbols.get(state).map(|next| (*next, state + 1));
        again.map(|last| (*last, state)).into_iter().chain(next)
    }
}

/// Whether a resource may have this URI or template. The error says what is wrong with it.
#[doc(hidden)]
pub fn check_uri(written: &str) -> Result<(), String> {
    UriTemplate::parse(written).map(drop)
}

fn has_scheme(uri: &str) -> bool {
    uri.split_once(':').is_some_and(|(scheme, _)| {
        scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && crate::name::is_spelt_with(scheme, b"+-.", 64)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn template(written: &str) -> UriTemplate {
        UriTemplate::parse(written).unwrap()
    }

    #[test]
    fn a_variable_is_one_segment_or_a_path_and_is_decoded_once() {
        let files = template("repo://{name}/files/{+path}");
        let read = |uri: &str| files.arguments_in(uri).map(Value::from);
        assert_eq!(
            read("repo://a%2Fb/files/x/%252e%20y"),
            Some(json!({ "name": "a/b", "path": "x/%2e y" }))
        );
        let long = format!("repo://a/files/{}", "x".repeat(MAX_BYTES));
        for other in [
            "repo://a/b/files/x",
            "repo:///files/x",
            "repo://a/files/x?y",
            "repo://%ff/files/x",
            &long,
        ] {
            assert_eq!(read(other), None, "{other:.40}");
        }
    }

    #[test]
    fn what_is_no_uri_or_could_be_read_in_two_ways_is_refused_with_its_reason() {
        for (written, reason) in [
            ("guide.md", "scheme"),
            ("{kind}://a", "scheme"),
            ("a://b c", "percent-encoded"),
            ("a://b}", "percent-encoded"),
            ("a://{b", "never closed"),
            ("a://b{?c}", "no `{name}`"),
            ("a://{b}/{b}", "twice"),
            ("a://{b}{c}", "nothing between"),
        ] {
            let error = UriTemplate::parse(written).unwrap_err();
            assert!(error.contains(reason), "{written}: {error}");
        }
    }

    #[test]
    fn two_templates_overlap_only_if_one_uri_belongs_to_both() {
        for (one, other, overlap) in [
            ("a://{x}", "a://latest", true),
            ("a://{x}/b", "a://c/{y}", true),
            ("a://{+x}", "a://{y}/meta", true),
            ("a://{x}.md", "a://read{y}", true),
            ("a://{x}", "a://{y}/meta", false),
            ("a://{x}.md", "a://{y}.txt", false),
            ("a://b{x}", "a://b", false),
            ("a://{x}", "b://{x}", false),
        ] {
            assert_eq!(template(one).overlaps(&template(other)), overlap, "{one} {other}");
            assert_eq!(template(other).overlaps(&template(one)), overlap, "{other} {one}");
        }
    }
}
