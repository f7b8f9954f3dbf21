#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RepeatedKeys {
    Refuse,
    /// For an API's own description, where a flaw far from the operations in use is no fault.
    LastWins,
}
