//! Which files somebody has written to, and has not closed yet. The half that is there may be valid.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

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
}

impl Default for Writers {
    fn default() -> Self {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).inspect_err(|error| {
            tracing::warn!(%error, "cannot use inotify, so a file that is written slowly may be read too early");
        });
        Self { inotify: inotify.ok(), folders: HashMap::new(), open: HashMap::new() }
    }
}

impl Writers {
    /// It knows of writes to the files that it was asked about before.
    pub(super) fn has_any_of<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) -> bool {
        let Some(inotify) = &self.inotify else { return false };
        let files = HashSet::<PathBuf>::from_iter(paths.filter_map(resolved));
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
        self.folders = folders;
        !self.open.is_empty()
    }
}

/// With no symbolic link in it. The file itself may be missing.
fn resolved(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    path.canonicalize()
        .ok()
        .or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
}
