//! Collects a call's audit record while it runs, and writes it however the call ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Instant, SystemTime};

use super::details::PendingDetails;
use super::{AuditHealth, AuditRecord, AuditSink, AuditStatus};
use crate::caller::Caller;
use crate::catalog::{Catalog, Tool};
use crate::correlation::{cut, random_request_id};
use crate::engine::Call;
#[cfg(feature = "server")]
use crate::engine::Engine;
use crate::error::{Error, ErrorCode};
use crate::json::Json;
use crate::projection::Projected;

/// The record of a running call. If it is dropped unfinished, it records a cancelled call.
pub(in crate::engine) struct PendingRecord<'a> {
    sinks: &'a [Arc<dyn AuditSink>],
    caller: Option<&'a Caller>,
    call: &'a Call<'a>,
    revision: &'a str,
    /// It is boxed, so that the calls of other tools do not carry its size.
    details: Option<Box<PendingDetails<'a>>>,
    pub(in crate::engine) began: Instant,
    written: bool,
    /// The generated request id. It is kept so that both records of a write have the same one.
    random_id: Option<String>,
    /// The tool that the call names, whether or not the caller may use it.
    pub(in crate::engine) tool: Option<&'a Tool>,
    /// The trace id of the call's own span, which a call without a `traceparent` has too.
    pub(in crate::engine) own_trace_id: Option<String>,
    /// Whether the request has been sent to the upstream.
    pub(in crate::engine) sent: &'a AtomicBool,
    pub(in crate::engine) attempts: u8,
    pub(in crate::engine) cached: bool,
    pub(in crate::engine) bytes_in: usize,
    pub(in crate::engine) hidden_rows: usize,
}

impl<'a> PendingRecord<'a> {
    pub(in crate::engine) fn begin(
        sinks: &'a [Arc<dyn AuditSink>],
        catalog: &'a Catalog,
        caller: Option<&'a Caller>,
        call: &'a Call<'a>,
        sent: &'a AtomicBool,
    ) -> Self {
        let tool = catalog.tool(call.tool).map(AsRef::as_ref);
        let rules = tool.and_then(|tool| tool.audit.as_ref());
        Self {
            sinks,
            caller,
            call,
            revision: &catalog.revision,
            tool,
            details: rules.map(|rules| Box::new(PendingDetails::new(rules))),
            own_trace_id: None,
            began: Instant::now(),
            written: false,
            random_id: None,
            sent,
            attempts: 0,
            cached: false,
            bytes_in: 0,
            hidden_rows: 0,
        }
    }

    pub(in crate::engine) fn check_health(&self) -> Result<(), Error> {
        match health(self.sinks) {
            AuditHealth::Full => Err(unrecorded("calls")),
            AuditHealth::Failing if self.is_write() => Err(unrecorded("writes")),
            _ => Ok(()),
        }
    }

    /// The id that the call's records will have, which its steps share.
    pub(in crate::engine) fn request_id(&mut self) -> &str {
        self.call.request_id.unwrap_or_else(|| self.random_id.get_or_insert_with(random_request_id))
    }

    pub(in crate::engine) fn validated(&mut self, arguments: &Json) {
        self.details.iter_mut().for_each(|details| details.add_arguments(arguments));
    }

    /// Stores a `started` record in every sink, so that a write is on record even if the process is
    /// killed before the upstream responds.
    pub(in crate::engine) async fn record_start(&mut self) -> Result<(), Error> {
        let sinks = self.sinks;
        let record = self.record(AuditStatus::Started, None, 0);
        let storing: Vec<_> = sinks.iter().map(|sink| sink.record_start(&record)).collect();
        for stored in storing {
            if !stored.await {
                return Err(unrecorded("writes"));
            }
        }
        Ok(())
    }

    pub(in crate::engine) fn finish(&mut self, outcome: &Result<Projected, Error>) {
        match outcome {
            Ok(projected) => {
                self.details.iter_mut().for_each(|details| details.add_subjects(projected));
                self.write(AuditStatus::Ok, None, projected.as_str().len());
            }
            Err(error) => self.write(AuditStatus::Failed(error.code()), Some(error.for_log()), 0),
        }
    }

