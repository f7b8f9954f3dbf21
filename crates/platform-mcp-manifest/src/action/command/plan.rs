//! From a tool's `command` to its action.

use std::path::PathBuf;

use platform_hosting::{
    Finding,
    diagnostics::{Diagnostic, Location, without_shell_variables},
};

use super::{Command, CommandLine};
use crate::{
    action::{Inherited, Planned, program},
    confined::Confined,
    format::{Argument, CommandEntry, ToolEntry},
    reader::{Reader, Secrecy},
    template::Template,
};

pub(crate) fn plan(
    tool: &ToolEntry,
    entry: &CommandEntry,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> Planned {
    let planned = Planned::by_hand(tool, &Inherited::default(), at, reader);
    let confined = Confined::of_command(tool.sandbox.as_ref(), at, reader);
    let at = at.child("command");
    check_arguments(&entry.args, &at.child("args"), reader);
    super::script::check(entry, &planned.parameters, &at, reader);
    let program = program(entry, at.child("program"), reader);
    let command = Command {
        name: program.file_name().unwrap_or_default().display().to_string(),
        program,
        line: CommandLine::new(
            &entry.args,
            &planned.parameters,
            &at.child("args"),
            &mut reader.problems,
        ),
        env: environment(entry, &at.child("env"), reader),
        dir: program::folder(entry.dir.as_deref(), at.child("dir"), reader),
        confined,
        sends_json: entry.stdin.is_some(),
        prints_json: tool.output_schema.is_some() || tool.reply.select.is_some(),
        ok_exit_codes: entry.ok_exit_codes.clone().unwrap_or(vec![0]),
    };
    Planned { action: Some(Box::new(command)), ..planned }
}

/// No shell reads them, so `$HOME/notes` would be passed as it stands.
fn check_arguments(arguments: &[Argument], at: &Location, reader: &mut Reader<'_, '_>) {
    for (index, argument) in arguments.iter().enumerate() {
        let at = at.child(index);
        if let Argument::Single(text) = argument
            && !text.0.contains(char::is_whitespace)
            && text.0.contains(char::is_uppercase)
            && without_shell_variables(&text.0, &at).is_err()
        {
            let unfilled = Diagnostic::new("this argument is written like a shell's variable, and would be passed as it stands")
                .at(at)
                .help("write `{name}` here, and give it a value under `fixed`: `${NAME}` for a variable, or `$$NAME` for that text");
            reader.report(Finding::fault("unexpanded_variable", unfilled));
        }
    }
}

fn program(entry: &CommandEntry, at: Location, reader: &mut Reader<'_, '_>) -> PathBuf {
    if entry.program.is_empty() || entry.program.contains(['{', '}']) {
        reader.fault(
            at,
            "`program` must be a plain name or path",
            "parameters reach `args` alone, and variables `env` and `dir`",
        );
        return entry.program.clone().into();
    }
    program::find(&entry.program, entry.env.contains_key("PATH"), at, reader)
}

fn environment(
    entry: &CommandEntry,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> Vec<(String, Template)> {
    let mut environment = Vec::new();
    for (name, value) in &entry.env {
        let at = at.child(name);
        program::check_variable(name, &at, reader);
        environment.push((name.clone(), reader.template(name, &value.0, Secrecy::ByName, &at)));
    }
    environment
}
