//! From a name or a sentence to stems, and when two of those mean the same.

use std::sync::LazyLock;

use heck::ToSnakeCase;
use rust_stemmers::{Algorithm, Stemmer};

/// So many words of a query count.
const MAX_TERMS: usize = 24;
/// They say nothing of which tool is meant.
const FILLERS: &str = "a about am an and another are as at be by can do for from how i in into is it its of on \
    or out s some that the this to up what whether which who with";
/// The authors of tools and those who look for them choose among these at will.
const SYNONYMS: [&str; 19] = [
    "get fetch read show see view retrieve download",
    "list enumerate show see get",
    "create add new make post",
    "delete remove drop erase",
    "edit update change modify set rename",
    "search find query lookup look",
    "run start trigger dispatch execute",
    "upload attach attachment",
    "compare diff",
    "import migrate",
    "subscribe subscription watch",
    "comment reply",
    "latest newest last",
    "history revision",
    "user account someone person people",
    "my me current authenticated",
    "permission access",
    "hook webhook",
    "folder directory",
];
/// A query begins with the particular verb, where a tool is named for the general one.
const KINDS_OF: [(&str, &str); 3] = [
    ("create add", "open submit publish send write generate register give grant invite upload"),
    ("edit update", "close reopen mark assign move make archive"),
    ("delete remove", "revoke kick stop cancel"),
];
const OF_A_SYNONYM: f32 = 0.7;
/// As `repo` is of `repository`.
const OF_AN_ABBREVIATION: f32 = 0.7;
const SHORTEST_ABBREVIATION: usize = 3;

static STEMMER: LazyLock<Stemmer> = LazyLock::new(|| Stemmer::create(Algorithm::English));

/// The stems that a query may say, and those that it then means too.
struct Likeness {
    said: Vec<String>,
    meant: Vec<String>,
    is_only_of_a_verb: bool,
}

static LIKENESSES: LazyLock<Vec<Likeness>> = LazyLock::new(|| {
    let likeness = |meant, said, is_only_of_a_verb| Likeness {
        said: stems(said).collect(),
        meant: stems(meant).collect(),
        is_only_of_a_verb,
    };
    let synonyms = SYNONYMS.map(|group| likeness(group, group, false));
    synonyms.into_iter().chain(KINDS_OF.map(|(meant, said)| likeness(meant, said, true))).collect()
});

/// It splits `listIssues` as it does `list_issues`, and folds plurals and other endings.
pub(super) fn stems(text: &str) -> impl Iterator<Item = String> {
    let runs = text.split(|character: char| !character.is_alphanumeric());
    runs.flat_map(|run| {
        // `URLs` is one word.
        let is_capitals =
            |singular: &&str| singular.len() > 1 && singular.chars().all(char::is_uppercase);
        let words = run.strip_suffix('s').filter(is_capitals).unwrap_or(run).to_snake_case();
        let words = words
            .split('_')
            .filter(|word| !word.is_empty() && FILLERS.split(' ').all(|filler| filler != *word));
        Vec::from_iter(words.map(|word| STEMMER.stem(word).into_owned()))
    })
}

/// Those of each two stems in a row, since a query says `PR` for a pull request.
pub(super) fn initials(stems: &[String]) -> impl Iterator<Item = String> {
    stems.windows(2).map(|pair| {
        String::from_iter(pair.iter().filter_map(|stem| stem.chars().next())).to_uppercase()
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
                // Later, as in "list open issues", such a word is no verb.
                let applies = |likeness: &&Likeness| {
                    likeness.said.contains(&stem)
                        && (terms.is_empty() || !likeness.is_only_of_a_verb)
                };
                let mut synonyms = Vec::from_iter(
                    LIKENESSES.iter().filter(applies).flat_map(|likeness| likeness.meant.clone()),
                );
                if synonyms.is_empty() && stem.len() == 2 {
                    synonyms.push(stem.to_uppercase());
                }
                terms.push(Self { stem, synonyms });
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

    #[test]
    fn two_letters_stand_for_two_words_and_only_a_first_word_is_a_verb() {
        let name = Vec::from_iter(stems("list_pull_requests"));
        let [_, short] = &Term::all_in("show PRs")[..] else { panic!() };
        assert_eq!(initials(&name).filter(|pair| short.likeness_to(pair) > 0.0).count(), 1);
        let creates =
            |query| Term::all_in(query).iter().any(|term| term.likeness_to("creat") > 0.0);
        assert!(creates("open an issue") && !creates("list open issues"));
    }
}
