//! The names that a regular expression spells out, such as `api_key` in `^(api|app)_key$`.

use std::{iter::Peekable, str::Chars};

const MAX_NAMES: usize = 256;
const MAX_GROUP_DEPTH: usize = 16;

/// One name for each way through the alternatives. Whatever is not literal becomes a word break.
pub(super) fn names_in(pattern: &str) -> Vec<String> {
    alternatives(&mut pattern.chars().peekable(), 0)
}

fn alternatives(pattern: &mut Peekable<Chars<'_>>, depth: usize) -> Vec<String> {
    let (mut finished, mut current) = (Vec::new(), vec![String::new()]);
    while let Some(character) = pattern.next() {
        let mut options = match character {
            ')' if depth > 0 => break,
            '|' => {
                finished.append(&mut current);
                current.push(String::new());
                continue;
            }
            '(' if depth < MAX_GROUP_DEPTH => {
                if pattern.next_if_eq(&'?').is_some() {
                    while pattern.next_if(|flag| flag.is_alphabetic()).is_some() {}
                }
                alternatives(pattern, depth + 1)
            }
            '[' => {
                // `[Pp]` is a letter; any wider class is not.
                let class: String =
                    pattern.by_ref().take_while(|c| *c != ']').collect::<String>().to_lowercase();
                let letter =
                    class.chars().next().filter(|first| class.chars().all(|c| c == *first));
                vec![letter.unwrap_or('_').to_string()]
            }
            '\\' => {
                pattern.next();
                vec!["_".to_owned()]
            }
            literal => vec![if literal.is_alphanumeric() { literal } else { '_' }.to_string()],
        };
        if pattern.next_if_eq(&'?').is_some() {
            options.push(String::new());
        }
        let longer = current
            .iter()
            .flat_map(|start| options.iter().map(move |option| format!("{start}{option}")));
        current = longer.take(MAX_NAMES).collect();
    }
    finished.append(&mut current);
    finished
}
