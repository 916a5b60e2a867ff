//! The state that a call carries through the [pipeline](super::pipeline), and the pipeline's stages.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::audit::PendingRecord;
use super::authorize::Rights;
use super::snapshot::Snapshot;
use super::trace::Tracer;
use super::upstream_state::UpstreamState;
use super::{Call, Core, Stage, mapping};
use crate::caller::{Caller, UserId};
use crate::catalog::{Backend, Target, Tool};
use crate::credential::RevocationFlags;
use crate::error::Error;
use crate::http::QUEUED_SIZES;
use crate::json::Json;
use crate::projection::{Cursor, PageRequest, Projected, ResultError, Viewer};
use crate::template::{Part, StepOutput};
use crate::upstream::{
    AttemptError, Effect, Lease, MockUpstream, Request, SendOptions, UpstreamResponse, UserAccess,
};

/// Larger arguments are checked on a blocking thread, so that they do not hold up small calls.
const INLINE_ARGUMENT_BYTES: usize = 64 * 1024;

impl Core {
    /// Returns the valid arguments, and the withheld fields that they name.
    pub(super) async fn validate(
        &self,
        caller: &Caller,
        tool: &Arc<Tool>,
        call: &Call<'_>,
    ) -> Result<(Json, BTreeSet<String>), Error> {
        call.check_ids()?;
        let check = |Tool { parameters, withheld, .. }: &Tool, text: &[u8]| {
            let arguments = parameters.check(text)?;
            let named = withheld.named_in(parameters, &arguments);
            Ok((arguments, named))
        };
        if call.arguments.len() <= INLINE_ARGUMENT_BYTES {
            return check(tool, call.arguments);
        }
        let (tool, arguments) = (tool.clone(), call.arguments.to_vec());
        Box::pin(self.run_blocking(caller.id(), move || check(&tool, &arguments))).await?
    }

    /// Waits until the user's clients have read enough of their earlier results.
    #[cfg_attr(not(feature = "server"), expect(unused_variables))]
    pub(super) async fn wait_for_room(
        &self,
        user: &UserId,
        result: &Projected,
    ) -> Result<(), Error> {
        #[cfg(feature = "server")]
        self.backpressure.wait_for_room(user, result.as_str().len()).await?;
        Ok(())
    }
}

/// What a call shares with its steps. They do not count as new calls, so a shutdown that waits for
/// the call lets them run, and a logout reaches them all.
#[derive(Clone, Copy)]
pub(super) struct OuterCall<'a> {
    pub(super) core: &'a Core,
    pub(super) snapshot: &'a Snapshot,
    pub(super) caller: &'a Caller,
    /// An error if the engine was shutting down when the call came.
    pub(super) flags: Result<&'a RevocationFlags, &'a Error>,
    /// The call is a write. Its steps guard it, so they must not be answered from the cache.
    pub(super) is_write: bool,
}

/// A call, or a step, that is authorized and has valid arguments.
#[derive(Clone, Copy)]
pub(super) struct ValidCall<'a, 'm> {
    pub(super) outer: OuterCall<'a>,
    pub(super) call: &'a Call<'a>,
    pub(super) tool: &'a Arc<Tool>,
    pub(super) rights: &'a Rights<'a>,
    pub(super) flags: &'a RevocationFlags,
    pub(super) is_step: bool,
    pub(super) mock: Option<&'a MockUpstream<'m>>,
}

/// The state of a call whose `target` is to be sent.
pub(super) struct CallContext<'a, 'b, 'm> {
    pub(super) core: &'a Core,
    pub(super) snapshot: &'a Snapshot,
    pub(super) backend: &'a Backend,
    pub(super) upstream: &'a UpstreamState,
    pub(super) tool: &'a Arc<Tool>,
    pub(super) caller: &'a Caller,
    pub(super) rights: &'a Rights<'a>,
    pub(super) flags: &'a RevocationFlags,
    pub(super) is_step: bool,
    /// What the tool's own steps found.
    pub(super) outputs: &'a [(StepOutput, Json)],
    pub(super) mock: Option<&'a MockUpstream<'m>>,
    pub(super) audit: &'a mut PendingRecord<'b>,
    pub(super) trace: &'a mut Tracer<'b>,
    /// Where the list may go on, if the last response was an empty page.
    pub(super) look_ahead: Option<Box<Cursor>>,
}

impl<'a> CallContext<'a, '_, '_> {
    /// Looks up the caller's profile, decides what they may see, and builds the request from the
    /// tool's `target`. A caller who lacks a value that a row rule needs is refused here.
    pub(super) async fn map(
        &mut self,
        mut arguments: Json,
    ) -> Result<(UserAccess, Request<'a>, Viewer), Error> {
        let Self { snapshot, upstream, tool, caller, rights, .. } = *self;
        let cursor = tool.page.as_ref().map(|page| {
            let given = tool.parameters.take_cursor(&mut arguments);
            let key = &self.core.cursor_key;
            let read =
                || Cursor::read(given.as_ref(), &tool.name, &arguments, page, key).map(Box::new);
            self.look_ahead.take().map_or_else(read, Ok)
        });
        let cursor = cursor.transpose()?;
        let principal =
            snapshot.principal(caller, upstream, tool.scope.clone(), tool.needs_profile).await?;
        let mut viewer =
            tool.projector.viewer(&principal.trusted(), &|needed| rights.hold(needed))?;
        mapping::require_valid_secrets(upstream.client.spec())?;
        let page_token = cursor.as_deref().and_then(Cursor::token);
        let request =
            mapping::request(tool, self.backend, arguments, page_token, self.outputs, &principal)
                .map_err(|error| tool.parameters.with_aliases(error))?;
        viewer.cursor = cursor;
        // A step may later read this result from the cache.
        if self.is_step || tool.cache.is_some() {
            viewer.note_altered_values();
        }
        self.trace.mapped(&request);
        Ok((UserAccess { principal, token: None }, request, viewer))
    }

