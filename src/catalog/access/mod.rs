//! Works out, without a response, which fields and rows a caller can see. `toolgate access` prints
//! this model, and `toolgate diff` compares two of them.

mod entry;
mod permission;
mod rows;
#[cfg(feature = "cli")]
mod scrub;
mod visible;

pub(crate) use entry::{Entry, Guards};
pub(crate) use permission::{Holds, Permission, permissions};
pub(crate) use rows::{condition_text, value_text};
pub(crate) use visible::VisibleFields;
#[cfg(feature = "cli")]
pub(crate) use {permission::granting, scrub::scrub_rules};
