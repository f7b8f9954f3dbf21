//! What a path means. Under different `cfg`s it can mean several things, and all are returned.

use std::collections::HashMap;

use super::{
    Crate,
    tree::{Binding, Name, Namespace, ROOT, Target, Tree, Visibility},
};

const PRELUDE: &str = "bool char str u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 Option Some None \
    Result Ok Err String Vec Box Copy Clone Send Sync Sized Unpin Drop Fn FnMut FnOnce AsyncFn AsyncFnMut AsyncFnOnce \
    AsRef AsMut From Into TryFrom TryInto Default Iterator IntoIterator FromIterator Extend DoubleEndedIterator \
    ExactSizeIterator PartialEq Eq PartialOrd Ord ToOwned ToString Future IntoFuture size_of align_of";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Meaning {
    Definition(usize),
    Module(usize),
    /// Something in another crate.
    Outside(Crate),
}

pub(super) struct Resolver<'t> {
    tree: &'t Tree,
    crates: &'t HashMap<String, Vec<Crate>>,
    /// The look-ups under way, so that imports which lead back to themselves end.
    open: Vec<(usize, String, Namespace)>,
}

impl<'t> Resolver<'t> {
    pub(super) fn new(tree: &'t Tree, crates: &'t HashMap<String, Vec<Crate>>) -> Self {
        Self { tree, crates, open: Vec::new() }
    }

    /// Empty if nothing is known by that name.
    pub(super) fn path(&mut self, scope: usize, name: &Name, namespace: Namespace) -> Vec<Meaning> {
        let Some((first, rest)) = name.segments.split_first() else { return Vec::new() };
        let namespace_at = |last: bool| if last { namespace } else { Namespace::Type };
        let mut meanings = match first.as_str() {
            _ if name.global => self.extern_crate(first),
            "crate" => vec![Meaning::Module(ROOT)],
            "self" => vec![Meaning::Module(self.module_of(scope))],
            "super" => self.parent_of(scope),
            _ => self.lexical(scope, first, namespace_at(rest.is_empty())),
        };
        for (index, segment) in rest.iter().enumerate() {
            let inside = meanings.into_iter().flat_map(|meaning| match meaning {
                Meaning::Module(module) if segment == "super" => self.parent_of(module),
                Meaning::Module(module) => {
                    let member = self
                        .member(module, segment, namespace_at(index + 1 == rest.len()), scope)
                        .0;
                    if member.is_empty() { self.unlisted(module, &mut Vec::new()) } else { member }
                }
                // A variant or an associated item stands for what it belongs to.
                other => vec![other],
            });
            meanings = inside.collect();
        }
        meanings
    }

    pub(super) fn binding(
        &mut self,
        scope: usize,
        binding: &Binding,
        namespace: Namespace,
    ) -> Vec<Meaning> {
        let fits = |own: Namespace| namespace == Namespace::Any || own == namespace;
        match &binding.target {
            Target::Definition(index, own) if fits(*own) => vec![Meaning::Definition(*index)],
            Target::Module(module) if fits(Namespace::Type) => vec![Meaning::Module(*module)],
            Target::Import(name) => self.path(scope, name, namespace),
            Target::ExternCrate(name) if name == "self" => vec![Meaning::Module(ROOT)],
            Target::ExternCrate(name) => self.dependency(name),
            _ => Vec::new(),
        }
    }

    fn module_of(&self, scope: usize) -> usize {
        let mut outward =
            std::iter::successors(Some(scope), |scope| self.tree.scopes[*scope].parent);
        outward.find(|scope| !self.tree.scopes[*scope].is_block).unwrap_or(ROOT)
    }

    fn parent_of(&self, scope: usize) -> Vec<Meaning> {
        Vec::from_iter(
            self.tree.scopes[self.module_of(scope)]
                .parent
                .map(|parent| Meaning::Module(self.module_of(parent))),
        )
    }

    fn dependency(&self, name: &str) -> Vec<Meaning> {
        self.crates.get(name).into_iter().flatten().cloned().map(Meaning::Outside).collect()
    }

    /// A dependency, or an `extern crate` at the root, which every module sees.
    fn extern_crate(&mut self, name: &str) -> Vec<Meaning> {
        let at_root = self.tree.scopes[ROOT].names.get(name).into_iter().flatten();
        let declared = at_root.filter(|binding| matches!(binding.target, Target::ExternCrate(_)));
        let declared: Vec<_> =
            declared.flat_map(|binding| self.binding(ROOT, binding, Namespace::Type)).collect();
        if declared.is_empty() { self.dependency(name) } else { declared }
    }

