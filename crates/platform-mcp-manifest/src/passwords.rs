//! Finds passwords that a command line gives to an option of one letter, as in `mysql -pSECRET`.

use std::sync::LazyLock;

use platform_mcp::hidden_in_lock;
use regex::{Captures, Regex};
use serde_json::Value;

use crate::written::only_variables;

/// How the names of programs begin, and the options with which they take a password.
const KNOWN: [(&str, &[&str]); 15] = [
    ("mysql", &["-p"]),
    ("mariadb", &["-p"]),
    ("mongo", &["-p"]),
    ("sshpass", &["-p"]),
    ("cqlsh", &["-p"]),
    ("cypher-shell", &["-p"]),
    ("7z", &["-p"]),
    ("redis-", &["-a"]),
    ("valkey-", &["-a"]),
    ("sqlcmd", &["-P"]),
    ("mosquitto_", &["-P"]),
    ("ipmitool", &["-P"]),
    ("zip", &["-P"]),
    ("unzip", &["-P"]),
    ("ldap", &["-w"]),
];
/// What these mean to any other program is unknown.
const DOUBTFUL: [&str; 4] = ["-p", "-P", "-a", "-w"];

static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\S+").expect("it is valid"));
/// A port, a path, an option, the end of `-print`, or what is filled in later.
static ORDINARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[\d:]{1,11}|[a-z]{1,5}0?|\.{0,2}/.*|[a-z._-]+/[a-z._/-]*|-.*|.*\{.*)$")
        .expect("it is valid")
});

/// What to do with a value that may be a password, or may be a setting.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Doubtful {
    Show,
    /// Hide it so that a change to it still shows.
    Digest,
}

/// `args` of `program`, without the passwords. A script among them is read word by word.
pub(crate) fn hide(program: &str, args: &mut [Value], doubtful: Doubtful) {
    let mut line = Line { certain: options_of(program), doubtful, before: String::new() };
    for arg in args {
        let Value::String(text) = arg else { continue };
        *text = if line.certain.contains(&&*line.before) {
            line.shown(text)
        } else {
            WORD.replace_all(text, |word: &Captures<'_>| line.shown(&word[0])).into_owned()
        };
    }
}

fn options_of(program: &str) -> &'static [&'static str] {
    let name = program.rsplit('/').next().unwrap_or(program);
    KNOWN.iter().find(|(start, _)| name.starts_with(start)).map_or(&[], |(_, options)| options)
}

struct Line {
    /// Those of the program, or of one that it starts.
    certain: &'static [&'static str],
    doubtful: Doubtful,
    before: String,
}

impl Line {
    fn shown(&mut self, word: &str) -> String {
        let before = std::mem::replace(&mut self.before, word.to_owned());
        if self.certain.is_empty() {
            self.certain = options_of(word);
        }
        let (option, value) = match word.split_at_checked(2) {
            Some(joined) if word.starts_with('-') => joined,
            _ => (&*before, word),
        };
        let is_doubtful = self.doubtful == Doubtful::Digest
            && self.certain.is_empty()
            && DOUBTFUL.contains(&option);
        let hidden = if self.certain.contains(&option) {
            only_variables(value)
        } else if is_doubtful
            && !value.is_empty()
            && !ORDINARY.is_match(value)
            && !value.contains("[redacted]")
        {
            hidden_in_lock(value)
        } else {
            return word.to_owned();
        };
        word[..word.len() - value.len()].to_owned() + &hidden
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(program: &str, args: &[&str]) -> String {
        let mut args = Vec::from_iter(args.iter().map(|&arg| Value::from(arg)));
        hide(program, &mut args, Doubtful::Digest);
        Vec::from_iter(args.iter().filter_map(Value::as_str)).join(" ")
    }

    #[test]
    fn a_known_programs_password_goes_and_its_variable_stays() {
        assert_eq!(shown("/usr/bin/mysql", &["-pabc", "-P", "3306"]), "-p[redacted] -P 3306");
        assert_eq!(shown("redis-cli", &["-a", "two words", "get"]), "-a [redacted] get");
        assert_eq!(shown("redis-cli", &["-a", "${PASSWORD}"]), "-a ${PASSWORD}");
        assert_eq!(shown("sh", &["-c", "mysqldump -pabc crm"]), "-c mysqldump -p[redacted] crm");
    }

    #[test]
    fn a_doubtful_value_is_hidden_so_that_a_change_shows() {
        let hidden = shown("./query", &["-pSECRET", "-a", "SECRET"]);
        assert!(!hidden.contains("SECRET"), "{hidden}");
        assert_ne!(hidden, shown("./query", &["-pSECRET", "-a", "OTHER"]));
        let ordinary =
            ["-print", "-p", "8080", "-a", "/srv", "-p", "build/out", "-p", "{name}", "-a", "-l"];
        assert_eq!(shown("find", &ordinary), ordinary.join(" "));
    }
}
