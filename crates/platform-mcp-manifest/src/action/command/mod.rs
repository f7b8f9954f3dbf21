//! Tools that run a program.

mod line;
mod plan;
mod process;
mod script;

use std::{io, path::PathBuf};

use futures_util::future::BoxFuture;
use platform_hosting::SecretMarkers;
use platform_mcp::{ToolBuilder, ToolError};
use platform_process::Witness;
use serde_json::{Map, Value, json};

pub(crate) use plan::plan;

use super::{Action, Call, NoOutput, Pretended, Target, program::clean_command};
use crate::{
    confined::Confined,
    passwords::{self, Doubtful},
    reply::{Answer, Kind, Output, Shaping},
    template::Template,
    written::reviewable,
};
use line::CommandLine;
use process::Ending;

struct Command {
    program: PathBuf,
    /// The last part of `program`.
    name: String,
    line: CommandLine,
    env: Vec<(String, Template)>,
    dir: PathBuf,
    confined: Confined,
    sends_json: bool,
    prints_json: bool,
    ok_exit_codes: Vec<i32>,
}

impl Action for Command {
    fn target(&self) -> Target<'_> {
        Target::Program(&self.name)
    }

    fn describe(&self, call: Call<'_>) -> Result<Value, ToolError> {
        let env = self
            .env
            .iter()
            .map(|(name, value)| (name.clone(), value.for_caller(call.caller).into()));
        // The mask knows nothing of a secret that is written into an argument.
        let mut args =
            reviewable(&json!(self.line.fill(&call.values)?), &[], &SecretMarkers::new());
        if let Value::Array(args) = &mut args {
            passwords::hide(&self.name, args, Doubtful::Show);
        }
        let mut described = json!({
            "program": self.program.display().to_string(),
            "args": args,
            "env": Map::from_iter(env),
            "dir": self.dir.display().to_string(),
        });
        if self.sends_json {
            described["stdin"] = call.values.into();
        }
        Ok(described)
    }

    fn placeholders(&self) -> Vec<&str> {
        self.env.iter().flat_map(|(_, value)| value.placeholders()).collect()
    }

    fn back(&self, tool: ToolBuilder) -> ToolBuilder {
        self.confined.back(tool)
    }

    fn pretend(&self, reply: &Pretended, shaping: &Shaping<'_>) -> Result<Answer, ToolError> {
        if reply.status.is_some() || !reply.headers.is_empty() || reply.failed {
            return Err(ToolError::new(
                "a command's `reply` has `exit_code`, and no `status`, `headers` or `failed`",
            ));
        }
        let ending = Ending::Exited(reply.exit_code.unwrap_or(0));
        Ok(self.output(
            process::Output {
                ending,
                stdout: reply.body(shaping),
                stderr: shaping.capture(),
                witness: Witness::default(),
            },
            shaping,
        ))
    }

    fn run<'a>(
        &'a self,
        call: Call<'a>,
        shaping: &'a mut Shaping<'_>,
    ) -> BoxFuture<'a, Result<Answer, NoOutput>> {
        Box::pin(async move {
            let program = self.confined.program(self.command(&call)?);
            let input = self.sends_json.then(|| format!("{}\n", Value::from(call.values)));
            let printed = process::run(program, input, shaping.capture(), shaping.capture()).await;
            Ok(self.output(printed.map_err(|error| self.not_run(&error))?, shaping))
        })
    }
}

impl Command {
    fn command(&self, call: &Call<'_>) -> Result<std::process::Command, ToolError> {
        let mut command = clean_command(&self.program, &self.dir);
        command.args(self.line.fill(&call.values)?);
        command.envs(self.env.iter().map(|(name, value)| (name, value.for_caller(call.caller))));
        Ok(command)
    }

    fn output(&self, printed: process::Output, shaping: &Shaping<'_>) -> Answer {
        let process::Output { ending, stdout, stderr, witness } = printed;
        let output = |kind, body, media_type| Answer::Body(Output::of(kind, body, media_type));
        let (mut heading, status) = match ending {
            Ending::Exited(code) if self.ok_exit_codes.contains(&code) => {
                return output(
                    Kind::Content,
                    stdout,
                    if self.prints_json { "application/json" } else { "text/plain" },
                );
            }
            Ending::Exited(code) => {
                (format!("The command failed with exit code {code}."), format!("exit code {code}"))
            }
            Ending::Signalled => {
                ("The command was ended by a signal.".to_owned(), "ended by a signal".to_owned())
            }
            Ending::Foreign => (
                "The command was ended, since a 32-bit program cannot be confined. Its operator must give it `sandbox: none`.".to_owned(),
                "cannot be confined".to_owned(),
            ),
Ending::Flooded => (
                "The command was stopped because it would not stop printing.".to_owned(),
                "printed too much".to_owned(),
            ),
        };
        if let Some(refusal) = witness.refusal(&String::from_utf8_lossy(stderr.usable())) {
            let program = &self.name;
            tracing::warn!(
                program,
                cause = refusal.for_log(),
                "a program has failed for its sandbox"
            );
            heading = format!("{heading} {}", shaping.masked(&refusal.for_caller()));
        }
        // Standard output may hold what `select` is there to keep back.
        let body = if shaping.selects() { stderr } else { stderr.followed_by(&stdout) };
        output(Kind::Failure { heading, status, is_callers_mistake: false }, body, "text/plain")
    }

    fn not_run(&self, error: &io::Error) -> NoOutput {
        let name = &self.name;
        let message = if error.kind() == io::ErrorKind::ArgumentListTooLong {
            "The arguments are too long for a command line.".to_owned()
        } else if platform_process::is_shortage(error) {
            format!("The server lacks the resources to start `{name}` right now. Retry shortly.")
        } else {
            format!(
                "The program `{name}` could not be run. Its operator should check that it is installed."
            )
        };
        let cause = format!("cannot run {}: {error}", self.program.display());
        NoOutput::Failed {
            error: ToolError::new(message).had_no_effect(true),
            status: "not started",
            cause,
        }
    }
}
