#![doc = include_str!("../README.md")]

mod approval;
mod catalogue;
mod checks;
mod handle;
mod lock;
mod module;
mod name;
mod options;
mod pipeline;
mod producer;
mod review;
mod rules;
pub mod schema;
mod sdk;
mod sdk_model;
mod server;
mod tool;
mod transport;
mod unexposed;
mod uri;
mod wire;

pub use approval::{ApprovalError, Approvals, HeldCall, HeldPage, HeldStatus};
pub use catalogue::ToolCatalogue;
pub use handle::{CallError, McpHandle};
pub use lock::{LockChange, LockError, LockUpdate, hidden_in_lock};
pub use module::McpModule;
pub use name::{InvalidToolName, ToolName, ToolProducerName};
pub use options::McpOptions;
pub use platform_schema::number::{is_exact_number, read_arguments, significant_digits};
pub use platform_schema::visible::{is_invisible, look_alikes, visible_json};
pub use producer::{ToolProducer, ToolRegistration, ToolTable};
pub use review::{DryRun, Review};
pub use rules::{Proof, conditions_in_words};
pub use tool::{
    Amount, Answer, Backend, BackendStart, Content, IntoToolResult, Items, NoArguments, Progress,
    Question, Structured, TestCall, Tool, ToolAnnotations, ToolBuilder, ToolCall, ToolDefinition,
    ToolError, ToolKind, ToolPlan, ToolResult,
};
pub use unexposed::UnexposedTool;
pub use wire::IdScan;
