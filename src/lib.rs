//! A declarative connector engine for AI agents.

mod arguments;
mod caller;
mod catalog;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod error;
mod http;
mod identity;
#[doc(hidden)]
pub mod internals;
mod json;
mod manifest;
mod mcp;
mod projection;
mod secret;
mod template;

pub use caller::{Caller, Profile};
pub use error::{Error, ErrorCode};
pub use identity::ProfileStore;
pub use manifest::{Diagnostic, LoadError, Severity};
pub use projection::Projected;
pub use secret::Secret;
