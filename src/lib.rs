//! A declarative connector engine for AI agents.

mod arguments;
#[cfg(feature = "cli")]
mod authoring;
mod background;
mod caller;
mod catalog;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod credential;
#[cfg(feature = "cli")]
mod demo;
mod engine;
mod error;
mod http;
mod identity;
#[doc(hidden)]
pub mod internals;
mod json;
mod manifest;
mod mcp;
mod per_user;
mod projection;
mod secret;
#[cfg(feature = "server")]
pub mod server;
mod template;
mod upstream;

pub use arguments::Format;
pub use caller::{Caller, Profile};
pub use credential::{Minted, TokenRequest, TokenSource};
pub use engine::{
    AuditHealth, AuditLog, AuditRecord, AuditSink, BreakerState, Builder, Call, Changes, Engine,
    Status, ToolInfo, UpstreamStatus,
};
pub use error::{Error, ErrorCode};
pub use identity::ProfileStore;
pub use manifest::{Diagnostic, LoadError, Severity};
pub use projection::Projected;
pub use secret::Secret;
