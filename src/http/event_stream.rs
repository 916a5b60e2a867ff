//! Reads server-sent events, with a size limit for each. The middle of an oversized event is
//! skipped, so that later events can still be read.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use http::header::CONTENT_TYPE;
use reqwest::Response;
use sse_stream::SseByteStream;
use tokio::sync::Mutex;

use super::{Buffered, HttpError, Meter};

/// How many bytes are kept from the end of an oversized event.
const KEPT_END: usize = 256;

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
    pub(crate) part: EventPart,
}

/// An oversized event is returned as two events: its beginning, and then its last few bytes.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum EventPart {
    #[default]
    Whole,
    Beginning,
    End,
}

pub(crate) struct EventStream {
    stream: SseByteStream<BoxStream<'static, Result<Bytes, HttpError>>>,
    source: Arc<Mutex<ChunkSource>>,
}

/// Feeds the SSE parser, which asks for a chunk only when it holds no complete event.
struct ChunkSource {
    response: Response,
    meter: Meter,
    /// Bytes that were read from the response, and not yet given to the parser.
    unread: Option<Bytes>,
    /// The last byte that was given to the parser or skipped.
    last: u8,
    /// Which part the parser's next event is, after `cut` or `skip` has ended one early.
    part: EventPart,
    is_skipping: bool,
}

impl ChunkSource {
    async fn next(&mut self) -> Result<Option<Bytes>, HttpError> {
        if self.is_skipping {
            return Box::pin(self.skip()).await;
        }
        if self.meter.check().is_err() {
            return Box::pin(self.cut()).await;
        }
        let Some(chunk) = self.chunk().await? else { return Ok(None) };
        // Keep-alive comments between events are not kept, and must not add up to the limit.
        if !(self.meter.is_unused() && is_comments(&chunk)) {
            self.meter.charge(chunk.len()).await;
        }
        self.last = chunk.last().copied().unwrap_or(self.last);
        Ok(Some(chunk))
    }

    async fn chunk(&mut self) -> Result<Option<Bytes>, HttpError> {
        match self.unread.take() {
            Some(chunk) => Ok(Some(chunk)),
            None => Ok(self.response.chunk().await?),
        }
    }

    /// Ends the oversized event that the parser holds, at a UTF-8 character boundary.
    async fn cut(&mut self) -> Result<Option<Bytes>, HttpError> {
        let mut ending = Vec::new();
        while !self.last.is_ascii() && self.unread.is_none() && ending.len() < 3 {
            let Some(mut chunk) = self.chunk().await? else { return Ok(None) };
            let continuing = chunk.iter().take_while(|byte| *byte & 0xC0 == 0x80).count();
            ending.extend(chunk.split_to(continuing));
            self.unread = Some(chunk).filter(|rest| !rest.is_empty());
        }
        if !ends_line(self.last) {
            ending.push(b'\n');
        }
        // Add a data line, so that even an endless comment produces an event.
        ending.extend(b"data:\n\n");
        (self.part, self.is_skipping) = (EventPart::Beginning, true);
        Ok(Some(ending.into()))
    }

    /// Drops the rest of the event, up to the blank line after it, and makes an event of its end.
    async fn skip(&mut self) -> Result<Option<Bytes>, HttpError> {
        let mut end = Vec::new();
        while self.is_skipping {
            let Some(mut chunk) = self.chunk().await? else { return Ok(None) };
            let blank_line = memchr::memchr2_iter(b'\r', b'\n', &chunk).find(|&at| {
                let before = at.checked_sub(1).map_or(self.last, |before| chunk[before]);
                ends_line(before) && [before, chunk[at]] != *b"\r\n"
            });
            self.last = chunk.last().copied().unwrap_or(self.last);
            if let Some(at) = blank_line {
                (self.unread, self.is_skipping) = (Some(chunk.split_off(at + 1)), false);
            }
            end.extend(&chunk[chunk.len().saturating_sub(KEPT_END)..]);
            end.drain(..end.len().saturating_sub(KEPT_END));
        }
        end.retain(u8::is_ascii);
        self.part = EventPart::End;
        Ok(Some([b"data:", end.trim_ascii_end(), b"\n\n"].concat().into()))
    }
}

impl EventStream {
    pub(crate) fn new(response: Response, meter: Meter) -> Self {
        let (unread, last, part) = (None, b'\n', EventPart::Whole);
        let source = ChunkSource { response, meter, unread, last, part, is_skipping: false };
        let source = Arc::new(Mutex::new(source));
        let chunks = stream::try_unfold(source.clone(), |source| async {
            let chunk = source.lock().await.next().await?;
            Ok(chunk.map(|chunk| (chunk, source)))
        });
        Self { stream: SseByteStream::new(chunks.boxed()), source }
    }

    /// An event is returned whole if it ends in the chunk that takes it past the limit. The caller
    /// must check its length, and can then tell which request it was for.
    pub(crate) async fn next(&mut self) -> Result<Option<Event>, HttpError> {
        let event = match self.stream.next().await {
            None => return Ok(None),
            Some(Ok(event)) => event,
            Some(Err(sse_stream::Error::Body(cause))) if cause.is::<HttpError>() => {
                return Err(*cause.downcast::<HttpError>().expect("its type was just checked"));
            }
            Some(Err(_)) => return Err(HttpError::Broken("the event stream is not UTF-8".into())),
        };
        let mut source = self.source.lock().await;
        let part = std::mem::take(&mut source.part);
        let mut data = event.data.unwrap_or_default();
        if part == EventPart::Beginning {
            data.pop();
        }
        let data = Buffered::new(data.into(), &mut source.meter);
        let name = event.event.filter(|name| !matches!(name.as_str(), "" | "message"));
        Ok(Some(Event { name, id: event.id, retry_ms: event.retry, data, part }))
    }
}

fn ends_line(byte: u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

fn is_comments(chunk: &[u8]) -> bool {
    // Check only the first byte of each line, since a data line may be very long.
    let starts =
        std::iter::once(0).chain(memchr::memchr2_iter(b'\r', b'\n', chunk).map(|end| end + 1));
    chunk.last().copied().is_none_or(ends_line)
        && starts.filter_map(|at| chunk.get(at)).all(|first| *first == b':' || ends_line(*first))
}
