//! Bytes read from somewhere that may have had more.

pub(crate) struct Captured {
    /// They go on past `limit` by the mask's reach, which only masking may look at.
    bytes: Vec<u8>,
    limit: usize,
    capacity: usize,
    /// It is what is left of something longer.
    was_cut: bool,
}

impl Captured {
    pub(super) fn new(limit: usize, reach: usize) -> Self {
        let capacity = limit.saturating_add(reach).saturating_add(1);
        Self { bytes: Vec::new(), limit, capacity, was_cut: false }
    }

    /// Text that is usable to its end.
    pub(super) fn of(text: String, was_cut: bool) -> Self {
        Self { limit: text.len(), capacity: text.len(), bytes: text.into_bytes(), was_cut }
    }

    pub(crate) fn push(&mut self, more: &[u8]) {
        let room = self.capacity - self.bytes.len();
        self.bytes.extend(&more[..more.len().min(room)]);
    }

    /// This, followed by as much of `other` as there is room for.
    pub(crate) fn followed_by(mut self, other: &Self) -> Self {
        self.push(&other.bytes);
        self
    }

    /// Whether there is no use in reading on.
    pub(crate) fn is_full(&self) -> bool {
        self.bytes.len() == self.capacity
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// Whether there was more than the reply can use.
    pub(super) fn is_cut(&self) -> bool {
        self.was_cut || self.bytes.len() > self.limit
    }

    /// What the reply can use, unmasked.
    pub(crate) fn usable(&self) -> &[u8] {
        &self.bytes[..self.bytes.len().min(self.limit)]
    }

    /// All of it, for the mask.
    pub(super) fn with_reach(&self) -> &[u8] {
        &self.bytes
    }
}
