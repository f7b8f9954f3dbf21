//! `explain`: the cause and the remedy of a finding.

use std::collections::BTreeMap;

use platform_hosting::diagnostics::closest;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::output::{Failure, Format, Outcome, print};

#[derive(Deserialize, Serialize)]
struct Explanation {
    /// `fault`, `warning` or `advice`. Where there are several, the cause says which applies when.
    levels: Vec<String>,
    cause: String,
    remedy: String,
}

pub(crate) fn run(code: Option<&str>, format: Format) -> Outcome {
    let all: BTreeMap<String, Explanation> =
        toml::from_str(include_str!("../../findings.toml")).expect("a test reads it");
    let Some(code) = code.map(bare) else {
        return match format {
            Format::Json => print(format_args!("{:#}", json!(all))),
            Format::Text => all.iter().try_for_each(|(code, one)| {
                print(format_args!("{code:28}{}", one.levels.join(", ")))
            }),
        };
    };
    let Some(explanation) = all.get(code) else {
        let hint = match closest(code, all.keys().map(String::as_str)) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "`explain` alone lists them".to_owned(),
        };
        return Err(Failure::Error(format!("no finding has the code `{code}`; {hint}")));
    };
    let Explanation { levels, cause, remedy } = explanation;
    match format {
        Format::Json => print(format_args!("{:#}", json!({ code: explanation }))),
        Format::Text => print(format_args!(
            "{code} ({})\n\nCause: {cause}\n\nRemedy: {remedy}",
            levels.join(" or ")
        )),
    }
}

/// People paste `error[rule_violated]:` as it is printed.
fn bare(written: &str) -> &str {
    let inside = written.split_once('[').and_then(|(_, rest)| rest.split_once(']'));
    inside.map_or(written, |(code, _)| code)
}
