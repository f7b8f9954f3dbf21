//! A crate's modules, with the names that each defines or imports.

mod bodies;
mod files;
mod items;

use std::{collections::HashMap, path::Path, rc::Rc};

use proc_macro2::Span;
use syn::Item;

use super::{name::Name, subject::Subject};

pub(super) const ROOT: usize = 0;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Namespace {
    Type,
    Value,
    Macro,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Visibility {
    /// This scope and those inside it.
    Within(usize),
    Public,
}

#[derive(Clone)]
pub(super) enum Target {
    Definition(usize, Namespace),
    Module(usize),
    Import(Name),
    ExternCrate(String),
}

#[derive(Clone)]
pub(super) struct Binding {
    pub(super) target: Target,
    pub(super) visibility: Visibility,
    /// Under a `cfg`, so the name may mean something else in another build.
    pub(super) conditional: bool,
    pub(super) file: Rc<Path>,
    pub(super) span: Span,
}

/// A module, or a block that holds items.
#[derive(Default)]
pub(super) struct Scope {
    pub(super) parent: Option<usize>,
    pub(super) is_block: bool,
    pub(super) names: HashMap<String, Vec<Binding>>,
    pub(super) globs: Vec<Binding>,
    /// A trusted macro is invoked here, and may define names.
    pub(super) has_macros: bool,
    /// The `mod` item, without its content.
    pub(super) declaration: Option<usize>,
}

pub(super) struct Definition {
    pub(super) item: Item,
    pub(super) name: String,
    pub(super) is_public: bool,
    pub(super) scope: usize,
    pub(super) file: Rc<Path>,
}

#[derive(Default)]
pub(super) struct Tree {
    pub(super) scopes: Vec<Scope>,
    /// Named items, and also impls and macros, wherever they are written.
    pub(super) definitions: Vec<Definition>,
    /// Macros that are invoked in bodies and initialisers, each as an item.
    pub(super) invocations: Vec<Definition>,
}

impl Tree {
    /// The module that a scope is or lies in, and then each around that.
    pub(super) fn modules_around(&self, scope: usize) -> impl Iterator<Item = usize> {
        let outward = std::iter::successors(Some(scope), |scope| self.scopes[*scope].parent);
        outward.filter(|scope| !self.scopes[*scope].is_block)
    }

    pub(super) fn module_of(&self, scope: usize) -> usize {
        self.modules_around(scope).next().unwrap_or(ROOT)
    }

    /// Of a program, only the files that it pulls in matter, and nothing is kept.
    pub(super) fn read(root: &Path, is_library: bool, subject: &mut Subject<'_>) -> Self {
        let mut reader = Reader { tree: Self::default(), subject, open_files: Vec::new() };
        reader.tree.scopes.push(Scope::default());
        reader.read_root(root, is_library);
        reader.tree
    }
}

struct Reader<'s, 'w> {
    tree: Tree,
    subject: &'s mut Subject<'w>,
    open_files: Vec<Rc<Path>>,
}

/// Where the reader is.
#[derive(Clone)]
struct Position {
    scope: usize,
    file: Rc<Path>,
    /// Where `mod name;` looks for its file.
    modules_dir: Rc<Path>,
    /// What `#[path]` is relative to.
    path_dir: Rc<Path>,
    /// False in a program and under `cfg(test)`.
    is_api: bool,
    /// Directly in a branch of `cfg_if!`.
    conditional: bool,
}
