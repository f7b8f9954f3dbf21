//! Every crate reads in one direction.
//!
//! No files import each other in a circle, and no folders do. Where `lib.rs` lists its modules in
//! paragraphs, a module uses none of a later paragraph.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use crate::{
    append,
    imports::{self, Imports, ModulePath},
};

/// A file or a folder, beside the others of its folder. The folder's own file is one of them.
type Sibling = ModulePath;

fn violations(src: &Path) -> Vec<String> {
    let root =
        fs::read_to_string(src.join("lib.rs")).or_else(|_| fs::read_to_string(src.join("main.rs")));
    let root = root.unwrap().replace("\r\n", "\n");
    let imports = imports::of_crate(src, &root);
    let uses = between_siblings(&imports);
    let paragraphs = paragraphs(&root);
    let paragraph_of = |module: &ModulePath| paragraphs.get(module.first()?.as_str());
    let mut found = Vec::new();
    for ((user, used), names) in &imports {
        let (from, to) = as_siblings(user, used);
        let flaw = match paragraph_of(user).zip(paragraph_of(used)) {
            Some((own, other)) if own < other => "which stands below it in lib.rs",
            Some((own, other)) if own > other => continue,
            _ if leads_to(&uses, &to, &from) => "which leads back to it",
            _ => continue,
        };
        let [user, used] = [user, used].map(|module| module.join("::"));
        let names = Vec::from_iter(names.iter().map(String::as_str)).join(", ");
        found.push(format!("`{user}` takes {names} from `{used}`, {flaw}"));
    }
    found
}

/// The number of the paragraph that declares each module.
fn paragraphs(root: &str) -> BTreeMap<&str, usize> {
    let mut paragraphs = BTreeMap::new();
    for (number, paragraph) in root.split("\n\n").enumerate() {
        for line in paragraph.lines() {
            if let Some(name) = line.trim_start_matches("pub ").strip_prefix("mod ") {
                paragraphs.insert(name.trim_end_matches(';'), number);
            }
        }
    }
    paragraphs
}

/// What holds each of two files, in the nearest folder that has both.
fn as_siblings(one: &ModulePath, other: &ModulePath) -> (Sibling, Sibling) {
    let shared = one.iter().zip(other).take_while(|(one, other)| one == other).count();
    let sibling = |file: &ModulePath| {
        let name = file.get(shared).cloned().unwrap_or_default();
        [&file[..shared], &[name]].concat()
    };
    (sibling(one), sibling(other))
}

fn between_siblings(imports: &Imports) -> BTreeMap<Sibling, BTreeSet<Sibling>> {
    let mut uses = BTreeMap::<_, BTreeSet<_>>::new();
    for (user, used) in imports.keys() {
        let (from, to) = as_siblings(user, used);
        uses.entry(from).or_default().insert(to);
    }
    uses
}

fn leads_to(uses: &BTreeMap<Sibling, BTreeSet<Sibling>>, from: &Sibling, to: &Sibling) -> bool {
    let mut seen = BTreeSet::new();
    let mut pending = vec![from];
    while let Some(next) = pending.pop() {
        if seen.insert(next) {
            pending.extend(uses.get(next).into_iter().flatten());
        }
    }
    seen.contains(to)
}

#[test]
fn every_crate_reads_in_one_direction() {
    let mut found = Vec::new();
    for folder in fs::read_dir(crate::root().join("crates")).unwrap() {
        let folder = folder.unwrap();
        for violation in violations(&folder.path().join("src")) {
            found.push(format!("{}: {violation}", folder.file_name().display()));
        }
    }
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn a_circle_or_a_step_back_is_found_through_a_re_export() {
    let src = tempfile::tempdir().unwrap();
    for (file, text) in [
        (
            "lib.rs",
            "mod base;\n\nmod left;\nmod right;\n\nmod top;\npub use {left::Left, top::Top};",
        ),
        ("base.rs", "fn up(_: crate::Top) {}"),
        ("left/mod.rs", "mod inner;\npub use inner::Left;"),
        ("left/inner.rs", "use crate::right::{self as other};\npub struct Left(other::Right);"),
        ("right.rs", "use crate::Left;\npub struct Right;"),
        ("top.rs", "pub struct Top(crate::Left);\n#[cfg(test)]\nmod tests;"),
    ] {
        append(&src.path().join(file), text);
    }
    assert_eq!(
        violations(src.path()),
        [
            "`base` takes Top from `top`, which stands below it in lib.rs",
            "`left::inner` takes Right from `right`, which leads back to it",
            "`right` takes Left from `left::inner`, which leads back to it",
        ]
    );
}
