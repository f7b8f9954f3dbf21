//! Judges whether a name asks for a credential.

mod vocabulary;
mod words;

use vocabulary::{
    ABOUT, CURSOR, DATA, FORM, GUARDING, LAST, PREPOSITION, PROVING, SETTING, STRONG, SWITCH,
};
use words::Word;

/// What is known of the value that goes with a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ValueShape {
    /// Free text, a list of it, or anything unknown.
    Text,
    /// Only numbers.
    Number,
    /// Only objects, whose own members are judged one by one.
    Object,
    /// One of a list of values that the schema spells out.
    Choice,
    /// Only `true` or `false`.
    Boolean,
}

/// The one rule for secret-shaped names: it refuses tool parameters, and redacts log fields and
/// the lines that faults quote. Markers can be added and never removed.
///
/// ```
/// use platform_config::{SecretMarkers, ValueShape};
///
/// let markers = SecretMarkers::new().with("ssn");
/// assert!(markers.is_secret("dbPassword", ValueShape::Text));
/// assert!(markers.is_secret("customer_ssn", ValueShape::Text));
/// assert!(!markers.is_secret("page_token", ValueShape::Text));
/// assert!(!markers.is_secret("must_change_password", ValueShape::Boolean));
/// ```
#[derive(Clone, Debug, Default)]
pub struct SecretMarkers {
    added: Vec<String>,
}

impl SecretMarkers {
    /// The built-in markers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a word or phrase that marks a name as secret wherever it stands in it.
    #[must_use]
    pub fn with(mut self, marker: &str) -> Self {
        self.added.extend(Some(words::marked(marker).concat()).filter(|word| !word.is_empty()));
        self
    }

    /// Whether a value of this name and shape could be a credential.
    pub fn is_secret(&self, name: &str, shape: ValueShape) -> bool {
        if shape == ValueShape::Boolean {
            return false;
        }
        let marked = words::marked(name);
        if self.added.iter().any(|marker| holds(&marked, marker)) {
            return true;
        }
        let words = words::read(&marked);
        // `token_for_upload` is a token, and `sign_in_token` is one too.
        let lead = words.iter().skip(1).position(|word| word.is(PREPOSITION));
        // `name_of_secret` is a name.
        let describes = lead.is_some_and(|last| {
            words[last].is(ABOUT) && matches!(&*words[last + 1].text, "of" | "for")
        });
        !describes && names_credential(&words, shape)
            || lead.is_some_and(|last| {
                let counts = words[last + 1].text == "per"
                    || words[words.len() - 1].is(ABOUT) && words[last + 1].text != "for";
                !counts && names_credential(&words[..=last], shape)
            })
    }
}

/// Whether some run of words is the marker, or one word begins or ends with it.
fn holds(words: &[String], marker: &str) -> bool {
    (0..words.len()).any(|start| {
        let word = &words[start];
        let mut run = String::new();
        marker.len() > 3 && (word.ends_with(marker) || word.starts_with(marker))
            || words[start..].iter().take(marker.len()).any(|word| {
                run.push_str(word);
                run == marker || run.strip_suffix('s') == Some(marker)
            })
    })
}

fn names_credential(words: &[Word], shape: ValueShape) -> bool {
    let Some(head) = words.iter().rposition(|word| !word.is(FORM)) else { return false };
    // A bare `key` is a map's, but `key_pem` is not.
    let (words, forms) = words.split_at(head + 1);
    if head == 0 && words[0].text == "key" {
        return forms.iter().any(|form| matches!(&*form.text, "pem" | "der" | "material" | "hex"));
    }
    let switch = words[0].is(SWITCH) && !words[head].is(STRONG);
    if head > 0 && words[0].is(SETTING) && (switch || shape != ValueShape::Text) {
        return false;
    }
    if ends_in_credential(words, shape) {
        return true;
    }
    // In doubt, refuse: `password_admin` and `api_key_prod` have no word that explains them away.
    let unexplained = words.iter().rposition(|word| word.is(ABOUT)).map_or(0, |at| at + 1);
    shape == ValueShape::Text
        && (unexplained..head).any(|at| {
            let guarded = at > 0 && words[at - 1].is(GUARDING);
            words[at].is(STRONG) || guarded && matches!(&*words[at].text, "key" | "token")
        })
}

fn ends_in_credential(words: &[Word], shape: ValueShape) -> bool {
    let Some((last, before)) = words.split_last() else { return false };
    let qualifier = before.last();
    let after = |classes| qualifier.is_some_and(|word| word.is(classes));
    let after_word = |list: &[&str]| qualifier.is_some_and(|word| list.contains(&&*word.text));
    let text = shape == ValueShape::Text;
    let opaque = text || shape == ValueShape::Object;
    match &*last.text {
        _ if last.plural && shape == ValueShape::Number || after_word(&["non"]) => false,
        _ if last.is(STRONG) => true,
        // As a header's whole name it carries the credential. Elsewhere it names a method.
        "authentication" => text && before.first().is_none_or(|word| word.text == "x"),
        "token" if last.plural => opaque && after(GUARDING) || text && qualifier.is_none(),
        // Elsewhere a request token is OAuth's, and this one makes a request idempotent.
        "token" if after_word(&["request"]) => {
            opaque && before.iter().all(|word| word.text != "client")
        }
        "token" => opaque && !after(CURSOR),
        "key" if after_word(&["public", "pub", "publishable"]) => false,
        "key" if after(GUARDING) => opaque,
        // A table has a primary key, and so has an account.
        "key" if after_word(&["primary"]) => {
            text && before.iter().rev().nth(1).is_some_and(|word| word.is(GUARDING))
        }
        "key" => {
            let private =
                before.iter().any(|word| matches!(&*word.text, "private" | "encryption" | "sse"));
            text && (private || qualifier.is_some() && !last.plural && !after(DATA))
        }
        "code" | "phrase" | "answer" if after_word(&["time"]) => {
            before.iter().any(|word| word.text == "one")
        }
        "code" | "phrase" | "answer" => after(PROVING) && (text || shape == ValueShape::Number),
        "verifier" => text && (qualifier.is_none() || after_word(&["code", "oauth", "pkce"])),
        "assertion" => text && after_word(&["client", "jwt", "saml"]),
        "string" if after_word(&["connection", "conn"]) => text,
        "string" => ends_in_credential(before, shape),
        "pass" if after_word(&["first", "second", "two", "multi", "single", "render"]) => false,
        "pin" | "otp" | "totp" | "cvv" | "cvc" | "pincode" => text || shape == ValueShape::Number,
        "credential" | "cred" | "cookie" => opaque,
        "auth" if after_word(&["basic"]) => opaque,
        "bearer" if after(DATA) => false,
        _ => text && last.is(LAST),
    }
}
