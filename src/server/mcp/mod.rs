//! toolgate as an MCP server: one dispatcher, reached over Streamable HTTP or stdio.

mod cancel;
mod dispatch;
mod endpoint;
mod headers;
mod listen;
mod screen;
#[cfg(feature = "cli")]
pub(super) mod stdio;

pub(super) use cancel::Cancellations;
pub(super) use endpoint::routes;
pub(super) use listen::Listeners;
