/// What startup found out about a `never` rule. It is enforced on every call in any case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Proof {
    /// No grant admits a call that it forbids.
    Proved,
    /// That could not be decided.
    Unproved,
    /// It overrides grants, so there is nothing to prove.
    NotNeeded,
}
