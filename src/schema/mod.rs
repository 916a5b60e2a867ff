//! Reads JSON Schema for the rest of the crate.

#[cfg(feature = "cli")]
mod refs;
mod types;

#[cfg(feature = "cli")]
pub(crate) use refs::{Address, OpenApiDocument, RefError, group_by_name, is_set};
pub(crate) use types::Types;
