//! Regular expressions that are written in this crate, and so known to be valid.

use regex::Regex;

pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("it is valid")
}
