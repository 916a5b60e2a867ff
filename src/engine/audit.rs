//! One record for each call, whether it was refused, failed, succeeded or was dropped halfway.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::{Call, Core, Engine};
use crate::caller::Caller;
use crate::catalog::Tool;
use crate::error::{Error, ErrorCode};
use crate::projection::Projected;

/// Names and ids that a caller made up are cut to this many bytes.
const MAX_ECHOED: usize = 256;

/// Receives audit records. It is called on the call's own task, so it must not block.
pub trait AuditSink: Send + Sync + 'static {
    /// Takes one call's record.
    fn record(&self, record: &AuditRecord<'_>);

    /// Whether records are getting through. Asked before every call.
    fn health(&self) -> AuditHealth {
        AuditHealth::Good
    }

    /// Writes out what is buffered, at shutdown. It may block.
    fn flush(&self) {}
}

impl<S: AuditSink> AuditSink for Arc<S> {
    fn record(&self, record: &AuditRecord<'_>) {
        S::record(self, record);
    }

    fn health(&self) -> AuditHealth {
        S::health(self)
    }

    fn flush(&self) {
        S::flush(self);
    }
}

/// How an audit sink is doing.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum AuditHealth {
    /// Records are being written.
    Good,
    /// They are being held back. The engine reports that it is not ready.
    Failing,
    /// No more can be held. The engine refuses calls rather than run them unrecorded.
    Full,
}

/// What is known of one call. It holds no argument and no result.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct AuditRecord<'a> {
    /// When the call began.
    pub time: SystemTime,
    /// The call's own, or a random one.
    pub request_id: &'a str,
    /// The manifest's name for the tool, or else the name that was asked for.
    pub tool: &'a str,
    /// The tool's upstream; `None` where no such tool is offered.
    pub upstream: Option<&'a str>,
    /// Who called; `None` where they could not be verified.
    pub caller: Option<&'a Caller>,
    /// `ok`, an error code, or `cancelled` where the caller went away first.
    pub status: &'static str,
    /// From start to finish.
    pub duration: Duration,
    /// 0 for a call that was refused, 2 for one that was retried.
    pub attempts: u8,
    /// What went wrong, for an operator. It holds none of the upstream's text.
    pub error: Option<&'a str>,
    /// The size of the upstream's answer.
    pub bytes_in: usize,
    /// The size of its projection.
    pub bytes_out: usize,
}

/// A record in the making. Dropping it unfinished records a cancelled call.
pub(super) struct Entry<'a> {
    core: &'a Core,
    caller: Option<&'a Caller>,
    call: Call<'a>,
    tool: Option<&'a Arc<Tool>>,
    began: Instant,
    written: bool,
    pub(super) attempts: u8,
    pub(super) bytes_in: usize,
}

impl<'a> Entry<'a> {
    pub(super) fn begin(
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

    pub(super) fn check_room(&self) -> Result<(), Error> {
        if self.core.audit_health() == AuditHealth::Full {
            let message = "the audit log cannot be written, so calls are refused";
            return Err(Error::new(ErrorCode::UpstreamUnavailable, message));
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, outcome: &Result<Projected, Error>) {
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
    pub(super) fn audit_health(&self) -> AuditHealth {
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
