//! Whether a token endpoint has refused the caller, or the way in which the service is set up.

use http::StatusCode;
use serde_json::Value;

use super::TokenError;

/// These can be about the caller. RFC 8693 also has `invalid_request` for a bad subject token, but ours
/// was checked a moment ago. The scope and the target are the same for every caller.
const DENIALS: [&str; 2] = ["access_denied", "invalid_grant"];
/// The other registered codes. Anything else in their place is the endpoint's own text.
const OTHER_ERRORS: [&str; 9] = [
    "invalid_client",
    "invalid_request",
    "invalid_scope",
    "invalid_target",
    "invalid_token",
    "server_error",
    "temporarily_unavailable",
    "unauthorized_client",
    "unsupported_grant_type",
];
const LONGEST_DESCRIPTION: usize = 200;
/// A longer word may be a secret in some other spelling.
const LONGEST_WORD: usize = 20;

/// `secrets` are what the request held, which the endpoint's words may quote.
pub(super) fn of(
    status: StatusCode,
    answer: &Value,
    is_for_a_caller: bool,
    secrets: &[&str],
) -> TokenError {
    let code = DENIALS.into_iter().chain(OTHER_ERRORS).find(|code| answer["error"] == *code);
    let description = answer["error_description"].as_str().unwrap_or_default();
    let mut cause = format!("the token endpoint answered HTTP {}", status.as_u16());
    if let Some(code) = code {
        cause += &format!(" ({code})");
        if !description.is_empty() {
            cause += &format!(": {}", fit_for_the_log(description, secrets));
        }
    }
    // Keycloak says `access_denied` and "Client is not within the token audience", or "Client not allowed".
    let is_about_us = description.to_ascii_lowercase().starts_with("client ");
    let is_denial = is_for_a_caller
        && status.is_client_error()
        && code.is_some_and(|code| DENIALS.contains(&code))
        && !is_about_us;
    TokenError { cause, is_denial }
}

fn fit_for_the_log(description: &str, secrets: &[&str]) -> String {
    let mut text = description.to_owned();
    for secret in secrets.iter().filter(|secret| !secret.is_empty()) {
        text = text.replace(secret, "…");
    }
    let is_plain = |word: &str| {
        word.len() <= LONGEST_WORD && word.chars().all(|c| c.is_ascii_graphic() && c != '%')
    };
    let words = text.split_whitespace().map(|word| if is_plain(word) { word } else { "…" });
    Vec::from_iter(words).join(" ").chars().take(LONGEST_DESCRIPTION).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_loses_each_secret_in_each_spelling() {
        let said = "Not s3:cret, s3%3Acret or Z2F0ZTpzMyUzQWNyZXQ9PT09\n\u{1b}[2J here";
        assert_eq!(fit_for_the_log(said, &["s3:cret"]), "Not … … or … … here");
    }
}
