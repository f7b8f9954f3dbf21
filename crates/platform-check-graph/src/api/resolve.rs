//! What a path means. Under different `cfg`s it can mean several things, and all are returned.

use std::collections::{HashMap, HashSet};

use super::{
    name::Name,
    subject::Crate,
    tree::{Binding, Namespace, ROOT, Target, Tree, Visibility},
};

const PRELUDE: &str = "bool char str u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 Option Some None \
    Result Ok Err String Vec Box Copy Clone Send Sync Sized Unpin Drop Fn FnMut FnOnce AsyncFn AsyncFnMut AsyncFnOnce \
    AsRef AsMut From Into TryFrom TryInto Default Iterator IntoIterator FromIterator Extend DoubleEndedIterator \
    ExactSizeIterator PartialEq Eq PartialOrd Ord ToOwned ToString Future IntoFuture size_of size_of_val align_of";
/// What is imported from these is a derive, and often has the name of a type or trait beside it.
const DERIVES_ONLY: [&str; 2] = ["thiserror", "derive_more"];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Meaning {
    Definition(usize),
    Module(usize),
    /// Something in another crate.
    Outside(Crate),
}

impl Meaning {
    pub(super) fn is_sdk(&self) -> bool {
        matches!(self, Self::Outside(Crate::Sdk(_)))
    }
}

/// Whose globs a name is put down to when nothing here defines it. Their names cannot be listed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Guess {
    None,
    Sdk,
    All,
}

/// How the last segment of a path is looked up.
#[derive(Clone, Copy)]
pub(super) struct Want {
    namespace: Namespace,
    guess: Guess,
    /// For `pub use`, which passes on only what is public.
    exported: bool,
}

impl Want {
    pub(super) const fn new(namespace: Namespace, guess: Guess) -> Self {
        Self { namespace, guess, exported: false }
    }
}

const CONTAINER: Want = Want::new(Namespace::Type, Guess::All);

/// One look-up's way through globs.
struct Search {
    /// Where the name is written. No glob makes visible there what otherwise is not.
    origin: usize,
    seen: HashSet<(usize, usize)>,
}

impl Search {
    fn from(origin: usize) -> Self {
        Self { origin, seen: HashSet::new() }
    }
}

pub(super) struct Resolver<'t> {
    tree: &'t Tree,
    crates: &'t HashMap<String, Vec<Crate>>,
    /// What each glob of each scope imports from.
    globs: Vec<Vec<Vec<Meaning>>>,
    /// The imports under way, so that those which lead back to themselves end.
    open: Vec<(*const Binding, Namespace)>,
}

impl<'t> Resolver<'t> {
    /// One glob's path may start with a name that another gives, so all are resolved until none changes.
    pub(super) fn new(tree: &'t Tree, crates: &'t HashMap<String, Vec<Crate>>) -> Self {
        let globs = tree.scopes.iter().map(|scope| vec![Vec::new(); scope.globs.len()]).collect();
        let mut resolver = Self { tree, crates, globs, open: Vec::new() };
        let scopes = tree.scopes.iter().enumerate();
        let all = Vec::from_iter(
            scopes.flat_map(|(scope, own)| (0..own.globs.len()).map(move |glob| (scope, glob))),
        );
        for _ in 0..=all.len() {
            let mut changed = false;
            for &(scope, glob) in &all {
                // A glob cannot help to resolve its own path.
                let before = std::mem::take(&mut resolver.globs[scope][glob]);
                let now = resolver.binding(scope, &tree.scopes[scope].globs[glob], CONTAINER);
                changed |= now != before;
                resolver.globs[scope][glob] = now;
            }
            if !changed {
                break;
            }
        }
        resolver
    }

    /// Empty if nothing is known by that name.
    pub(super) fn path(&mut self, scope: usize, name: &Name, want: Want) -> Vec<Meaning> {
        let Some((first, rest)) = name.segments.split_first() else { return Vec::new() };
        let want_at = |last: bool| if last { want } else { CONTAINER };
        let mut meanings = match first.as_str() {
            _ if name.global => self.extern_crate(first),
            "crate" => vec![Meaning::Module(ROOT)],
            "self" => vec![Meaning::Module(self.tree.module_of(scope))],
            "super" => self.parent_of(scope),
            _ => self.lexical(scope, first, want_at(rest.is_empty())),
        };
        for (index, segment) in rest.iter().enumerate() {
            let want = want_at(index + 1 == rest.len());
            let inside = meanings.into_iter().flat_map(|meaning| match meaning {
                Meaning::Module(module) if segment == "super" => self.parent_of(module),
                Meaning::Module(module) => {
                    let (mut found, certain) =
                        self.member(module, segment, want, scope, &mut Search::from(scope));
                    if !certain {
                        let guess = if found.is_empty() { want.guess } else { Guess::Sdk };
                        found.extend(self.unlisted(
                            module,
                            Want { guess, ..want },
                            scope,
                            &mut HashSet::new(),
                        ));
                    }
                    found
                }
                // A variant or an associated item stands for what it belongs to.
                other => vec![other],
            });
            meanings = distinct(inside);
        }
        meanings
    }

