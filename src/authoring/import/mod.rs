//! Manifests to start from, drafted from another format's description of an upstream.
//!
//! An importer only drafts. Every draft is then loaded as `validate` would load it, and is saved
//! only if it has no error and takes the place of nothing.

pub(crate) mod mcp_json;
pub(crate) mod openapi;
mod plan;
mod references;
mod save;

pub(crate) use plan::{Plan, SourceError};
pub(crate) use save::Report;
