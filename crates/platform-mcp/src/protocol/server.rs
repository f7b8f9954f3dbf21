//! What both transports serve.

use std::sync::Arc;

use super::wire::Intake;
use crate::pipeline::Pipeline;

pub(crate) struct Server {
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) intake: Intake,
    pub(crate) introduction: Introduction,
    pub(crate) instructions: Option<String>,
}

/// What clients are told the server is called.
#[derive(Clone)]
pub(crate) struct Introduction {
    pub(crate) name: String,
    pub(crate) version: String,
}