    /// The first segment of a path: blocks, the module, other crates, the prelude, and last the
    /// globs whose names cannot be listed.
    fn lexical(&mut self, from: usize, name: &str, namespace: Namespace) -> Vec<Meaning> {
        let tree = self.tree;
        let scopes = Vec::from_iter(std::iter::successors(Some(from), |scope| {
            tree.scopes[*scope].parent.filter(|_| tree.scopes[*scope].is_block)
        }));
        let mut meanings = Vec::new();
        for scope in &scopes {
            let (found, certain) = self.member(*scope, name, namespace, from);
            meanings.extend(found);
            if certain {
                return meanings;
            }
        }
        meanings.extend(self.extern_crate(name));
        let in_prelude = PRELUDE.split_whitespace().any(|known| known == name);
        // A glob can hide the prelude. Crates do that to `Result`, and hardly to anything else.
        if meanings.is_empty() && (!in_prelude || name == "Result") {
            meanings.extend(scopes.iter().flat_map(|scope| self.unlisted(*scope, &mut Vec::new())));
        }
        meanings.extend(in_prelude.then_some(Meaning::Outside(Crate::Own)));
        meanings
    }

    /// What a scope binds a name to, as seen `from` another, and whether it does so in every build.
    fn member(
        &mut self,
        scope: usize,
        name: &str,
        namespace: Namespace,
        from: usize,
    ) -> (Vec<Meaning>, bool) {
        let key = (scope, name.to_owned(), namespace);
        if self.open.contains(&key) {
            return (Vec::new(), false);
        }
        self.open.push(key);
        let tree = self.tree;
        let inside = std::iter::successors(Some(from), |scope| tree.scopes[*scope].parent)
            .any(|outer| outer == scope);
        let visible = |binding: &&Binding| inside || binding.visibility > Visibility::Private;

        let mut bindings = Vec::from_iter(
            tree.scopes[scope].names.get(name).into_iter().flatten().filter(visible),
        );
        // An import beside an item of the same name must be of the other namespace, so items go first.
        bindings.sort_by_key(|binding| matches!(binding.target, Target::Import(_)));
        let (mut meanings, mut certain) = (Vec::new(), false);
        for binding in bindings {
            let found = self.binding(scope, binding, namespace);
            let settles = !found.is_empty() && !binding.conditional;
            meanings.extend(found);
            certain |= settles;
            if settles
                && namespace != Namespace::Any
                && !matches!(binding.target, Target::Import(_))
            {
                break;
            }
        }
        let shadowed = certain;
        for glob in tree.scopes[scope].globs.iter().filter(visible).filter(|_| !shadowed) {
            for source in self.glob(scope, glob) {
                if let Meaning::Module(module) = source {
                    let (found, always) = self.member(module, name, namespace, scope);
                    meanings.extend(found);
                    certain |= always && !glob.conditional;
                }
            }
        }
        self.open.pop();
        (meanings, certain)
    }

    /// What a glob imports from. It cannot help to resolve its own path.
    fn glob(&mut self, scope: usize, glob: &Binding) -> Vec<Meaning> {
        let key = (std::ptr::from_ref(glob).addr(), "*".to_owned(), Namespace::Any);
        if self.open.contains(&key) {
            return Vec::new();
        }
        self.open.push(key);
        let sources = self.binding(scope, glob, Namespace::Type);
        self.open.pop();
        sources
    }

    /// Where a name that nothing here defines could come from: a glob of another crate or of an
    /// enum, or a trusted macro.
    fn unlisted(&mut self, scope: usize, seen: &mut Vec<usize>) -> Vec<Meaning> {
        if seen.contains(&scope) {
            return Vec::new();
        }
        seen.push(scope);
        let tree = self.tree;
        let sources =
            Vec::from_iter(tree.scopes[scope].globs.iter().flat_map(|glob| self.glob(scope, glob)));
        let found = sources.into_iter().flat_map(|source| match source {
            Meaning::Module(module) => self.unlisted(module, seen),
            other => vec![other],
        });
        found.chain(tree.scopes[scope].has_macros.then_some(Meaning::Outside(Crate::Own))).collect()
    }
}
