//! Charges large responses to their user until the client has read them, which gives backpressure.

use std::io;
use std::iter::once;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::stream;
use http::StatusCode;
use http::header::CONTENT_LENGTH;

use super::{Service, response};
use crate::caller::Caller;
use crate::engine::ResponseBackpressure;

/// A response body that counts against its user's [`ResponseBackpressure`] until it has been sent.
pub(super) struct MeteredBody {
    length: usize,
    chunks: Box<dyn Iterator<Item = io::Result<Bytes>> + Send>,
}

impl Service {
    pub(super) fn respond(
        &self,
        caller: &Caller,
        status: StatusCode,
        text: impl Into<Bytes>,
    ) -> Response {
        let text = text.into();
        if text.len() <= ResponseBackpressure::SMALL_BYTES {
            return response::json(status, text);
        }
        self.meter(caller, text.len(), once(text)).into_response(status)
    }

    /// Wraps chunks whose total size is `length`.
    pub(super) fn meter(
        &self,
        caller: &Caller,
        length: usize,
        chunks: impl Iterator<Item = Bytes> + Send + 'static,
    ) -> MeteredBody {
        let unread = self.engine.backpressure().hold(caller.id(), length, chunks);
        MeteredBody { length, chunks: Box::new(unread.map(|chunk| chunk.map(Bytes::from_owner))) }
    }
}

impl MeteredBody {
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
        let mut response = response::json(status, Body::from_stream(stream::iter(self.chunks)));
        response.headers_mut().insert(CONTENT_LENGTH, self.length.into());
        response
    }
}
