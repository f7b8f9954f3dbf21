//! `${NAME}`, `${file:PATH}`, and either with `:-default`.

use std::{collections::BTreeMap, io, path::Path};

use crate::{
    FilesRead, Protection,
    diagnostics::{Diagnostic, Location, Outline, Source},
};

const MAX_FILE_MIB: u64 = 1;

/// The environment, and values that a product sets over it.
#[derive(Clone, Default)]
pub(crate) struct Variables {
    pub(crate) set: BTreeMap<String, String>,
    pub(crate) files: FilesRead,
}

pub(crate) enum Unexpanded {
    Unset(Vec<Diagnostic>),
    Malformed(Diagnostic),
}

impl Variables {
    /// Expands `text` once. Each value passes through `insert`, with the name of its variable.
    /// A file is relative to `dir`.
    pub(crate) fn expand(
        &self,
        text: &str,
        dir: &Path,
        at: &Location,
        mut insert: impl FnMut(&str, &str) -> String,
    ) -> Result<String, Unexpanded> {
        let mut expanded = String::new();
        let mut unset = Vec::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                expanded.push_str(before);
                expanded.push_str(&insert("", "${"));
                rest = after;
                continue;
            }
            let (inside, after) = after
                .split_once('}')
                .filter(|(inside, _)| !inside.contains("${"))
                .ok_or_else(|| malformed(at))?;
            expanded.push_str(before);
            match self.value(inside, dir, at) {
                Ok((name, value)) => expanded.push_str(&insert(name, &value)),
                Err(Unexpanded::Unset(missing)) => unset.extend(missing),
                Err(malformed) => return Err(malformed),
            }
            rest = after;
        }
        if unset.is_empty() { Ok(expanded + rest) } else { Err(Unexpanded::Unset(unset)) }
    }

    /// A file's text, without the line break that editors and `echo` end it with.
    pub(crate) fn read_secret(&self, path: &Path) -> io::Result<String> {
        self.files.note(path);
        self.files.protect(path, Protection::Secret);
        let source = Source::read(path, MAX_FILE_MIB, |_| Outline::default())?;
        Ok(source.text().strip_suffix('\n').unwrap_or(source.text()).to_owned())
    }

    /// The name and the value of what stands between `${` and `}`.
    fn value<'t>(
        &self,
        inside: &'t str,
        dir: &Path,
        at: &Location,
    ) -> Result<(&'t str, String), Unexpanded> {
        let (name, default) = match inside.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (inside, None),
        };
        let is_name = !name.is_empty()
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let found = match name.strip_prefix("file:").filter(|path| !path.is_empty()) {
            Some(path) => match self.read_secret(&dir.join(path)) {
                // A default must not hide a file that is there and cannot be read.
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    return Err(Unexpanded::Unset(vec![unreadable(&dir.join(path), &error, at)]));
                }
                read => read.map_err(|error| unreadable(&dir.join(path), &error, at)),
            },
            None if is_name => self
                .set
                .get(name)
                .cloned()
                .or_else(|| std::env::var(name).ok())
                .ok_or_else(|| unset(name, at)),
            None => return Err(malformed(at)),
        };
        match (found, default) {
            // As in a shell, the default also stands in for an empty value.
            (Ok(value), Some(default)) if value.is_empty() => Ok((name, default.to_owned())),
            (Ok(value), _) => Ok((name, value)),
            (Err(_), Some(default)) => Ok((name, default.to_owned())),
            (Err(missing), None) => Err(Unexpanded::Unset(vec![missing])),
        }
    }
}

/// Whether `text` is one variable and nothing else.
pub(super) fn is_only_a_variable(text: &str) -> bool {
    text.starts_with("${") && text.find('}') == Some(text.len() - 1)
}

pub(crate) fn unreadable(path: &Path, error: &io::Error, at: &Location) -> Diagnostic {
    let message =
        format!("`{}` needs the file {}, which cannot be read: {error}", at.path(), path.display());
    Diagnostic::new(message)
        .at(at.clone())
        .help("put it there before serving; its path is relative to this file")
}

fn unset(name: &str, at: &Location) -> Diagnostic {
    Diagnostic::new(format!("`{}` needs the variable `{name}`, which is not set", at.path()))
        .at(at.clone())
        .help(format!("set it before serving, or write `${{{name}:-default}}`"))
}

fn malformed(at: &Location) -> Unexpanded {
    Unexpanded::Malformed(
        Diagnostic::new(format!("`{}` has a `${{` that does not name a variable", at.path()))
            .at(at.clone())
            .help("write `${NAME}`, `${NAME:-default}` or `${file:PATH}`, or `$${` for a literal `${`"),
    )
}
