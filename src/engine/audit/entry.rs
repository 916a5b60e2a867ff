//! A record in the making: every call writes one, however it ends.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::{AuditHealth, AuditRecord};
use crate::caller::Caller;
use crate::catalog::Tool;
use crate::engine::{Call, Core, Engine};
use crate::error::{Error, ErrorCode};
use crate::projection::Projected;

/// Names and ids that a caller made up are cut to this many bytes.
const MAX_ECHOED: usize = 256;

/// Dropping it unfinished records a cancelled call.
pub(in crate::engine) struct Entry<'a> {
    core: &'a Core,
    caller: Option<&'a Caller>,
    call: Call<'a>,
    tool: Option<&'a Arc<Tool>>,
    began: Instant,
    written: bool,
    pub(in crate::engine) attempts: u8,
    pub(in crate::engine) bytes_in: usize,
}

impl<'a> Entry<'a> {
    pub(in crate::engine) fn begin(
        core: &'a Core,
        caller: Option<&'a Caller>,
        call: Call<'a>,
        tool: Option<&'a Arc<Tool>>,
    ) -> Self {
        Self {
            core,
            caller,
            call,
            tool,
            began: Instant::now(),
            written: false,
            attempts: 0,
            bytes_in: 0,
        }
    }

    pub(in crate::engine) fn check_room(&self) -> Result<(), Error> {
        if self.core.audit_health() == AuditHealth::Full {
            let message = "the audit log cannot be written, so calls are refused";
            return Err(Error::new(ErrorCode::UpstreamUnavailable, message));
        }
        Ok(())
    }

    pub(in crate::engine) fn finish(&mut self, outcome: &Result<Projected, Error>) {
        match outcome {
            Ok(projected) => self.write("ok", None, projected.as_str().len()),
            Err(error) => self.write(error.code().as_str(), Some(error.for_log()), 0),
        }
    }

    fn write(&mut self, status: &'static str, error: Option<&str>, bytes_out: usize) {
        self.written = true;
        let random = self.call.request_id.is_none().then(random_request_id);
        let duration = self.began.elapsed();
        let record = AuditRecord {
            time: SystemTime::now() - duration,
            request_id: cut(self.call.request_id.or(random.as_deref()).unwrap_or_default()),
            tool: self.tool.map_or_else(|| cut(self.call.tool), |tool| &tool.name),
            upstream: self.tool.map(|tool| tool.upstream.name.as_str()),
            caller: self.caller,
            status,
            duration,
            attempts: self.attempts,
            error,
            bytes_in: self.bytes_in,
            bytes_out,
        };
        if self.core.audit.is_empty() {
            let AuditRecord { request_id, tool, attempts, .. } = record;
            let agent = self.caller.and_then(Caller::agent);
            tracing::info!(target: "toolgate::audit", request_id, tool, agent, status, ?duration, attempts, error);
        }
        self.core.audit.iter().for_each(|sink| sink.record(&record));
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        if !self.written {
            let status =
                if std::thread::panicking() { ErrorCode::Internal.as_str() } else { "cancelled" };
            self.write(status, None, 0);
        }
    }
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_ECHOED)]
}

pub(crate) fn random_request_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}

impl Core {
    pub(in crate::engine) fn audit_health(&self) -> AuditHealth {
        self.audit.iter().map(|sink| sink.health()).max().unwrap_or(AuditHealth::Good)
    }
}

impl Engine {
    /// Audits a call that an interface refused before the pipeline could run.
    pub(crate) fn record_refusal(&self, caller: Option<&Caller>, call: Call<'_>, error: &Error) {
        let catalog = self.catalog();
        let mut entry = Entry::begin(&self.0, caller, call, catalog.tool(call.tool));
        entry.write(error.code().as_str(), Some(error.for_log()), 0);
    }
}
