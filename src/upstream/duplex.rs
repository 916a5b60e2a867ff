//! Many calls over one stream of answers, as both stdio and HTTP+SSE have it.

use std::sync::Arc;

use http::HeaderMap;
use tokio::sync::mpsc;
use tokio_util::sync::DropGuard;

use super::AttemptError;
use super::connection::{RpcResult, agreed_revision};
use super::pending::{PendingRequests, closed};
use super::sse::MessageEndpoint;
use crate::mcp::{self, Request, Revision};

/// Where requests are sent.
pub(super) enum RequestSink {
    /// Lines for a child's stdin.
    Pipe(mpsc::Sender<Vec<u8>>),
    Post(Box<MessageEndpoint>),
}

pub(super) struct Duplex {
    pub(super) pending: Arc<PendingRequests>,
    pub(super) sink: RequestSink,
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
    ) -> Result<RpcResult, AttemptError> {
        self.request_as(self.revision, id, request, headers).await
    }

    pub(super) async fn request_as(
        &self,
        revision: Revision,
        id: u64,
        request: Request<'_>,
        headers: HeaderMap,
    ) -> Result<RpcResult, AttemptError> {
        let (mut answer, _waiting) = self.pending.expect(id)?;
        // Some servers keep the POST open until they have answered on the stream.
        let answer = tokio::select! {
            biased;
            sent = self.notify(request.encode(id, revision), headers) => { sent?; answer.await }
            answer = &mut answer => answer,
        };
        answer.map_err(|_| AttemptError::broken("the stream ended before the answer"))?
    }

    pub(super) async fn notify(
        &self,
        message: Vec<u8>,
        headers: HeaderMap,
    ) -> Result<(), AttemptError> {
        match &self.sink {
            RequestSink::Pipe(lines) => lines.send(message).await.map_err(|_| closed()),
            RequestSink::Post(messages) => Box::pin(messages.post(message, headers)).await,
        }
    }

    /// Completes a handshake, given the server's answer to `initialize`.
    pub(super) async fn finish_handshake(
        mut self,
        initialized: RpcResult,
        headers: HeaderMap,
    ) -> Result<Self, AttemptError> {
        self.revision = agreed_revision(&initialized?)?;
        self.notify(mcp::initialized(), headers).await?;
        Ok(self)
    }
}
