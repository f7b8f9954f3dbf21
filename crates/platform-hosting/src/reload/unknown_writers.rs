//! Only Linux tells when a writer closes a file. Elsewhere a file is ready once it stands still.

use std::path::Path;

#[derive(Default)]
pub(super) struct Writers;

impl Writers {
    pub(super) fn has_any_of<'a>(&mut self, _: impl Iterator<Item = &'a Path>) -> bool {
        false
    }
}
