//! Drafts a program's arguments, of which one may be a whole line for a shell.

use std::sync::LazyLock;

use regex::Regex;

use super::variables::{Place, Setting, Variables};
use crate::pattern::pattern;

/// The option of a shell that takes a line.
static TAKES_A_LINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:-[a-z]{0,2}c|(?i:/[ck]|-command))$"));
/// An option and then its value, as in `--token abc`.
static HAS_AN_OPTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|\s)--?[A-Za-z][\w-]*\s"));
static WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:"[^"]*"|'[^']*'|\$\{[^}]*\}|[^\s;&|])+"#));

/// `after` is the word before it.
pub(super) fn setting(
    index: usize,
    after: &str,
    text: &str,
    variables: &mut Variables<'_>,
) -> Result<Setting, String> {
    let is_line = text.contains(char::is_whitespace)
        && (TAKES_A_LINE.is_match(after) || HAS_AN_OPTION.is_match(text));
    if !is_line || variables.names_a_secret(after) {
        return variables.setting(Place::Argument { index, after }, text);
    }
    let mut line = Setting::default();
    let mut after = "";
    let mut from = 0;
    for word in WORD.find_iter(text) {
        line.push_text(&text[from..word.start()]);
        let quote = ["\"", "'"].into_iter().find_map(|quote| {
            Some((quote, word.as_str().strip_prefix(quote)?.strip_suffix(quote)?))
        });
        let (quote, inner) = quote.unwrap_or(("", word.as_str()));
        line.push_text(quote);
        line.push(variables.setting(Place::Argument { index, after }, inner)?);
        line.push_text(quote);
        after = word.as_str();
        from = word.end();
    }
    line.push_text(&text[from..]);
    Ok(line)
}

#[cfg(test)]
mod tests {
    use platform_hosting::SecretMarkers;

    use super::*;

    #[test]
    fn a_line_for_a_shell_loses_its_credentials_and_nothing_else() {
        for (after, text, draft) in [
            ("-c", "API_TOKEN=hunter npx -y foo", "API_TOKEN=${S_API_TOKEN} npx -y foo"),
            (
                "-lc",
                "cd /a && x --token hunter; y --password 'hunter 2'",
                "cd /a && x --token ${S_TOKEN}; y --password '${S_PASSWORD}'",
            ),
            ("x", "--api-key hunter", "--api-key ${S_API_KEY}"),
            ("--password", "hunter -a b", "${S_PASSWORD}"),
            (
                "--header",
                "Authorization: Bearer hunter",
                "Authorization: Bearer ${S_AUTHORIZATION}",
            ),
        ] {
            let markers = SecretMarkers::new();
            let mut variables = Variables::new(&markers);
            variables.begin("s", "s", "".as_ref());
            let setting = setting(0, after, text, &mut variables).unwrap();
            assert_eq!((&*setting.draft, &*setting.value), (draft, text));
        }
    }
}
