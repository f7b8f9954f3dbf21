//! Which file of a crate uses which. A re-export uses nothing, and is followed to the definition.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{Attribute, Item, UseTree, Visibility, visit::Visit};

/// The names from the crate's root down to one file.
pub(crate) type ModulePath = Vec<String>;

/// For each user and the file that it uses: the names that it takes from there.
pub(crate) type Imports = BTreeMap<(ModulePath, ModulePath), BTreeSet<String>>;

#[derive(Default)]
struct File {
    /// What each `use` brings in, by the name that it has here.
    aliases: BTreeMap<String, Vec<String>>,
    mentioned: Vec<Vec<String>>,
}

/// `root` is the text of `lib.rs` or `main.rs` in `src`. Tests are left out.
pub(crate) fn of_crate(src: &Path, root: &str) -> Imports {
    let mut files = BTreeMap::new();
    read(src, root, Vec::new(), &mut files);
    let mut imports = Imports::new();
    for (user, file) in &files {
        for path in &file.mentioned {
            if let Some((used, name)) = resolve(&files, user, path)
                && used != *user
            {
                imports.entry((user.clone(), used)).or_default().insert(name);
            }
        }
    }
    imports
}

fn read(dir: &Path, text: &str, module: ModulePath, files: &mut BTreeMap<ModulePath, File>) {
    let mut file = File::default();
    for item in &syn::parse_file(text).unwrap().items {
        match item {
            Item::Mod(child) if is_for_tests(&child.attrs) => {}
            Item::Mod(child) if child.content.is_none() => {
                let name = child.ident.to_string();
                let folder = dir.join(&name);
                let text = fs::read_to_string(folder.with_extension("rs"))
                    .or_else(|_| fs::read_to_string(folder.join("mod.rs")));
                read(&folder, &text.unwrap(), [&module[..], &[name]].concat(), files);
            }
            _ => file.visit_item(item),
        }
    }
    files.insert(module, file);
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let mut lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string().contains("test"))
}

/// The file that defines what `path` names, with that name. `None` for a module or a foreign item.
fn resolve(
    files: &BTreeMap<ModulePath, File>,
    from: &ModulePath,
    path: &[String],
) -> Option<(ModulePath, String)> {
    let mut module = from.clone();
    for (index, name) in path.iter().enumerate() {
        let child = [&module[..], std::slice::from_ref(name)].concat();
        let rest = &path[index + 1..];
        let alias =
            files[&module].aliases.get(name).filter(|target| target[..] != path[index..=index]);
        match (name.as_str(), alias) {
            ("crate", _) => module.clear(),
            ("super", _) => drop(module.pop()),
            ("self", _) => {}
            _ if files.contains_key(&child) && !(rest.is_empty() && alias.is_some()) => {
                module = child
            }
            (_, Some(target)) if target[0] == *name && !files.contains_key(&child) => return None,
            (_, Some(target)) => return resolve(files, &module, &[target, rest].concat()),
            (_, None) => return (index > 0).then(|| (module, name.clone())),
        }
    }
    None
}

impl File {
    fn add(&mut self, tree: &UseTree, mut path: Vec<String>, is_import: bool) {
        let (last, name) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add(&step.tree, path, is_import);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add(tree, path.clone(), is_import);
                }
                return;
            }
            UseTree::Glob(_) => ("*".to_owned(), None),
            UseTree::Name(leaf) => (leaf.ident.to_string(), None),
            UseTree::Rename(leaf) => (leaf.ident.to_string(), Some(leaf.rename.to_string())),
        };
        if last != "self" {
            path.push(last);
        }
        if is_import {
            self.mentioned.push(path.clone());
        }
        self.aliases.insert(name.unwrap_or_else(|| path[path.len() - 1].clone()), path);
    }
}

impl Visit<'_> for File {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add(&item.tree, Vec::new(), matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mentioned.push(path.segments.iter().map(|step| step.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &Visibility) {}
}
