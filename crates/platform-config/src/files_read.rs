//! Which files a configuration was built from, and whether one has changed since.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use parking_lot::Mutex;

use crate::diagnostics::{Diagnostic, Source};

/// The files that were read for one configuration, each as it was just before. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct FilesRead {
    stamps: Arc<Mutex<FileStamps>>,
    /// Of those that must be whole.
    texts: Arc<Mutex<Texts>>,
    /// The same, of the configuration that is in force.
    earlier_texts: Arc<Texts>,
    /// By absolute path.
    protected: Arc<Mutex<BTreeMap<PathBuf, Protection>>>,
    /// Where those led through a symbolic link when they were named. What was read stays there if the link is swapped.
    behind_links: Arc<Mutex<BTreeMap<PathBuf, Protection>>>,
}

/// What a program that the gate starts may do with one of the gate's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    /// It may read it.
    ReadOnly,
    /// Nothing.
    Secret,
}

type Texts = BTreeMap<PathBuf, Source>;

/// How some files stand at one moment. It says nothing of their content.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileStamps(BTreeMap<PathBuf, Option<Stamp>>);

/// Of what a path leads to, so that a symbolic link which is swapped counts as a change.
#[derive(Clone, Debug, PartialEq)]
struct Stamp {
    bytes: u64,
    modified: Option<SystemTime>,
    /// Its inode, and when that last changed. Some copies keep the time of the original.
    #[cfg(unix)]
    inode: (u64, i64, i64),
}

impl FilesRead {
    /// One for the configuration that is to follow this one's. What is protected stays so, since
    /// the modules that last as long as the process do not name their files again.
    #[must_use]
    #[doc(hidden)]
    pub fn for_reload(&self) -> Self {
        let mut behind_links = self.behind_links.lock().clone();
        behind_links.retain(|real, _| real.try_exists().unwrap_or(true));
        Self {
            earlier_texts: Arc::new(self.texts.lock().clone()),
            protected: Arc::new(Mutex::new(self.protected.lock().clone())),
            behind_links: Arc::new(Mutex::new(behind_links)),
            ..Self::default()
        }
    }

    /// Refuses a text that looks as if its writer had stopped, by what the file held before the
    /// reload. What is left may be valid, and lack a rule.
    #[doc(hidden)]
    pub fn check_whole(&self, path: &Path, source: &Source) -> Result<(), Diagnostic> {
        self.texts.lock().insert(path.to_owned(), source.clone());
        match self.earlier_texts.get(path) {
            Some(before) if is_cut_short(source.text(), before.text()) => {
                let cut = "is empty, or breaks off inside a line that it had before";
                Err(Diagnostic::new(format!("{} {cut}", path.display()))
                    .help("write all of it; if this is all, end it with a line break"))
            }
            _ => Ok(()),
        }
    }

    /// Says that this file is about to be read. It need not exist. No program may change it.
    pub fn note(&self, path: &Path) {
        let stamp = Stamp::of(path);
        self.stamps.lock().0.entry(path.to_owned()).or_insert(stamp);
        self.protect(path, Protection::ReadOnly);
    }

    /// Keeps the programs that the gate starts from a file, which need not exist. A change of it
    /// causes no reload unless it is also [noted](Self::note).
    pub fn protect(&self, path: &Path, protection: Protection) {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        if let Some(real) = path.canonicalize().ok().filter(|real| *real != path) {
            raise(&mut self.behind_links.lock(), real, protection);
        }
        raise(&mut self.protected.lock(), path, protection);
    }

    /// Those that are protected so far, by absolute path.
    pub fn protected(&self) -> BTreeMap<PathBuf, Protection> {
        let mut all = self.protected.lock().clone();
        for (real, protection) in self.behind_links.lock().iter() {
            raise(&mut all, real.clone(), *protection);
        }
        all
    }

    /// How they stood when they were read.
    #[doc(hidden)]
    pub fn stamps(&self) -> FileStamps {
        self.stamps.lock().clone()
    }
}

impl FileStamps {
    /// How the same files stand now.
    #[must_use]
    #[doc(hidden)]
    pub fn taken_again(&self) -> Self {
        Self(self.paths().map(|path| (path.to_owned(), Stamp::of(path))).collect())
    }

    /// Those of its files that stand otherwise in `other`, or are not among them.
    #[doc(hidden)]
    pub fn changed_from(&self, other: &Self) -> impl Iterator<Item = &Path> {
        let changed = self.0.iter().filter(|(path, stamp)| other.0.get(*path) != Some(stamp));
        changed.map(|(path, _)| path.as_path())
    }

    /// The files.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }
}

impl Stamp {
    /// Only a plain file has one. The times of a pipe or a device change with every use.
    fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        let file = path.metadata().ok().filter(|file| file.is_file())?;
        Some(Self {
            bytes: file.len(),
            modified: file.modified().ok(),
            #[cfg(unix)]
            inode: (file.ino(), file.ctime(), file.ctime_nsec()),
        })
    }
}

fn raise(all: &mut BTreeMap<PathBuf, Protection>, path: PathBuf, protection: Protection) {
    let known = all.entry(path).or_insert(protection);
    *known = protection.max(*known);
}

fn is_cut_short(now: &str, before: &str) -> bool {
    if now.trim().is_empty() {
        return !before.trim().is_empty();
    }
    // Many editors save no final line break, so that alone says nothing.
    let last = now.rsplit('\n').next().unwrap_or_default();
    if last.trim().is_empty() {
        return false;
    }
    if let Some(lost) = before.strip_prefix(now) {
        return !lost.is_empty() && !lost.starts_with(['\r', '\n']);
    }
    before.lines().any(|line| line.starts_with(last)) && before.lines().all(|line| line != last)
}

#[cfg(test)]
mod tests {
    use super::is_cut_short;

    #[test]
    fn a_text_is_cut_short_if_it_is_blank_or_ends_in_the_start_of_an_earlier_line() {
        let before = "a = 1\nmost = 500\nb = 2\nb = 22\n";
        for cut in
            ["", " \n", "a = 1\nmost = 50", "a = 7\nmost = 50", "a = 1\nmost = 500\nb = 2\nb = 2"]
        {
            assert!(is_cut_short(cut, before), "{cut:?}");
        }
        for whole in [
            before,
            before.trim_end(),
            "a = 1\nmost = 50\n",
            "a = 7\nb = 2",
            "most = 6",
            "a = 7\n  ",
        ] {
            assert!(!is_cut_short(whole, before), "{whole:?}");
            assert!(!is_cut_short(whole, whole), "{whole:?}");
        }
        assert!(!is_cut_short("", "\n"));
    }
}
