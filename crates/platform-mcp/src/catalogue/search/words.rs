//! From a name or a sentence to stems, and when two of those mean the same.

use std::sync::LazyLock;

use heck::ToSnakeCase;
use rust_stemmers::{Algorithm, Stemmer};

/// So many words of a query count.
const MAX_TERMS: usize = 24;
/// They say nothing of which tool is meant.
const FILLERS: [&str; 31] = [
    "a", "about", "an", "and", "are", "as", "at", "be", "by", "can", "do", "for", "from", "how",
    "i", "in", "into", "is", "it", "its", "of", "on", "or", "s", "that", "the", "this", "to",
    "what", "which", "with",
];
/// The authors of tools and those who look for them choose among these at will.
const SYNONYMS: [&str; 6] = [
    "get fetch read show view retrieve download",
    "list enumerate show get",
    "create add new make post",
    "delete remove drop erase",
    "edit update change modify set rename",
    "search find query lookup",
];
const OF_A_SYNONYM: f32 = 0.7;
/// As `repo` is of `repository`.
const OF_AN_ABBREVIATION: f32 = 0.7;
const SHORTEST_ABBREVIATION: usize = 3;

static STEMMER: LazyLock<Stemmer> = LazyLock::new(|| Stemmer::create(Algorithm::English));

/// It splits `listIssues` as it does `list_issues`, and folds plurals and other endings.
pub(super) fn stems(text: &str) -> impl Iterator<Item = String> {
    let runs = text.split(|character: char| !character.is_alphanumeric());
    runs.flat_map(|run| {
        let words = run.to_snake_case();
        let words = words.split('_').filter(|word| !word.is_empty() && !FILLERS.contains(word));
        Vec::from_iter(words.map(|word| STEMMER.stem(word).into_owned()))
    })
}

/// One word of a query.
pub(super) struct Term {
    stem: String,
    synonyms: Vec<String>,
}

impl Term {
    /// Each once.
    pub(super) fn all_in(query: &str) -> Vec<Self> {
        let mut terms = Vec::<Self>::new();
        for stem in stems(query).take(MAX_TERMS) {
            if terms.iter().all(|term| term.stem != stem) {
                let groups =
                    SYNONYMS.iter().filter(|group| stems(group).any(|other| other == stem));
                terms
                    .push(Self { synonyms: groups.flat_map(|group| stems(group)).collect(), stem });
            }
        }
        terms
    }

    /// From 0, for a stem that has nothing to do with it, to 1 for its own.
    pub(super) fn likeness_to(&self, stem: &str) -> f32 {
        let abbreviates = |short: &str, long: &str| {
            short.len() >= SHORTEST_ABBREVIATION && long.starts_with(short)
        };
        if self.stem == stem {
            1.0
        } else if self.synonyms.iter().any(|synonym| synonym == stem) {
            OF_A_SYNONYM
        } else if abbreviates(&self.stem, stem) || abbreviates(stem, &self.stem) {
            OF_AN_ABBREVIATION
        } else {
            0.0
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_split_and_plurals_are_folded() {
        let of = |text| Vec::from_iter(stems(text));
        for text in [
            "listRepoBranches",
            "list_repo_branch",
            "List the repos' branches.",
            "LIST-REPO.BRANCHES",
        ] {
            assert_eq!(of(text), ["list", "repo", "branch"], "{text}");
        }
    }
}
