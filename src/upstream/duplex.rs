//! Many calls over one stream of answers, as both stdio and HTTP+SSE have it.

use std::sync::Arc;

use http::HeaderMap;
use tokio::sync::mpsc;
use tokio_util::sync::DropGuard;

use super::Fault;
use super::link::{Outcome, agreed_revision};
use super::mailbox::{Mailbox, closed};
use super::sse::Poster;
use crate::mcp::{self, Request, Revision};

/// Where requests are sent.
pub(super) enum Outlet {
    /// Lines for a child's stdin.
    Pipe(mpsc::Sender<Vec<u8>>),
    Post(Box<Poster>),
}

pub(super) struct Duplex {
    pub(super) mailbox: Arc<Mailbox>,
    pub(super) outlet: Outlet,
    pub(super) revision: Revision,
    /// Stops the task that owns the stream or the child.
    pub(super) _stop: DropGuard,
}

impl Duplex {
    pub(super) async fn request(
        &self,
        id: u64,
        request: Request<'_>,
        headers: HeaderMap,
    ) -> Result<Outcome, Fault> {
        self.request_as(self.revision, id, request, headers).await
    }

    pub(super) async fn request_as(
        &self,
        revision: Revision,
        id: u64,
        request: Request<'_>,
        headers: HeaderMap,
    ) -> Result<Outcome, Fault> {
        let (mut answer, _waiting) = self.mailbox.expect(id)?;
        // Some servers keep the POST open until they have answered on the stream.
        let answer = tokio::select! {
            biased;
            sent = self.notify(request.encode(id, revision), headers) => { sent?; answer.await }
            answer = &mut answer => answer,
        };
        answer.map_err(|_| Fault::broken("the stream ended before the answer"))?
    }

    pub(super) async fn notify(&self, message: Vec<u8>, headers: HeaderMap) -> Result<(), Fault> {
        match &self.outlet {
            Outlet::Pipe(lines) => lines.send(message).await.map_err(|_| closed()),
            Outlet::Post(poster) => Box::pin(poster.post(message, headers)).await,
        }
    }

    /// Completes a handshake, given the server's answer to `initialize`.
    pub(super) async fn conclude(
        mut self,
        initialized: Outcome,
        headers: HeaderMap,
    ) -> Result<Self, Fault> {
        self.revision = agreed_revision(&initialized?)?;
        self.notify(mcp::initialized(), headers).await?;
        Ok(self)
    }
}