    /// What a path means in any namespace, as a word among a macro's tokens could.
    pub(super) fn any(&mut self, scope: usize, name: &Name, guess: Guess) -> Vec<Meaning> {
        in_each_namespace(guess, |want| self.path(scope, name, want))
    }

    /// What a public binding of a module gives the crate's users.
    pub(super) fn export(
        &mut self,
        module: usize,
        binding: &Binding,
        is_glob: bool,
    ) -> Vec<Meaning> {
        if is_glob {
            return self.binding(module, binding, CONTAINER);
        }
        in_each_namespace(Guess::All, |want| {
            self.binding(module, binding, Want { exported: true, ..want })
        })
    }

    fn binding(&mut self, scope: usize, binding: &Binding, want: Want) -> Vec<Meaning> {
        let key = (std::ptr::from_ref(binding), want.namespace);
        match &binding.target {
            Target::Definition(index, own) if *own == want.namespace => {
                vec![Meaning::Definition(*index)]
            }
            Target::Import(name) if !self.open.contains(&key) => {
                self.open.push(key);
                let meanings = self.path(scope, name, want);
                self.open.pop();
                meanings
            }
            _ if want.namespace != Namespace::Type => Vec::new(),
            Target::Module(module) => vec![Meaning::Module(*module)],
            Target::ExternCrate(name) if name == "self" => vec![Meaning::Module(ROOT)],
            Target::ExternCrate(name) => self.dependency(name),
            _ => Vec::new(),
        }
    }

    fn parent_of(&self, scope: usize) -> Vec<Meaning> {
        Vec::from_iter(self.tree.modules_around(scope).nth(1).map(Meaning::Module))
    }

    fn dependency(&self, name: &str) -> Vec<Meaning> {
        self.crates.get(name).into_iter().flatten().cloned().map(Meaning::Outside).collect()
    }

    /// A dependency, or an `extern crate` at the root, which every module sees.
    fn extern_crate(&mut self, name: &str) -> Vec<Meaning> {
        let at_root = self.tree.scopes[ROOT].names.get(name).into_iter().flatten();
        let declared = at_root.filter(|binding| matches!(binding.target, Target::ExternCrate(_)));
        let declared =
            distinct(declared.flat_map(|binding| self.binding(ROOT, binding, CONTAINER)));
        if declared.is_empty() { self.dependency(name) } else { declared }
    }

    /// The first segment of a path: blocks, the module, other crates, the prelude, and last the
    /// globs whose names cannot be listed.
    fn lexical(&mut self, from: usize, name: &str, want: Want) -> Vec<Meaning> {
        let tree = self.tree;
        let scopes = Vec::from_iter(std::iter::successors(Some(from), |scope| {
            tree.scopes[*scope].parent.filter(|_| tree.scopes[*scope].is_block)
        }));
        let mut meanings = Vec::new();
        for scope in &scopes {
            let (found, certain) = self.member(*scope, name, want, from, &mut Search::from(from));
            meanings.extend(found);
            if certain {
                // What is imported from another crate may be no module, and then hides no crate.
                if meanings.iter().all(|meaning| matches!(meaning, Meaning::Outside(_))) {
                    meanings.extend(self.dependency(name).into_iter().filter(Meaning::is_sdk));
                }
                return meanings;
            }
        }
        let crates =
            if want.namespace == Namespace::Type { self.extern_crate(name) } else { Vec::new() };
        let in_prelude = PRELUDE.split_whitespace().any(|known| known == name);
        // A glob can hide the prelude. Crates do that to `Result`, and hardly to anything else.
        if crates.is_empty() && (!in_prelude || name == "Result") {
            let want =
                Want { guess: if meanings.is_empty() { want.guess } else { Guess::Sdk }, ..want };
            meanings.extend(
                scopes
                    .iter()
                    .flat_map(|scope| self.unlisted(*scope, want, from, &mut HashSet::new())),
            );
        }
        distinct(
            meanings
                .into_iter()
                .chain(crates)
                .chain(in_prelude.then_some(Meaning::Outside(Crate::Own))),
        )
    }