    fn write(&mut self, status: AuditStatus, error: Option<&str>, bytes_out: usize) {
        self.written = true;
        let sinks = self.sinks;
        let record = self.record(status, error, bytes_out);
        sinks.iter().for_each(|sink| sink.record(&record));
    }

    fn is_write(&self) -> bool {
        self.tool.is_some_and(|tool| !tool.read_only)
    }

    /// Makes a record, and logs it if there is no sink to keep it.
    fn record<'r>(
        &'r mut self,
        status: AuditStatus,
        error: Option<&'r str>,
        bytes_out: usize,
    ) -> AuditRecord<'r> {
        let request_id = match self.call.request_id {
            Some(given) => cut(given),
            None => self.random_id.get_or_insert_with(random_request_id),
        };
        let duration = self.began.elapsed();
        let record = AuditRecord {
            time: SystemTime::now() - duration,
            request_id,
            tool: self.tool.map_or_else(|| cut(self.call.tool), |tool| &tool.name),
            upstream: self.tool.and_then(Tool::upstream_name),
            is_declared: self.tool.is_some(),
            revision: self.revision,
            trace_id: self.own_trace_id.as_deref().or(self.call.trace.trace_id()),
            caller: self.caller,
            status,
            duration,
            attempts: self.attempts,
            cached: self.cached,
            error,
            bytes_in: self.bytes_in,
            bytes_out,
            hidden_rows: self.hidden_rows,
            details: self.details.as_deref().map(PendingDetails::as_details),
        };
        if !self.sinks.iter().any(|sink| sink.keeps_records()) {
            log(&record);
        }
        record
    }
}

impl Drop for PendingRecord<'_> {
    fn drop(&mut self) {
        if self.written {
            return;
        }
        if self.is_write() && self.sent.load(Ordering::Relaxed) {
            let why = "the call was abandoned after the write was sent";
            self.write(AuditStatus::Failed(ErrorCode::OutcomeUnknown), Some(why), 0);
        } else if std::thread::panicking() {
            self.write(AuditStatus::Failed(ErrorCode::Internal), None, 0);
        } else {
            self.write(AuditStatus::Cancelled, None, 0);
        }
    }
}

fn log(record: &AuditRecord<'_>) {
    let &AuditRecord { request_id, tool, upstream, duration, attempts, error, details, .. } =
        record;
    let named = record.caller.filter(|_| details.is_some());
    tracing::info!(
        target: "toolgate::audit",
        request_id,
        tool,
        upstream,
        agent = record.caller.and_then(Caller::agent),
        status = record.status.as_str(),
        ?duration,
        attempts,
        cached = record.cached.then_some(true),
        error,
        revision = record.revision,
        trace_id = record.trace_id,
        tenant = named.map(Caller::tenant),
        user = named.map(Caller::user),
        arguments = details.and_then(|it| it.arguments),
        subjects = details.map(|it| it.subjects),
        omitted_arguments = details.map(|it| it.omitted_arguments),
        omitted_subjects = details.map(|it| it.omitted_subjects),
    );
}

fn unrecorded(what: &str) -> Error {
    let message = format!("the audit log cannot be written, so {what} are refused");
    Error::new(ErrorCode::UpstreamUnavailable, message)
}

/// The health of the worst sink.
pub(in crate::engine) fn health(sinks: &[Arc<dyn AuditSink>]) -> AuditHealth {
    sinks.iter().map(|sink| sink.health()).max().unwrap_or(AuditHealth::Good)
}

#[cfg(feature = "server")]
impl Engine {
    /// Audits a call that an interface refused before the pipeline could run.
    pub(crate) fn record_refusal(&self, caller: Option<&Caller>, call: Call<'_>, error: &Error) {
        let (catalog, sent) = (self.catalog(), AtomicBool::new(false));
        PendingRecord::begin(&self.0.audit, &catalog, caller, &call, &sent).write(
            AuditStatus::Failed(error.code()),
            Some(error.for_log()),
            0,
        );
    }
}
