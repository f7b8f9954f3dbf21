//! Which files a configuration was built from, and whether one has changed since.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use parking_lot::Mutex;

/// The files that were read for one configuration, each as it was just before. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct FilesRead(Arc<Mutex<FileStamps>>);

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
    /// Says that this file is about to be read. It need not exist.
    pub fn note(&self, path: &Path) {
        let stamp = Stamp::of(path);
        self.0.lock().0.entry(path.to_owned()).or_insert(stamp);
    }

    /// How they stood when they were read.
    pub fn stamps(&self) -> FileStamps {
        self.0.lock().clone()
    }
}

impl FileStamps {
    /// How the same files stand now.
    #[must_use]
    pub fn taken_again(&self) -> Self {
        Self(self.paths().map(|path| (path.to_owned(), Stamp::of(path))).collect())
    }

    /// The first file that stands otherwise in `later`.
    pub fn first_changed(&self, later: &Self) -> Option<&Path> {
        let changed = self.0.iter().find(|(path, stamp)| later.0.get(*path) != Some(stamp));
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
