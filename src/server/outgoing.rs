//! Charges large responses to their user until the client has read them, which gives backpressure.

use std::io;
use std::iter::once;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::stream;
use http::StatusCode;
use http::header::CONTENT_LENGTH;

use super::{Service, reply};
use crate::caller::Caller;
use crate::engine::ResponseBackpressure;

/// A response body that counts against its user's [`ResponseBackpressure`] until it has been sent.
pub(super) struct Outgoing {
    length: usize,
    chunks: Box<dyn Iterator<Item = io::Result<Bytes>> + Send>,
}

impl Service {
    pub(super) fn reply(
        &self,
        caller: &Caller,
        status: StatusCode,
        text: impl Into<Bytes>,
    ) -> Response {
        let text = text.into();
        if text.len() <= ResponseBackpressure::SMALL_BYTES {
            return reply::json(status, text);
        }
        self.hold(caller, text.len(), once(text)).into_response(status)
    }

    /// Wraps chunks whose total size is `length`.
    pub(super) fn hold(
        &self,
        caller: &Caller,
        length: usize,
        pieces: impl Iterator<Item = Bytes> + Send + 'static,
    ) -> Outgoing {
        let unread = self.engine.backpressure().hold(caller.id(), length, pieces);
        Outgoing { length, chunks: Box::new(unread.map(|chunk| chunk.map(Bytes::from_owner))) }
    }
}

impl Outgoing {
    /// Joins one or more JSON bodies into an array.
    pub(super) fn array(items: Vec<Self>) -> Self {
        let mark = |text: &'static str| once(Ok(Bytes::from(text)));
        let length = items.iter().map(|item| item.length + 1).sum::<usize>() + 1;
        let items = (items.into_iter().enumerate()).flat_map(move |(index, item)| {
            mark(if index == 0 { "[" } else { "," }).chain(item.chunks)
        });
        Self { length, chunks: Box::new(items.chain(mark("]"))) }
    }

    #[cfg(feature = "cli")]
    pub(super) fn into_bytes(self) -> io::Result<Vec<u8>> {
        Ok(self.chunks.collect::<io::Result<Vec<_>>>()?.concat())
    }

    pub(super) fn into_response(self, status: StatusCode) -> Response {
        let mut response = reply::json(status, Body::from_stream(stream::iter(self.chunks)));
        response.headers_mut().insert(CONTENT_LENGTH, self.length.into());
        response
    }
}