    fn is_visible(&self, binding: &Binding, want: Want, from: usize) -> bool {
        let mut outward =
            std::iter::successors(Some(from), |scope| self.tree.scopes[*scope].parent);
        match binding.visibility {
            Visibility::Public => true,
            Visibility::Within(scope) => !want.exported && outward.any(|outer| outer == scope),
        }
    }

    /// What a scope binds a name to, as seen `from` another, and whether it does so in every build.
    fn member(
        &mut self,
        scope: usize,
        name: &str,
        want: Want,
        from: usize,
        search: &mut Search,
    ) -> (Vec<Meaning>, bool) {
        let own = &self.tree.scopes[scope];
        let (mut meanings, mut certain, mut hides_globs) = (Vec::new(), false, false);
        if !search.seen.insert((scope, from)) {
            return (meanings, certain);
        }
        let viewers = [from, search.origin];
        let bindings = own.names.get(name).into_iter().flatten();
        let mut bindings = Vec::from_iter(bindings.filter(|binding| {
            viewers.iter().all(|viewer| self.is_visible(binding, want, *viewer))
        }));
        // An import beside an item of the same name must be of another namespace, so items go first.
        bindings.sort_by_key(|binding| matches!(binding.target, Target::Import(_)));
        for binding in bindings {
            let mut found = self.binding(scope, binding, want);
            let imported = if let Target::Import(path) = &binding.target {
                path.segments.last()
            } else {
                None
            };
            let (is_import, is_capitalised) = (
                imported.is_some(),
                imported.is_some_and(|name| name.starts_with(char::is_uppercase)),
            );
            found.retain(|meaning| match meaning {
                Meaning::Outside(Crate::Foreign(from)) if is_capitalised && !want.exported => {
                    want.namespace == Namespace::Macro || !DERIVES_ONLY.contains(&from.as_str())
                }
                _ => true,
            });
            let settles = !found.is_empty() && !binding.conditional;
            // In lower case, another crate's name could be a module, a function or a macro.
            let unsure = is_import
                && !is_capitalised
                && found.iter().any(|one| matches!(one, Meaning::Outside(_)));
            (certain, hides_globs) = (certain || settles, hides_globs || settles && !unsure);
            meanings.extend(found);
            if settles && !is_import {
                break;
            }
        }
        for (index, glob) in own.globs.iter().enumerate() {
            if hides_globs || !viewers.iter().all(|viewer| self.is_visible(glob, want, *viewer)) {
                continue;
            }
            let sources = self.globs[scope][index].clone();
            for source in &sources {
                if let Meaning::Module(module) = source {
                    let (found, always) = self.member(*module, name, want, scope, search);
                    meanings.extend(found);
                    certain |= always && !glob.conditional && sources.len() == 1;
                }
            }
        }
        (distinct(meanings), certain)
    }

    /// Where a name that nothing here defines could come from: a glob of another crate or of an
    /// enum, or a trusted macro.
    fn unlisted(
        &self,
        scope: usize,
        want: Want,
        from: usize,
        seen: &mut HashSet<(usize, usize)>,
    ) -> Vec<Meaning> {
        if want.guess == Guess::None || !seen.insert((scope, from)) {
            return Vec::new();
        }
        let own = &self.tree.scopes[scope];
        let globs = own.globs.iter().zip(&self.globs[scope]);
        let sources = globs
            .filter(|(glob, _)| self.is_visible(glob, want, from))
            .flat_map(|(_, sources)| sources);
        let found = sources.flat_map(|source| match source {
            Meaning::Module(module) => self.unlisted(*module, want, scope, seen),
            other => vec![other.clone()],
        });
        let found = found.chain(own.has_macros.then_some(Meaning::Outside(Crate::Own)));
        distinct(found.filter(|meaning| want.guess == Guess::All || meaning.is_sdk()))
    }
}

/// A name that one namespace has is not guessed at in the others.
fn in_each_namespace(guess: Guess, mut look_up: impl FnMut(Want) -> Vec<Meaning>) -> Vec<Meaning> {
    let namespaces = [Namespace::Type, Namespace::Value, Namespace::Macro];
    let found = distinct(
        namespaces.into_iter().flat_map(|namespace| look_up(Want::new(namespace, Guess::None))),
    );
    if found.is_empty() { look_up(Want::new(Namespace::Type, guess)) } else { found }
}

fn distinct(meanings: impl IntoIterator<Item = Meaning>) -> Vec<Meaning> {
    let mut kept = Vec::new();
    for meaning in meanings {
        if !kept.contains(&meaning) {
            kept.push(meaning);
        }
    }
    kept
}
