//! Reads a response body as UTF-8, up to a size limit. The limit applies after decompression.

use bytes::Bytes;
use reqwest::Response;

use super::charset::Charset;
use super::{Buffered, HttpError, MessageBuffer, Meter};

pub(crate) fn read_metered(
    response: Response,
    meter: Meter,
) -> impl Future<Output = Result<Buffered, HttpError>> {
    read_document(response, meter, false)
}

/// If `may_declare`, the body may state an encoding of its own where `Content-Type` states none.
pub(crate) async fn read_document(
    mut response: Response,
    meter: Meter,
    may_declare: bool,
) -> Result<Buffered, HttpError> {
    let announced = response.content_length().filter(|length| *length > 0);
    let announced = announced.map(|length| usize::try_from(length).unwrap_or(usize::MAX));
    if announced.is_some_and(|length| length > meter.limit()) {
        return Err(HttpError::TooLarge(meter.limit()));
    }
    let mut buffer = MessageBuffer::new(meter);
    announced.into_iter().for_each(|length| buffer.announce(length));
    let charset = Charset::of(&response);
    release_headers(&mut response);
    while let Some(chunk) = buffer.next_chunk(&mut response).await? {
        buffer.meter.check()?;
        // An HTTP/2 body may end with an empty chunk.
        let is_whole = Some(chunk.len()) == announced;
        buffer.push(chunk);
        if is_whole {
            break;
        }
    }
    let mut body = buffer.take_bytes();
    let charset = charset.or_else(|| may_declare.then(|| Charset::declared_in(&body)));
    if let Some(text) = charset.map_or(Ok(None), |charset| charset.decode(&body))? {
        buffer.charge(text.len().saturating_sub(body.len())).await;
        buffer.meter.check()?;
        body = text.into();
    }
    buffer.push(body);
    Ok(buffer.finish())
}

/// Header values are slices of the connection's read buffer, and would keep all of it in memory for
/// as long as the body is being read.
pub(super) fn release_headers(response: &mut Response) {
    response.headers_mut().clear();
}

/// Reads a small response from a token, key or profile service, outside the memory budget.
pub(crate) async fn read_limited(response: Response, limit: usize) -> Result<Bytes, HttpError> {
    Ok(read_metered(response, Meter::unbudgeted(limit)).await?.bytes)
}

/// Reads the start of an error's body. This never fails, since the status already tells the
/// outcome.
pub(crate) async fn read_head(mut response: Response) -> Vec<u8> {
    const LIMIT: usize = 8 * 1024;
    const TIMEOUT: std::time::Duration = std::time::Duration::from_millis(500);

    let mut head = Vec::new();
    let read = async {
        while head.len() < LIMIT
            && let Ok(Some(chunk)) = response.chunk().await
        {
            head.extend_from_slice(&chunk[..chunk.len().min(LIMIT - head.len())]);
        }
    };
    let _ = tokio::time::timeout(TIMEOUT, read).await;
    let decoded = Charset::of(&response).map_or(Ok(None), |it| it.decode(&head));
    decoded.map_or(Vec::new(), |text| text.map_or(head, String::into_bytes))
}