    pub(super) async fn get_token(&mut self, access: &mut UserAccess) -> Result<(), AttemptError> {
        self.trace.enter(Stage::Token);
        let token = self.upstream.client.token(&access.principal, self.flags, self.setup_timeout());
        let (token, origin) = token.await?.unzip();
        access.token = token;
        self.trace.token(origin);
        Ok(())
    }

    pub(super) async fn get_session(
        &mut self,
        access: &UserAccess,
        lease: &mut Lease<'a>,
    ) -> Result<(), AttemptError> {
        let client = &self.upstream.client;
        self.trace.enter(Stage::Session);
        std::mem::replace(lease, Lease::none()).close_with(access.token.as_ref());
        *lease = client.session(access, self.flags, self.setup_timeout()).await?;
        self.trace.session(client.revision(lease), lease.is_new());
        Ok(())
    }

    /// Other calls may share a mint or a handshake, so it gets at least the upstream's timeout.
    fn setup_timeout(&self) -> Duration {
        self.tool.timeout.max(self.backend.upstream.timeout)
    }

    pub(super) async fn send(
        &mut self,
        access: &UserAccess,
        lease: &Lease<'_>,
        request: &Request<'_>,
    ) -> Result<UpstreamResponse, AttemptError> {
        let (client, sent) = (&self.upstream.client, self.audit.sent);
        if let Some(mock) = self.mock {
            sent.store(true, Ordering::Relaxed);
            return Box::pin(mock.play(client, access, request)).await;
        }
        self.trace.enter(Stage::Upstream);
        let options = SendOptions::new(self.tool.read_only, sent);
        let outcome = client.send(lease, access, request, &options).await;
        self.trace.sent(options.rpc_id.load(Ordering::Relaxed), outcome.as_ref().err());
        outcome
    }

    /// Makes a 404 or 410 for one record fail exactly as a hidden record does, so that a caller cannot
    /// tell which records exist. An MCP server's 404 is about the session, and is left as it is.
    pub(super) fn hide_missing_record(&mut self, failure: AttemptError) -> AttemptError {
        let Target::Rest(target) = &self.backend.target else { return failure };
        let names_a_record = target
            .path
            .parts
            .iter()
            .any(|part| matches!(part, Part::Argument(_) | Part::RequestId | Part::Output(_)));
        // After a 303 a write has been carried out, and the missing URL is not the tool's own.
        let may_have_written = !self.tool.read_only && failure.effect == Effect::Unknown;
        let is_for_a_record = names_a_record || self.tool.projector.is_lookup();
        if !failure.is_missing() || !is_for_a_record || may_have_written {
            return failure;
        }
        self.trace.found_no_record();
        Error::not_found().into()
    }

    pub(super) async fn project(
        &mut self,
        mut response: UpstreamResponse,
        viewer: &Viewer,
    ) -> Result<Projected, AttemptError> {
        self.audit.bytes_in = response.size();
        self.trace.responded(self.tool, viewer, &response);
        let (size, user) = (response.size(), self.caller.id());
        let (mut limits, mut reserved) = (self.tool.projector.conversion_limits(size), 0);
        let mut limit = limits.next();
        // A conversion may have to wait for memory, and must not hold a core meanwhile.
        let mut permit = response.take_permit().filter(|_| limit.is_none());
        let (projected, hidden_rows) = loop {
            if let Some(limit) = limit {
                // The JSON is in memory together with an XML tree, or with its uncut projection.
                let more = 2 * (limit - std::mem::replace(&mut reserved, limit));
                Box::pin(self.upstream.client.reserve(&mut response, user, more)).await;
            }
            let project = move |tool: &Tool, viewer: &Viewer| {
                let (page, headers) = (tool.page.as_deref(), &response.headers);
                let page = page.zip(viewer.cursor.as_deref());
                let look_ahead = &Cell::new(None);
                let page =
                    page.map(|(page, cursor)| PageRequest { page, cursor, headers, look_ahead });
                let outcome = tool.projector.project_for(viewer, response.body(), page, limit);
                (outcome, response, look_ahead.take().map(Box::new))
            };
            let outcome;
            (outcome, response, self.look_ahead) = match limit.unwrap_or(size) {
                size if size < *QUEUED_SIZES.start() => project(self.tool, viewer),
                size => Box::pin(self.project_large(size, permit.take(), viewer, project)).await?,
            };
            limit = limits.next();
            if limit.is_none() || !matches!(outcome.0, Err(ResultError::TooLargeAsJson(_))) {
                break outcome;
            }
        };
        drop(permit);
        #[cfg(feature = "cli")]
        self.sample_paths(viewer, &response, &projected, reserved);
        // The result keeps the response's memory reservation while it waits for room below.
        let _reservation = response.into_reservation();
        self.audit.hidden_rows = hidden_rows;
        // A write waited for room before it was sent, so that its result is never refused.
        if let (true, Ok(result)) = (self.tool.read_only, &projected) {
            self.core.wait_for_room(self.caller.id(), result).await?;
        }
        Ok(projected?.seen_by(viewer))
    }
}
