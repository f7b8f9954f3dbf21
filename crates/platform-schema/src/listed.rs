//! The one keyword that rules add to JSON Schema: a list whose texts may stand for the caller's, and
//! may be compared loosely. With it a rule is compiled once, however many callers there are.

use std::{cell::RefCell, collections::HashSet};

use jsonschema::{Keyword, ValidationError, json::cmp::equal};
use platform_permissions::Principal;
use serde_json::Value;

use crate::{
    loose::folded,
    meter::{STEP, spend},
    metered::Metered,
};

/// Its value is `{ "values": […], "loosely": BOOLEAN }`.
pub const LISTED: &str = "x-listed";

thread_local! {
    /// A keyword is given only the value that it judges.
    static CALLER: RefCell<Option<Principal>> = const { RefCell::new(None) };
}

/// Runs validators whose placeholders stand for `caller`.
pub fn for_caller<T>(caller: &Principal, work: impl FnOnce() -> T) -> T {
    /// The meter may end the work by unwinding.
    struct Restore(Option<Principal>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CALLER.set(self.0.take());
        }
    }
    let _restore = Restore(CALLER.replace(Some(caller.clone())));
    work()
}

/// The `NAME` of a value that is `{caller.NAME}` and nothing else.
pub fn placeholder(value: &Value) -> Option<&str> {
    let name = value.as_str()?.strip_prefix("{caller.")?.strip_suffix('}')?;
    (Principal::is_attribute_name(name) || name == "subject" || name == "issuer").then_some(name)
}

fn with_folded_texts(value: &Value) -> Value {
    spend(STEP);
    match value {
        Value::String(text) => folded(text).into(),
        Value::Array(items) => items.iter().map(with_folded_texts).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| (key.clone(), with_folded_texts(member))).collect()
        }
        other => other.clone(),
    }
}

#[derive(Default)]
pub(crate) struct Listed {
    texts: HashSet<String>,
    others: Vec<Value>,
    placeholders: Vec<String>,
    loosely: bool,
}

impl Listed {
    pub(crate) fn new(written: &Value) -> Self {
        let mut listed = Self { loosely: written["loosely"] == true, ..Self::default() };
        for value in written["values"].as_array().into_iter().flatten() {
            if let Some(name) = placeholder(value) {
                listed.placeholders.push(name.to_owned());
                continue;
            }
            match if listed.loosely { with_folded_texts(value) } else { value.clone() } {
                Value::String(text) => drop(listed.texts.insert(text)),
                other => listed.others.push(other),
            }
        }
        listed
    }

    fn has(&self, value: &Value) -> bool {
        let Value::String(text) = value else {
            spend(STEP * self.others.len());
            return self.others.iter().any(|other| equal(other, value));
        };
        spend(STEP + text.len());
        self.texts.contains(text)
            || CALLER.with_borrow(|caller| {
                let mut own =
                    self.placeholders.iter().filter_map(|name| caller.as_ref()?.placeholder(name));
                own.any(|own| if self.loosely { folded(own) == *text } else { own == text })
            })
    }
}

impl<'i> Keyword<'i, Metered> for Listed {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) { Ok(()) } else { Err(ValidationError::custom("is not listed")) }
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        if self.loosely { self.has(&with_folded_texts(value)) } else { self.has(value) }
    }
}
