use std::time::SystemTime;

/// What a sound trail holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verified {
    /// Records that were sealed as they were written.
    pub sealed: u64,
    /// Records that were sealed later, as they were found.
    pub adopted: u64,
    /// The chains that their seals are in.
    pub chains: u64,
    /// The latest time that any prune went up to. Records from before it may be gone.
    pub pruned_before: Option<SystemTime>,
}
