//! Writes one audit record for each call, whether it succeeded, failed, was refused or was
//! cancelled. A write gets a second record, which is stored before the write is sent.

mod entry;
mod log;
mod record;
mod target;

#[cfg(feature = "server")]
pub(crate) use self::entry::random_request_id;
pub(super) use self::entry::{PendingRecord, health};
pub use self::log::AuditLog;
pub use self::record::{AuditHealth, AuditRecord, AuditSink, AuditStatus};
