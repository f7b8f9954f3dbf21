//! Where the gate's files really are at this moment, and which folders lead to them.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    path::{Component, Path, PathBuf},
    sync::LazyLock,
};

use platform_config::{FilesRead, Protection};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// It is asked once, since the answer ends in " (deleted)" after an upgrade.
static EXECUTABLE: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::current_exe().ok());

/// It holds what the gate trusts in TLS, and is read at the first handshake.
static TRUSTED: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::var_os("SSL_CERT_FILE").map(PathBuf::from));

/// No path in it has a symbolic link.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Guarded {
    pub(crate) files: BTreeMap<PathBuf, Protection>,
    /// Those in which no name may change, each with the protection of the most secret file below it.
    pub(crate) folders: BTreeMap<PathBuf, Protection>,
}

impl Guarded {
    /// These, the running executable, and the certificates that it trusts.
    pub(crate) fn of(files: &FilesRead) -> Self {
        let mut guarded = Self::default();
        let own =
            EXECUTABLE.iter().chain(&*TRUSTED).map(|path| (path.clone(), Protection::ReadOnly));
        for (path, protection) in files.protected().into_iter().chain(own) {
            // A pipe or a device, as in `/dev/stdin`, keeps nothing.
            if path.metadata().is_ok_and(|about| !about.is_file()) {
                continue;
            }
            let Way { real, links } = Way::to(&path);
            for link in links.iter().filter(|link| !link.starts_with("/proc")) {
                guarded.close_above(link, Protection::ReadOnly);
            }
            guarded.add(real, protection);
        }
        guarded
    }

    pub(crate) fn add(&mut self, real: PathBuf, protection: Protection) {
        self.close_above(&real, protection);
        raise(&mut self.files, &real, protection);
    }

    fn close_above(&mut self, path: &Path, protection: Protection) {
        for folder in path.ancestors().skip(1) {
            raise(&mut self.folders, folder, protection);
        }
    }

    /// Of a file, by its real path. One that is named after a guarded file beside it counts as that:
    /// SQLite's `store.db-wal`, an editor's `.audit.key.swp`, or `audit.key.new` before it is renamed.
    pub(crate) fn protection_of(&self, real: &Path) -> Option<Protection> {
        let name = real.file_name()?;
        let is_like = |file: &Path| {
            file.file_name().is_some_and(|original| is_named_after(name, original))
                && file.parent() == real.parent()
        };
        self.files.iter().filter(|(file, _)| is_like(file)).map(|(_, protection)| *protection).max()
    }
}

fn raise(all: &mut BTreeMap<PathBuf, Protection>, path: &Path, protection: Protection) {
    match all.get_mut(path) {
        Some(known) => *known = protection.max(*known),
        None => drop(all.insert(path.to_owned(), protection)),
    }
}

fn is_named_after(name: &OsStr, original: &OsStr) -> bool {
    const OF_SQLITE: [&[u8]; 3] = [b"-wal", b"-shm", b"-journal"];
    let (name, original) = (name.as_encoded_bytes(), original.as_encoded_bytes());
    let unhidden = name.strip_prefix(b".").unwrap_or(name);
    match name.strip_prefix(original).or(unhidden.strip_prefix(original)) {
        Some([] | [b'~']) => true,
        // `token.py` is no copy of `token`.
        Some(rest @ [b'.', ending @ ..]) => {
            original.contains(&b'.')
                || ending.iter().all(u8::is_ascii_digit)
                || [".new", ".old", ".bak", ".tmp", ".swp"].iter().any(|one| rest == one.as_bytes())
        }
        Some(rest) => OF_SQLITE.contains(&rest),
        None => false,
    }
}

/// Where a path leads, whether or not anything is there.
pub(crate) struct Way {
    pub(crate) real: PathBuf,
    /// The symbolic links on the way.
    pub(crate) links: Vec<PathBuf>,
}

impl Way {
    pub(crate) fn to(path: &Path) -> Self {
        let mut way = Self { real: PathBuf::new(), links: Vec::new() };
        way.follow(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
        way
    }

    fn follow(&mut self, path: &Path) {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(self.real.pop()),
                Component::RootDir | Component::Prefix(_) => self.real.push(component),
                Component::Normal(name) => {
                    self.real.push(name);
                    if self.links.len() < MAX_LINKS
                        && let Ok(target) = self.real.read_link()
                    {
                        self.links.push(self.real.clone());
                        self.real.pop();
                        self.follow(&target);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_known_by_its_name_and_a_namesake_is_none() {
        let is_copy = |name: &str, original: &str| is_named_after(name.as_ref(), original.as_ref());
        for (name, original) in [
            ("a.db-wal", "a.db"),
            (".a.key.swp", "a.key"),
            ("a.key.Xq3f", "a.key"),
            ("token.new", "token"),
            ("token~", "token"),
            (".env.1", ".env"),
        ] {
            assert!(is_copy(name, original), "{name}");
        }
        for (name, original) in
            [("token.py", "token"), ("tokens", "token"), ("platform-x", "platform")]
        {
            assert!(!is_copy(name, original), "{name}");
        }
    }

    #[cfg(unix)]
    #[test]
    fn the_folder_of_each_link_on_the_way_is_closed() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        for folder in ["named", "real", "other"] {
            std::fs::create_dir(root.join(folder)).unwrap();
        }
        std::os::unix::fs::symlink("../real", root.join("named/link")).unwrap();
        let files = FilesRead::default();
        files.protect(&root.join("named/link/key"), Protection::Secret);
        let guarded = Guarded::of(&files);
        assert_eq!(guarded.files[&root.join("real/key")], Protection::Secret);
        assert_eq!(guarded.folders[&root.join("real")], Protection::Secret);
        assert_eq!(guarded.folders[&root.join("named")], Protection::ReadOnly);
        assert!(!guarded.folders.contains_key(&root.join("other")));
    }
}
