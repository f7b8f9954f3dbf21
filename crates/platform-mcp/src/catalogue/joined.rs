//! Lists of tools that are kept whole, since most callers get one of a few.

use std::collections::HashMap;

use bytes::Bytes;
use parking_lot::Mutex;

/// For all of them together, with their keys.
const MAX_BYTES: usize = 8 << 20;

/// Nothing is ever dropped from it, so a client that reads slowly holds no memory beyond the bound.
#[derive(Default)]
pub(crate) struct JoinedListings(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// By whether each tool is in it.
    lists: HashMap<Vec<u8>, Bytes>,
    bytes: usize,
}

impl JoinedListings {
    /// `join` must give `length` bytes. `None` if this list is not kept, and there is no room for it.
    pub(crate) fn get_or_join(
        &self,
        members: Vec<u8>,
        length: usize,
        join: impl FnOnce() -> Bytes,
    ) -> Option<Bytes> {
        let mut kept = self.0.lock();
        if let Some(list) = kept.lists.get(&members) {
            return Some(list.clone());
        }
        let bytes = kept.bytes + members.len() + length;
        if bytes > MAX_BYTES {
            return None;
        }
        kept.bytes = bytes;
        Some(kept.lists.entry(members).or_insert(join()).clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_joined_once_and_none_past_the_bound() {
        let (joined, half) = (JoinedListings::default(), MAX_BYTES / 2);
        let first = joined.get_or_join(vec![1, 0], half, || vec![7; half].into());
        assert!(first.is_some());
        assert_eq!(joined.get_or_join(vec![1, 0], half, || unreachable!()), first);
        assert_eq!(joined.get_or_join(vec![0, 1], half, || unreachable!()), None);
    }
}
