//! A folder for each child, which ends with it.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use tempfile::TempDir;

/// Holds the folders of one confinement's children. It is made at the first need.
#[derive(Debug, Default)]
pub(crate) struct ScratchArea(Mutex<Option<Arc<TempDir>>>);

#[derive(Debug)]
pub(crate) struct Scratch {
    /// With the area, which must outlast it. `None` only while it is dropped.
    folders: Option<(TempDir, Arc<TempDir>)>,
    path: PathBuf,
}

impl ScratchArea {
    pub(crate) fn make_folder(&self) -> io::Result<Scratch> {
        let mut area = self.0.lock();
        // A cleaner of old temporary files may have removed it.
        let known = area.take().filter(|area| area.path().is_dir());
        let made = match known {
            Some(known) => known,
            None => Arc::new(private("platform-", &std::env::temp_dir())?),
        };
        let area = area.insert(made);
        let own = private("", area.path())?;
        Ok(Scratch { path: own.path().to_owned(), folders: Some((own, area.clone())) })
    }
}

fn private(prefix: &str, parent: &Path) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix(prefix).tempdir_in(parent)
}

impl Scratch {
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Most are empty. What a program has filled may take long to remove.
        if fs::remove_dir(&self.path).is_err()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let folders = self.folders.take();
            runtime.spawn_blocking(move || drop(folders));
        }
    }
}
