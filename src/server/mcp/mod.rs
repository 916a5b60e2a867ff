//! toolgate as an MCP server: one dispatcher, reached over Streamable HTTP or stdio.

mod dispatch;
mod endpoint;
#[cfg(feature = "cli")]
pub(super) mod stdio;
mod subscription;
mod validate;

pub(super) use endpoint::routes;
