//! What an HTTP tool is made of.

use std::sync::Arc;

use super::api::Api;
use crate::request::Blueprint;

pub(super) struct Http {
    pub(super) api: Arc<Api>,
    pub(super) blueprint: Blueprint,
    pub(super) shown_headers: Vec<String>,
    /// Neither its method nor its author says that it only reads.
    pub(super) writes: bool,
}
