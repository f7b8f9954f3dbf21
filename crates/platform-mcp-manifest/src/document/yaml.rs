use std::ops::Range;

use platform_hosting::diagnostics::{Diagnostic, Outline, Source};
use serde_json::Value;
use serde_saphyr::{
    Budget, DuplicateKeyPolicy, Location, NonFiniteFloatPolicy, Options, UserMessageFormatter,
    granit_parser::{Event, Parser},
};

use super::{RepeatedKeys, value::Json};

const MAX_DEPTH: usize = 128;
const MAX_NODES: usize = 4_000_000;
const MAX_REPLAYED: usize = 500_000;

fn options(repeated: RepeatedKeys) -> Options {
    let mut budget = Budget::default();
    (budget.max_depth, budget.max_nodes, budget.max_events) = (MAX_DEPTH, MAX_NODES, 2 * MAX_NODES);
    // One anchor that many tools share is ordinary. What aliases expand to is bounded below.
    budget.enforce_alias_anchor_ratio = false;
    let mut options = Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = MAX_REPLAYED;
    options.with_snippet = false;
    // As in YAML 1.2 and JSON: `no`, `on`, `007` and `1_000` are text.
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    options.allow_numeric_underscores = false;
    if repeated == RepeatedKeys::LastWins {
        options.duplicate_keys = DuplicateKeyPolicy::LastWins;
        options.non_finite_float_policy = NonFiniteFloatPolicy::AsString;
    }
    options
}

pub(super) fn parse(source: &Source, repeated: RepeatedKeys) -> Result<Value, Diagnostic> {
    let parsed = serde_saphyr::from_str_with_options(source.text(), options(repeated));
    parsed.map(|Json(value)| value).map_err(|error| {
        let text = error.render_with_formatter(&UserMessageFormatter);
        let text = text.split(" at line ").next().unwrap_or_default();
        let bytes = error.location().map_or(0..0, |at| bytes_of(&at, source.text()));
let diagnostic = if ["too large or too complex", "limit"].iter().any(|words| text.contains(words)) {
            Diagnostic::new(format!("the YAML is past a limit: {text}")).help(format!(
                "a file may nest {MAX_DEPTH} levels, hold {MAX_NODES} nodes, and repeat {MAX_REPLAYED} through aliases"
            ))
        } else if text.contains("duplicate") {
            Diagnostic::new(text).help("keep one of the two")
        } else if let Some(odd_space) = source.odd_space_near(bytes.start, "YAML") {
            return odd_space;
} else {
            Diagnostic::new(format!("not valid YAML: {text}"))
                .help("indent with spaces, and put quotes around text that holds `{`, `}`, `: ` or a leading `*`")
        };
        diagnostic.at(source.span(bytes))
    })
}

/// The parser counts in characters, and gives bytes for only some errors.
fn bytes_of(location: &Location, text: &str) -> Range<usize> {
    let byte = |character: u64| {
        text.char_indices().nth(character as usize).map_or(text.len(), |(at, _)| at)
    };
    let span = location.span();
    byte(span.offset())..byte(span.offset() + span.len().max(1))
}

enum Open {
    List { next: usize },
    Map { key: Option<(String, Range<usize>)> },
}

pub(super) fn outline(text: &str) -> Outline {
    let (mut outline, mut open, mut path) = (Outline::default(), Vec::new(), Vec::new());
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let bytes = span.byte_range().unwrap_or_default();
        let opens = match &event {
            Event::SequenceStart { .. } => Some(Open::List { next: 0 }),
            Event::MappingStart { .. } => Some(Open::Map { key: None }),
            Event::Scalar { .. } | Event::Alias { .. } => None,
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                open.pop();
                path.pop();
                continue;
            }
            _ => continue,
        };
        let key = match (open.last_mut(), event) {
            (Some(Open::Map { key: key @ None }), event) if opens.is_none() => {
                let name = if let Event::Scalar { value, .. } = event {
                    value.into_owned()
                } else {
                    String::new()
                };
                *key = Some((name, bytes));
                continue;
            }
            (Some(Open::Map { key }), _) => {
                let (name, bytes) = key.take().unwrap_or_default();
                path.push(name);
                Some(bytes)
            }
            (Some(Open::List { next }), _) => {
                path.push(next.to_string());
                *next += 1;
                None
            }
            (None, _) => None,
        };
        match opens {
            Some(container) => {
                outline.container(&path, key, bytes);
                open.push(container);
            }
            None => {
                outline.scalar(&path, key, bytes);
                path.pop();
            }
        }
    }
    outline
}
