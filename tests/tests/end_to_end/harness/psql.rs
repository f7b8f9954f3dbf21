//! PostgreSQL's own client, which says what the right answer is.

use std::process::Command;

use super::Ran;

/// What each statement prints, as one line. `None` for one that fails.
pub(crate) fn psql(url: &str, statements: &[String]) -> Vec<Option<String>> {
    const END: &str = "--end--";
    let mut command = Command::new("psql");
    command.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", url]);
    for statement in statements {
        command.args(["-c", statement, "-c", &format!("\\echo {END} :ERROR")]);
    }
    let printed = Ran::of(command.env("PGCLIENTENCODING", "UTF8")).success();
    let mut answers = Vec::new();
    let mut lines = Vec::new();
    for line in printed.lines() {
        match line.strip_prefix(END) {
            Some(" true") => answers.push(None),
            Some(_) => answers.push(Some(std::mem::take(&mut lines).join("\n"))),
            None => lines.push(line),
        }
    }
    assert_eq!(answers.len(), statements.len(), "{printed}");
    answers
}
