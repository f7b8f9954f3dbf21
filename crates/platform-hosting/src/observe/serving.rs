use std::sync::Arc;

use crate::{AuditTrail, hold::Holds};

/// What an observer may keep of the generation that serves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Serving {
    /// The digest of its tools and rules, as records have it.
    pub policy: Option<Arc<str>>,
    /// Where records go.
    pub trail: AuditTrail,
    /// The store of held calls, if it holds any.
    pub holds: Option<Holds>,
}
