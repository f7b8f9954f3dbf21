//! Only Linux tells when a writer closes a file. Elsewhere a file is ready once it stands still.

use platform_config::FileStamps;

#[derive(Default)]
pub(super) struct Writers;

impl Writers {
    pub(super) fn has_any_of(&mut self, _: &FileStamps) -> bool {
        false
    }
}
