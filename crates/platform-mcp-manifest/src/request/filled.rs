use serde_json::Value;

use super::Slot;

#[derive(Clone, Copy)]
pub(super) struct Filled<'a> {
    pub(super) slot: &'a Slot,
    pub(super) value: &'a Value,
}
