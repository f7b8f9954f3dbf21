//! Which files somebody has written to, and has not closed yet. The half that is there may be valid.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use platform_config::FileStamps;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

/// A file that is kept open, and not written to for this long, counts as it is.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(super) struct Writers {
    /// `None` if this user has no more of them. Files are then only judged by standing still.
    inotify: Option<OwnedFd>,
    /// By the number that inotify has for each.
    folders: HashMap<i32, PathBuf>,
    /// With the time of the last write.
    open: HashMap<PathBuf, Instant>,
    /// The files of the last look, as the configuration names them.
    known: HashSet<PathBuf>,
}

impl Default for Writers {
    fn default() -> Self {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).inspect_err(|error| {
            tracing::warn!(%error, "cannot use inotify, so a file that is written slowly may be read too early");
        });
        Self {
            inotify: inotify.ok(),
            folders: HashMap::new(),
            open: HashMap::new(),
            known: HashSet::new(),
        }
    }
}

impl Writers {
    /// Whether one of the files that were `read` may be half written.
    pub(super) fn has_any_of(&mut self, read: &FileStamps) -> bool {
        let Some(inotify) = &self.inotify else { return false };
        let files = HashSet::<PathBuf>::from_iter(read.paths().filter_map(resolved));
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(inotify, &mut buffer);
        while let Ok(event) = events.next() {
            let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
            let Some((folder, name)) = self.folders.get(&event.wd()).zip(name) else { continue };
            let file = folder.join(name);
            if event.events().contains(ReadFlags::MODIFY) {
                self.open.insert(file, Instant::now());
            } else {
                self.open.remove(&file);
            }
        }
        self.open.retain(|file, written| files.contains(file) && written.elapsed() < LONGEST_PAUSE);
        // The folders, since an editor may remove a file and make it anew.
        let wanted = WatchFlags::MODIFY
            | WatchFlags::CLOSE_WRITE
            | WatchFlags::MOVED_TO
            | WatchFlags::MOVED_FROM
            | WatchFlags::DELETE;
        let mut folders = HashMap::new();
        for folder in HashSet::<&Path>::from_iter(files.iter().filter_map(|file| file.parent())) {
            if let Ok(number) = inotify::add_watch(inotify, folder, wanted) {
                folders.insert(number, folder.to_owned());
            }
        }
        for number in self.folders.keys().filter(|number| !folders.contains_key(number)) {
            let _ = inotify::remove_watch(inotify, *number);
        }
        self.note_unseen_writes(read);
        self.folders = folders;
        !self.open.is_empty()
    }

    /// A file that changed after it was read, and before its folder was watched, may still be open.
    fn note_unseen_writes(&mut self, read: &FileStamps) {
        if read.paths().all(|path| self.known.contains(path)) {
            return;
        }
        let now = read.taken_again();
        let new = read.changed_from(&now).filter(|path| !self.known.contains(*path));
        for file in new.filter_map(resolved) {
            if !self.folders.values().any(|folder| file.parent() == Some(folder)) {
                self.open.insert(file, Instant::now());
            }
        }
        self.known = read.paths().map(Path::to_owned).collect();
    }
}

/// With no symbolic link in it. The file itself may be missing.
fn resolved(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    path.canonicalize()
        .ok()
        .or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
}

#[cfg(test)]
mod tests {
    use std::{fs, io::Write};

    use platform_config::FilesRead;

    use super::*;

    #[test]
    fn a_write_that_began_before_the_first_look_counts_until_the_file_is_closed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("platform.toml");
        fs::write(&path, "whole").unwrap();
        let read = FilesRead::default();
        read.note(&path);
        assert!(!Writers::default().has_any_of(&read.stamps()));

        let mut file = fs::File::create(&path).unwrap();
        file.write_all(b"half").unwrap();
        let mut writers = Writers::default();
        assert!(writers.has_any_of(&read.stamps()));
        assert!(writers.has_any_of(&read.stamps()));
        drop(file);
        assert!(!writers.has_any_of(&read.stamps()));
    }
}
