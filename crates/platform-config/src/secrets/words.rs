//! Cuts a name into words, whatever its casing.

use heck::ToSnakeCase;

use super::vocabulary::{self, LAST, LONGEST, STRONG, WEAK};

#[derive(Clone, Debug)]
pub(super) struct Word {
    /// Lower case, and singular if the word is known.
    pub(super) text: String,
    pub(super) plural: bool,
    classes: u16,
}

impl Word {
    fn new(text: &str) -> Self {
        let (singular, classes) = vocabulary::look_up(text).unwrap_or((text, 0));
        Self { text: singular.to_owned(), plural: singular != text, classes }
    }

    pub(super) fn is(&self, classes: u16) -> bool {
        self.classes & classes != 0
    }

    fn is_marker(&self) -> bool {
        self.is(STRONG | LAST | WEAK)
    }
}

/// The words that casing, punctuation and digits mark out.
pub(super) fn marked(name: &str) -> Vec<String> {
    let snake = name.to_snake_case();
    // The digit of `s3` is what tells an object's key from a session's.
    let words = snake
        .split('_')
        .flat_map(|word| word.split(move |c: char| !c.is_alphabetic() && word != "s3"));
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Marked words, with `pass_word` joined and `dbpassword` taken apart.
pub(super) fn read(marked: &[String]) -> Vec<Word> {
    let mut words = Vec::new();
    let mut rest = marked;
    while !rest.is_empty() {
        let joined = (2..=rest.len().min(LONGEST)).rev().find_map(|count| {
            let word = Word::new(&rest[..count].concat());
            word.is_marker().then_some((word, count))
        });
        let (found, count) = match joined {
            Some((word, count)) => (vec![word], count),
            None => (run_together(&rest[0]), 1),
        };
        words.extend(found);
        rest = &rest[count..];
    }
    words
}

/// Takes a word apart only if that uncovers a marker, so `airtable` is not a kind of table.
fn run_together(word: &str) -> Vec<Word> {
    let whole = Word::new(word);
    if whole.classes != 0 || !word.is_ascii() {
        return vec![whole];
    }
    let pieces = cheapest_cut(word);
    // A short marker also ends ordinary words, so it counts only beside known ones.
    let counts = |(index, piece): (usize, &Word)| {
        let known =
            |at: Option<usize>| at.and_then(|at| pieces.get(at)).is_none_or(|w| w.classes != 0);
        let distinctive = piece.text.len() > 4 || ["key", "pwd", "jwt"].contains(&&*piece.text);
        piece.is_marker() && (distinctive || known(index.checked_sub(1)) && known(Some(index + 1)))
    };
    if pieces.iter().enumerate().any(counts) { pieces } else { vec![whole] }
}

/// The cut that leaves the fewest letters outside known words, and then has the fewest words.
fn cheapest_cut(word: &str) -> Vec<Word> {
    const STRAY_LETTER: usize = 4;
    // For each prefix: its cost, and where its last word starts if that is a known one.
    let mut best: Vec<(usize, Option<usize>)> = vec![(0, None)];
    for end in 1..=word.len() {
        let known = (end.saturating_sub(LONGEST)..end.saturating_sub(1)).filter_map(|start| {
            let (_, classes) = vocabulary::look_up(&word[start..end])?;
            let cost = if classes & (STRONG | WEAK) != 0 { 4 } else { 5 };
            Some((best[start].0 + cost, Some(start)))
        });
        let stray = (best[end - 1].0 + STRAY_LETTER, None);
        best.push(known.min().filter(|known| known.0 <= stray.0).unwrap_or(stray));
    }
    let mut pieces = Vec::new();
    let mut end = word.len();
    while end > 0 {
        let after_known = || (0..end).rfind(|&at| best[at].1.is_some()).unwrap_or(0);
        let start = best[end].1.unwrap_or_else(after_known);
        pieces.push(Word::new(&word[start..end]));
        end = start;
    }
    pieces.reverse();
    pieces
}
