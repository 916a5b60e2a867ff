//! Reading a request's body, within limits on its size, its time and the memory that all share.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::arguments::MAX_BYTES;
use crate::error::{Error, ErrorCode};
use crate::json::outside_strings;

const PATIENCE: Duration = Duration::from_secs(10);
const SHARED_BYTES: usize = 64 << 20;
/// A body this small takes none of the shared memory, so large ones cannot crowd it out.
const SMALL_BYTES: usize = 16 << 10;
/// What parsing adds to the text: for each item or member, and for each list or object.
const VALUE_BYTES: usize = 48;
const CONTAINER_BYTES: usize = 192;
const SKIM_PATIENCE: Duration = Duration::from_secs(1);

/// The memory that large bodies share: as text, and again as the arguments of calls under way.
pub(super) struct Room {
    text: Arc<Semaphore>,
    parsed: Arc<Semaphore>,
}

/// A body, and its part of that memory.
#[derive(Default)]
pub(super) struct Held {
    pub(super) bytes: Bytes,
    text: Option<OwnedSemaphorePermit>,
    parsed: Option<OwnedSemaphorePermit>,
}

impl Default for Room {
    fn default() -> Self {
        let [text, parsed] = [SHARED_BYTES; 2].map(|bytes| Arc::new(Semaphore::new(bytes)));
        Self { text, parsed }
    }
}

impl Room {
    pub(super) async fn read(&self, body: Body) -> Result<Held, Error> {
        let arriving = timeout(PATIENCE, collect(body, MAX_BYTES, Some(self)));
        let mut held = arriving.await.unwrap_or_else(|_| {
            let message = format!("the request's body did not arrive within {PATIENCE:?}");
            Err(Error::new(ErrorCode::InvalidArguments, message))
        })?;
        // The densest body must still fit, beside a few others.
        let size = parsed_size(&held.bytes).min(SHARED_BYTES * 3 / 4);
        charge(&self.parsed, &mut held.parsed, size)?;
        Ok(held)
    }
}

fn charge(
    pool: &Arc<Semaphore>,
    share: &mut Option<OwnedSemaphorePermit>,
    size: usize,
) -> Result<(), Error> {
    let paid = share.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
    let owed = u32::try_from(size.saturating_sub(SMALL_BYTES + paid)).unwrap_or(u32::MAX);
    if owed == 0 {
        return Ok(());
    }
    let more = pool.clone().try_acquire_many_owned(owed).map_err(|_| {
        let message = format!("the {} MiB for large requests are in use", SHARED_BYTES >> 20);
        Error::new(ErrorCode::UpstreamUnavailable, message)
    })?;
    match share {
        Some(share) => share.merge(more),
        None => *share = Some(more),
    }
    Ok(())
}

/// The body of a request that is refused anyway, if it is small and prompt. Reading it keeps the
/// connection fit for the next request, and tells the audit what was asked for.
pub(super) async fn skim(body: Body) -> Option<Bytes> {
    Some(timeout(SKIM_PATIENCE, collect(body, SMALL_BYTES, None)).await.ok()?.ok()?.bytes)
}

pub(super) fn too_large() -> Error {
    Error::new(ErrorCode::RequestTooLarge, "the request is over 1 MiB")
}

/// Roughly the memory that this JSON takes once parsed: for short lists, tens of times its length.
fn parsed_size(json: &[u8]) -> usize {
    let added = outside_strings(json).map(|byte| match byte {
        b',' | b':' => VALUE_BYTES,
        b'[' | b'{' => CONTAINER_BYTES,
        _ => 0,
    });
    json.len() + added.sum::<usize>()
}

async fn collect(body: Body, limit: usize, room: Option<&Room>) -> Result<Held, Error> {
    let declared = body.size_hint().exact().map(|size| usize::try_from(size).unwrap_or(usize::MAX));
    if declared.is_some_and(|size| size > limit) {
        return Err(too_large());
    }
    let (mut held, mut joined, mut chunks) = (Held::default(), Vec::new(), body.into_data_stream());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk
            .map_err(|_| Error::new(ErrorCode::InvalidArguments, "the request's body broke off"))?;
        let size = joined.len() + chunk.len();
        if size > limit {
            return Err(too_large());
        }
        // All at once where the size is known: in a flood, each body would get half and none the rest.
        let capacity = declared.unwrap_or(size.next_power_of_two()).max(size);
        room.map_or(Ok(()), |room| charge(&room.text, &mut held.text, capacity))?;
        if declared == Some(chunk.len()) {
            return Ok(Held { bytes: chunk, ..held });
        }
        joined.reserve_exact(capacity - joined.len());
        joined.extend_from_slice(&chunk);
    }
    Ok(Held { bytes: joined.into(), ..held })
}

#[cfg(test)]
mod tests {
    use super::{CONTAINER_BYTES, VALUE_BYTES, parsed_size};

    #[test]
    fn json_inside_a_string_counts_only_as_text() {
        let json = br#"{"a":"[{\"b\":[1,2]}]\\","c":[]}"#;
        assert_eq!(parsed_size(json), json.len() + 2 * CONTAINER_BYTES + 3 * VALUE_BYTES);
        assert_eq!(parsed_size(br#""[\"#), 3);
    }
}
