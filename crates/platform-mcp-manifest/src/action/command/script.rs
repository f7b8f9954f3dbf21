//! A parameter within the script of `sh -c` would be run as code.

use platform_hosting::{
    Finding,
    diagnostics::{Diagnostic, Location},
};

use crate::{
    format::{Argument, CommandEntry},
    parameters::{Parameter, Supply},
    reader::Reader,
};

/// Programs, and the letter of the option after which they take a script.
const INTERPRETERS: [(&str, char); 13] = [
    ("psql", 'c'),
    ("mysql", 'e'),
    ("php", 'r'),
    ("sh", 'c'),
    ("ash", 'c'),
    ("bash", 'c'),
    ("dash", 'c'),
    ("ksh", 'c'),
    ("zsh", 'c'),
    ("python", 'c'),
    ("node", 'e'),
    ("perl", 'e'),
    ("ruby", 'e'),
];

pub(super) fn check(
    entry: &CommandEntry,
    parameters: &[Parameter],
    at: &Location,
    reader: &mut Reader<'_, '_>,
) {
    let words = entry.args.iter().flat_map(|argument| match argument {
        Argument::Single(word) => std::slice::from_ref(word),
        Argument::Group(words) => words,
    });
    let line = Vec::from_iter([&*entry.program].into_iter().chain(words.map(|word| &*word.0)));
    let Some(script) = script_in(&line) else { return };
    let script = script.replace("{{", "");
    for Parameter { name, .. } in parameters.iter().filter(|parameter| is_free_text(parameter)) {
        if script.contains(&format!("{{{name}}}")) {
            let injected = Diagnostic::new(format!(
                "`{{{name}}}` stands in a script, so a caller could run any command"
            ))
            .at(at.child("args"))
            .help(format!(
                "pass it after the script, as in `[-c, 'echo \"$1\"', sh, '{{{name}}}']`, or give it a `pattern` that says what it may be"
            ));
            reader.report(Finding::fault("parameter_in_script", injected));
        }
    }
}

/// The interpreter may itself be started by another program, such as `env` or `timeout`.
fn script_in<'l>(line: &[&'l str]) -> Option<&'l str> {
    line.iter().enumerate().find_map(|(index, word)| {
        let name =
            word.rsplit('/').next()?.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let rest = &line[index + 1..];
        match name {
            "awk" | "gawk" | "mawk" if !rest.contains(&"-f") => return operands(rest).next(),
            // The first is the database.
            "sqlite" => return operands(rest).nth(1),
            _ => {}
        }
        let (_, letter) = INTERPRETERS.iter().find(|(known, _)| *known == name)?;
        let mut options =
            rest.iter().take_while(|word| word.starts_with('-') || **word == "pipefail");
        let option = options.position(|word| !word.starts_with("--") && word.contains(*letter))?;
        rest.get(option + 1).copied()
    })
}

/// The words that are neither an option, nor the value of awk's `-v` or `-F`.
fn operands<'l>(words: &[&'l str]) -> impl Iterator<Item = &'l str> {
    let before = [""].into_iter().chain(words.iter().copied());
    let pairs = before.zip(words.iter().copied());
    pairs
        .filter(|(before, word)| !word.starts_with('-') && !["-v", "-F"].contains(before))
        .map(|(_, word)| word)
}

/// Its author has not said which characters it may have.
fn is_free_text(parameter: &Parameter) -> bool {
    let schema = &parameter.schema;
    let is_restricted =
        ["pattern", "enum", "const"].iter().any(|keyword| schema.get(keyword).is_some());
    let is_no_text = ["integer", "number", "boolean"].iter().any(|name| schema["type"] == *name);
    match &parameter.supply {
        Supply::Fixed(_) => !parameter.is_authored(),
        Supply::Nobody => false,
        _ => !is_restricted && !is_no_text,
    }
}
