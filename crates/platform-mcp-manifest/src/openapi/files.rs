//! Reads the other files that a document refers to. Nothing is ever fetched.
//!
//! Each reference is rewritten as `NAME#POINTER`, where the name is that of a file as seen from the
//! first one's folder, and empty for the first itself. A file that cannot be read is a fault only
//! for an operation that needs it.
//!
//! A document may be a stranger's, so it reaches only what is under its own folder or the manifest's.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use percent_encoding::percent_decode_str;
use platform_hosting::FilesRead;
use serde_json::Value;

use crate::document::{self, RepeatedKeys};

const MAX_FILES: usize = 10_000;
const MAX_MIB: u64 = 128;

/// Each file's content by its name, or why it has none.
pub(super) type Files = HashMap<String, Result<Value, String>>;

/// The files that `root`, which was read from `path`, reaches through references.
pub(super) fn read_referred(
    path: &Path,
    manifest_folder: &Path,
    root: &mut Value,
    noted: &FilesRead,
) -> Files {
    let first = real(path);
    let folders = [
        real(&Path::new(".").join(manifest_folder)),
        real(&Path::new(".").join(document::folder_of(path))),
        document::folder_of(&first),
    ];
    let own_url = root["$self"].as_str().filter(|url| is_url(url)).map(str::to_owned);
    let mut reading =
        Reading { first, folders, own_url, files: Files::new(), pending: Vec::new(), bytes: 0 };
    reading.rewrite(root, "", &document::folder_of(path));
    while let Some((name, path)) = reading.pending.pop() {
        noted.note(&path);
        let mut content = reading.read(&path);
        if let Ok(content) = &mut content {
            reading.rewrite(content, &name, &document::folder_of(&path));
        }
        reading.files.insert(name, content);
    }
    reading.files
}

pub(super) fn is_url(reference: &str) -> bool {
    // A scheme of one letter is a drive of Windows.
    reference.starts_with("//")
        || url::Url::parse(reference).is_ok_and(|url| url.scheme().len() > 1)
}

/// Whether a target of a discriminator's `mapping` is the name of a schema, and no reference.
pub(super) fn is_schema_name(target: &str) -> bool {
    !target.contains(['/', '#'])
        && ![".json", ".yaml", ".yml"].iter().any(|end| target.ends_with(end))
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.components().collect())
}

struct Reading {
    first: PathBuf,
    /// The manifest's, the first file's, and that of the file which it links to.
    folders: [PathBuf; 3],
    /// The first file's `$self`, by which OpenAPI 3.2 has files refer to it and its neighbours.
    own_url: Option<String>,
    files: Files,
    pending: Vec<(String, PathBuf)>,
    bytes: u64,
}

impl Reading {
    fn read(&mut self, path: &Path) -> Result<Value, String> {
        let real = path.canonicalize().map_err(|error| error.to_string())?;
        if !self.folders.iter().any(|folder| real.starts_with(folder)) {
            return Err("it is outside the folders of the manifest and of the document; move it under one of them".to_owned());
        }
        let metadata = path.metadata().map_err(|error| error.to_string())?;
        if !metadata.is_file() {
            return Err("it is not a file".to_owned());
        }
        self.bytes += metadata.len();
        if self.files.len() > MAX_FILES || self.bytes > MAX_MIB << 20 {
            return Err(format!("a document may have {MAX_FILES} files, of {MAX_MIB} MiB in all"));
        }
        let parsed = document::read(path)
            .and_then(|source| document::parse(&source, RepeatedKeys::LastWins));
        let content = parsed.map_err(|problem| match problem.location() {
            Some(at) => format!("{}, in line {}", problem.message(), at.line_and_column().0),
            None => problem.message().to_owned(),
        })?;
        if content.is_null() { Err("it is empty".to_owned()) } else { Ok(content) }
    }

    /// Rewrites the references in a part of the file `own`, which is in `folder`.
    fn rewrite(&mut self, value: &mut Value, own: &str, folder: &Path) {
        if let Some(Value::String(reference)) = value.get_mut("$ref") {
            self.rewrite_one(reference, own, folder);
        }
        let mapping = value
            .get_mut("discriminator")
            .and_then(|discriminator| discriminator.get_mut("mapping"));
        for (_, target) in mapping.and_then(Value::as_object_mut).into_iter().flatten() {
            if let Value::String(target) = target
                && !is_schema_name(target)
            {
                self.rewrite_one(target, own, folder);
            }
        }
        let inside: Vec<&mut Value> = match value {
            Value::Array(items) => items.iter_mut().collect(),
            Value::Object(members) => members.values_mut().collect(),
            _ => return,
        };
        for inner in inside {
            self.rewrite(inner, own, folder);
        }
    }

    fn rewrite_one(&mut self, reference: &mut String, own: &str, folder: &Path) {
        let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let decoded = |file: &str| percent_decode_str(file).decode_utf8_lossy().into_owned();
        let name = if file.is_empty() {
            own.to_owned()
        } else if !is_url(file) {
            self.name_of(folder.join(decoded(file)))
        } else if self.own_url.as_deref() == Some(file) {
            String::new()
        } else if let Some(beside) = self.beside_own_url(file) {
            self.name_of(document::folder_of(&self.first).join(decoded(beside)))
        } else {
            return;
        };
        *reference = format!("{name}#{pointer}");
    }

    fn beside_own_url<'u>(&self, url: &'u str) -> Option<&'u str> {
        let (folder, _) = self.own_url.as_deref()?.rsplit_once('/')?;
        url.strip_prefix(folder)?.strip_prefix('/')
    }

    /// Also sees to it that the file is read.
    fn name_of(&mut self, path: PathBuf) -> String {
        let real = real(&path);
        if real == self.first {
            return String::new();
        }
        let relative =
            pathdiff::diff_paths(&real, document::folder_of(&self.first)).unwrap_or(real);
        let name = relative.display().to_string().replace('#', "%23");
        if !self.files.contains_key(&name) {
            self.files.insert(name.clone(), Ok(Value::Null));
            self.pending.push((name.clone(), path));
        }
        name
    }
}
