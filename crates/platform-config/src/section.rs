use std::{
    ops::Deref,
    path::{Path, PathBuf},
};

use crate::diagnostics::Location;

/// One decoded section of the configuration. It dereferences to its options.
#[derive(Clone, Debug)]
pub struct Section<T> {
    pub(super) options: T,
    pub(super) location: Location,
    pub(super) dir: PathBuf,
    pub(super) is_whole: bool,
    pub(super) is_written: bool,
}

impl<T> Section<T> {
    /// False if a faulty key was left out of it. That is already reported, and what seems to be
    /// missing from the section may only be misspelt.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// False if the configuration has no such section, not even an empty one.
    pub fn is_written(&self) -> bool {
        self.is_written
    }

    /// Where the section is written.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The options alone, to keep.
    pub fn into_inner(self) -> T {
        self.options
    }

    /// Resolves a path that is written in the section.
    pub fn path(&self, written: impl AsRef<Path>) -> PathBuf {
        self.dir.join(written)
    }
}

impl<T> Deref for Section<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.options
    }
}
