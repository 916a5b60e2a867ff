//! An event stream in which no one event may pass a limit.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use http::header::CONTENT_TYPE;
use reqwest::Response;
use sse_stream::SseByteStream;
use tokio::sync::Mutex;

use super::{Buffered, Failure, Meter};

pub(crate) fn is_event_stream(response: &Response) -> bool {
    const TYPE: &[u8] = b"text/event-stream";
    let start =
        response.headers().get(CONTENT_TYPE).and_then(|value| value.as_bytes().get(..TYPE.len()));
    start.is_some_and(|start| start.eq_ignore_ascii_case(TYPE))
}

pub(crate) struct Event {
    /// `None` for the default, `message`.
    pub(crate) name: Option<String>,
    pub(crate) id: Option<String>,
    pub(crate) retry_ms: Option<u64>,
    pub(crate) data: Buffered,
}

pub(crate) struct Events {
    stream: SseByteStream<BoxStream<'static, Result<Bytes, Failure>>>,
    meter: Arc<Mutex<Meter>>,
}

impl Events {
    pub(crate) fn new(response: Response, meter: Meter) -> Self {
        let meter = Arc::new(Mutex::new(meter));
        let chunks =
            stream::try_unfold((response, meter.clone()), |(mut response, meter)| async move {
                // The parser asks for more only when all that was counted is one unfinished event.
                meter.lock().await.check()?;
                let Some(chunk) = response.chunk().await? else { return Ok(None) };
                let mut counting = meter.lock().await;
                // Keep-alive comments between events are not kept, and must not add up to the limit.
                if !(counting.is_unused() && is_comments(&chunk)) {
                    counting.charge(chunk.len()).await;
                }
                drop(counting);
                Ok(Some((chunk, (response, meter))))
            });
        Self { stream: SseByteStream::new(chunks.boxed()), meter }
    }

    /// An event that ends in the chunk that takes it past the limit is still returned: the caller
    /// checks its length, and so learns whose answer it was.
    pub(crate) async fn next(&mut self) -> Result<Option<Event>, Failure> {
        let event = match self.stream.next().await {
            None => return Ok(None),
            Some(Ok(event)) => event,
            Some(Err(sse_stream::Error::Body(cause))) if cause.is::<Failure>() => {
                return Err(*cause.downcast::<Failure>().expect("its type was just checked"));
            }
            Some(Err(_)) => return Err(Failure::Broken("the event stream is not UTF-8".into())),
        };
        let data =
            Buffered::new(event.data.unwrap_or_default().into(), &mut *self.meter.lock().await);
        let name = event.event.filter(|name| !matches!(name.as_str(), "" | "message"));
        Ok(Some(Event { name, id: event.id, retry_ms: event.retry, data }))
    }
}

fn is_comments(chunk: &[u8]) -> bool {
    let ends_line = |byte: &u8| matches!(byte, b'\r' | b'\n');
    // Only the starts of lines are looked at, since a line of data may be very long.
    let starts =
        std::iter::once(0).chain(memchr::memchr2_iter(b'\r', b'\n', chunk).map(|end| end + 1));
    chunk.last().is_none_or(ends_line)
        && starts.filter_map(|at| chunk.get(at)).all(|first| *first == b':' || ends_line(first))
}
