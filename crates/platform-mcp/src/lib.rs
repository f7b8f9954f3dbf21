#![doc = include_str!("../README.md")]

// One direction: a module uses none that stands in a later paragraph, and a test holds them to that.

mod name;
mod rpc;
pub mod schema;
mod sdk_model;
mod uri;

mod tool;

mod catalogue;
mod options;

mod policy;

mod approval;

mod pipeline;

mod review;

mod protocol;

mod handle;
mod module;

pub use approval::{
    ApprovalError, Approvals, HeldCall, HeldPage, HeldStatus, Memories, Need, Preview, Remembrance,
    RemembrancePage, SuspendError, Suspending,
};
pub use catalogue::{ToolCatalogue, ToolView, UnexposedTool};
pub use handle::McpHandle;
pub use module::McpModule;
pub use name::{InvalidToolName, ToolName, ToolProducerName};
pub use options::McpOptions;
pub use pipeline::CallError;
pub use platform_schema::{
    number::{is_exact_number, read_arguments, significant_digits},
    visible::{is_invisible, look_alikes, visible, visible_json},
};
pub use policy::{Proof, conditions_in_words, duration_in_words};
pub use review::{
    DryRun, FlowPath, FlowTools, LockChange, LockError, LockUpdate, Rehearsal, Review,
    hidden_in_lock,
};
pub use rpc::IdScan;
pub use tool::{
    Account, Amount, Answer, Backend, BackendStart, Content, IntoToolResult, Items, NextRound,
    NoArguments, Progress, Question, Relay, RelayedQuestion, Structured, TestCall, Tool,
    ToolAnnotations, ToolBuilder, ToolCall, ToolDefinition, ToolError, ToolKind, ToolPlan,
    ToolProducer, ToolRegistration, ToolResult, ToolTable, Typed,
};
pub use uri::check_uri;
