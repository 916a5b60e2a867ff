//! What a test can have the mock answer.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use tokio_util::sync::CancellationToken;

/// Holds back the replies that wait [`after`](Reply::after) it.
#[derive(Clone, Default)]
pub struct Latch(CancellationToken);

impl Latch {
    pub fn open(&self) {
        self.0.cancel();
    }
}

#[derive(Clone)]
pub struct Reply {
    pub(super) status: u16,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) content: Content,
    latch: Option<Latch>,
    end: End,
}

#[derive(Clone)]
pub(super) enum Content {
    Usual,
    Data(String),
    /// The member that stands beside `id` in a JSON-RPC answer.
    Member(String),
    Raw(Vec<Bytes>),
}

#[derive(Clone)]
enum End {
    Close,
    StayOpen,
    Reset,
    Repeat(Bytes, Duration),
}

impl Reply {
    fn of(content: Content) -> Self {
        Self { status: 200, headers: Vec::new(), content, latch: None, end: End::Close }
    }

    /// What a healthy server would say. To a call: `{"total": 1, "user": "TENANT/USER", "idCard":
    /// "X-1"}`, where `user` is whom the token was minted for, or null.
    pub fn usual() -> Self {
        Self::of(Content::Usual)
    }

    /// This JSON as the body of a REST or token reply, or in both places of an MCP tool's result.
    pub fn data(json: impl ToString) -> Self {
        Self::of(Content::Data(json.to_string()))
    }

    /// The whole `result` of a JSON-RPC answer.
    pub fn result(json: impl ToString) -> Self {
        Self::of(Content::Member(format!(r#""result":{}"#, json.to_string())))
    }

    pub fn rpc_error(code: i64, message: &str) -> Self {
        let error = serde_json::json!({"code": code, "message": message});
        Self::of(Content::Member(format!(r#""error":{error}"#)))
    }

    /// These bytes, each chunk in a write of its own, with `$ID` standing for the request's id. Over
    /// HTTP+SSE and stdio they go onto the session's stream, unless the status is not 200.
    pub fn raw(chunks: impl IntoIterator<Item = impl Into<Bytes>>) -> Self {
        Self::of(Content::Raw(chunks.into_iter().map(Into::into).collect()))
    }

    /// Like [`raw`](Self::raw), as `text/event-stream`.
    pub fn events(chunks: impl IntoIterator<Item = impl Into<Bytes>>) -> Self {
        Self::raw(chunks).header("content-type", "text/event-stream")
    }

    /// A status with no body.
    pub fn status(status: u16) -> Self {
        Self::of(Content::Raw(Vec::new())).with_status(status)
    }

    /// No answer at all.
    pub fn hang() -> Self {
        Self::usual().after(&Latch::default())
    }

    /// The connection breaks, or the child exits.
    pub fn reset() -> Self {
        Self::status(200).then_reset()
    }

    pub fn with_status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn after(self, latch: &Latch) -> Self {
        Self { latch: Some(latch.clone()), ..self }
    }

    pub fn then_stay_open(self) -> Self {
        Self { end: End::StayOpen, ..self }
    }

    pub fn then_reset(self) -> Self {
        Self { end: End::Reset, ..self }
    }

    /// Goes on for ever with this chunk.
    pub fn then_repeat(self, chunk: impl Into<Bytes>, every: Duration) -> Self {
        Self { end: End::Repeat(chunk.into(), every), ..self }
    }

    pub(super) async fn released(&self) {
        if let Some(latch) = &self.latch {
            latch.0.cancelled().await;
        }
    }

    pub(super) fn ends_plainly(&self) -> bool {
        matches!(self.end, End::Close)
    }

    /// The chunks and then the ending. An error breaks the connection.
    pub(super) fn stream(&self, chunks: Vec<Bytes>) -> BoxStream<'static, io::Result<Bytes>> {
        let end = match self.end.clone() {
            End::Close => stream::empty().boxed(),
            End::StayOpen => stream::pending().boxed(),
            End::Reset => stream::iter([Err(io::ErrorKind::ConnectionReset.into())]).boxed(),
            End::Repeat(chunk, every) => stream::repeat(chunk)
                .then(move |chunk| async move {
                    tokio::time::sleep(every).await;
                    Ok(chunk)
                })
                .boxed(),
        };
        // The server flushes whenever its body has nothing ready.
        let flushed = |item| async {
            tokio::task::yield_now().await;
            item
        };
        stream::iter(chunks).map(Ok).chain(end).then(flushed).boxed()
    }
}
