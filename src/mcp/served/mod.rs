//! The server's side of the wire format.

mod escape;
mod message;
pub(crate) mod reply;
mod result;

pub(crate) use message::{CALL_TOOL, MAX_BATCH, Message, Payload};
pub(crate) use reply::Fault;
pub(crate) use result::ToolResult;
