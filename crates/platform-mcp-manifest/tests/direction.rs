//! The crate's modules depend on each other in one direction: that of `lib.rs`, from the top down.

use std::{fs, path::Path};

use regex::Regex;

fn sources(path: &Path) -> String {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap_or_default(),
    }
}

/// Those of `modules` that a path from `crate::` in `source` begins with.
fn used<'m>(source: &str, modules: &[&'m str]) -> Vec<&'m str> {
    // rustfmt puts each module of a `use crate::{…}` on the first line, or at the start of its own.
    let paths = Regex::new(r"(?m)^use crate::\{[^;]*;|crate::\w+").unwrap();
    let paths = Vec::from_iter(paths.find_iter(source).map(|path| path.as_str()));
    let is_used = |module: &&str| {
        let start =
            Regex::new(&format!(r"(?m)(crate::\{{?|^    |, ){module}(::|,|\}}|$)")).unwrap();
        paths.iter().any(|path| start.is_match(path))
    };
    modules.iter().copied().filter(is_used).collect()
}

#[test]
fn a_module_uses_only_those_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let list = fs::read_to_string(root.join("lib.rs")).unwrap();
    let modules = Vec::from_iter(
        list.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')),
    );
    let source_of = |module: &str| {
        sources(&root.join(module)) + &sources(&root.join(module).with_extension("rs"))
    };
    for (index, module) in modules.iter().enumerate() {
        assert_eq!(used(&source_of(module), &modules[index + 1..]), [""; 0], "in `{module}`");
    }
    assert_eq!(
        used(&source_of("tool"), &modules),
        ["mask", "parameters", "reply", "action", "marker"]
    );
}
