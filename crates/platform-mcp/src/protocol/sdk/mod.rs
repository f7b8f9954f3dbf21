//! The adapter to the MCP SDK. No other module names an SDK type, and none leaves this one.

mod caller;
mod calls;
mod contents;
mod errors;
mod handler;
mod http;
mod listener;
mod questions;
mod session;
mod stdio;

pub(crate) use self::http::{Handled, SdkHttp};
pub(crate) use caller::Handler;
pub(crate) use questions::as_json as questions_as_json;
pub(crate) use stdio::serve_stdio;

/// One of the SDK's types, from what is known to be valid as that.
fn convert<T: serde::de::DeserializeOwned>(value: &impl serde::Serialize) -> T {
    let text = serde_json::to_vec(value).expect("it is plain JSON");
    serde_json::from_slice(&text).expect("it is valid in the protocol")
}
