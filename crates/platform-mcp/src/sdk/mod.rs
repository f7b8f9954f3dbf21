//! The adapter to the MCP SDK. No other module names an SDK type, and none leaves this one.

mod errors;
mod handler;
mod http;
mod intake;
mod stdio;

use rmcp::model::{Implementation, ServerCapabilities, ServerConfig};

pub(crate) use self::{http::HttpEndpoint, stdio::serve_stdio};
use crate::pipeline::Pipeline;
use intake::Intake;

/// What both transports serve.
pub(crate) struct Server {
    pub(crate) pipeline: Pipeline,
    intake: Intake,
    info: ServerConfig,
}

impl Server {
    pub(crate) fn new(
        pipeline: Pipeline,
        (name, version): &(String, String),
        instructions: Option<String>,
    ) -> Self {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        info.server_info = Implementation::new(name, version);
        info.instructions = instructions;
        Self { intake: Intake::new(pipeline.limits), pipeline, info }
    }
}
