//! Variables that are written as a shell or Windows writes them. Nothing would fill them.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use super::{Diagnostic, Location};

/// One that is the whole text, or a word of it in capitals.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    let whole = r"^\$(?:env:)?[A-Za-z_]\w+$";
    let word = r"(?:^|[ =:/@])(?:\$(?:env:)?[A-Z][A-Z0-9_]+|\$\([A-Z][A-Z0-9_]+\)|%[A-Z][A-Z0-9_]{2,}%)(?:$|[ ;:/\\@&,.])";
    Regex::new(&format!("{whole}|{word}")).expect("it is valid")
});
static ESCAPED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(^|[ =:/@])\$(\$[A-Za-z_(])").expect("it is valid"));

/// Refuses `$NAME` and `%NAME%` in a setting that is written at `at`, and turns `$$NAME` into `$NAME`.
#[doc(hidden)]
pub fn without_shell_variables<'t>(
    text: &'t str,
    at: &Location,
) -> Result<Cow<'t, str>, Diagnostic> {
    if !text.contains(['$', '%']) {
        return Ok(text.into());
    }
    if VARIABLE.is_match(text) {
        // It is not quoted, since it could be a real secret that begins with `$`.
        at.conceal();
        let message = format!(
            "`{}` is written like a shell's variable, and would be used as it stands",
            at.path()
        );
        return Err(Diagnostic::new(message)
            .at(at.clone())
            .help("write a variable with braces, as `${NAME}`, or `$$` for a literal `$`"));
    }
    Ok(ESCAPED.replace_all(text, "${1}${2}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<String> {
        without_shell_variables(text, &Location::caller()).ok().map(Cow::into_owned)
    }

    #[test]
    fn a_shells_variable_is_refused_and_other_dollars_stay() {
        for text in [
            "$OWNER",
            "$owner",
            "$(TOKEN)",
            "%API_KEY%",
            "$env:TOKEN",
            "$HOME/db",
            "Bearer $TOKEN",
            "postgres://u:$PASSWORD@h",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
        for text in [
            "pa$SWORD",
            "pa$$WORD",
            "$5",
            "$.items",
            "${NAME}",
            "$${NAME}",
            "/a?$top=1",
            "%E2%82%AC",
        ] {
            assert_eq!(read(text).as_deref(), Some(text));
        }
        assert_eq!(read("$$ALL").as_deref(), Some("$ALL"));
    }
}
