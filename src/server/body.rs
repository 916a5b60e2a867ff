//! Reading a request's body, within limits on its size, its time and the memory that all share.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::error::{Error, ErrorCode};

pub(super) const MAX_BYTES: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(10);
const SHARED_BYTES: usize = 64 << 20;
/// A body this small takes none of the shared memory, so large ones cannot crowd it out.
const SMALL_BYTES: usize = 16 << 10;
const SKIM_PATIENCE: Duration = Duration::from_secs(1);

/// The memory that large bodies share.
pub(super) struct Room(Arc<Semaphore>);

/// A body, and its part of that memory.
#[derive(Default)]
pub(super) struct Held {
    pub(super) bytes: Bytes,
    share: Option<OwnedSemaphorePermit>,
}

impl Default for Room {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(SHARED_BYTES)))
    }
}

impl Room {
    pub(super) async fn read(&self, body: Body) -> Result<Held, Error> {
        timeout(PATIENCE, collect(body, MAX_BYTES, Some(self))).await.unwrap_or_else(|_| {
            let message = format!("the request's body did not arrive within {PATIENCE:?}");
            Err(Error::new(ErrorCode::InvalidArguments, message))
        })
    }

    fn charge(&self, held: &mut Held, size: usize) -> Result<(), Error> {
        let paid = held.share.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let owed = u32::try_from(size.saturating_sub(SMALL_BYTES + paid)).unwrap_or(u32::MAX);
        if owed == 0 {
            return Ok(());
        }
        let more = self.0.clone().try_acquire_many_owned(owed).map_err(|_| {
            let message = format!("the {} MiB for large requests are in use", SHARED_BYTES >> 20);
            Error::new(ErrorCode::UpstreamUnavailable, message)
        })?;
        match &mut held.share {
            Some(share) => share.merge(more),
            None => held.share = Some(more),
        }
        Ok(())
    }
}

/// The body of a request that is refused anyway, if it is small and prompt. Reading it keeps the
/// connection fit for the next request, and tells the audit what was asked for.
pub(super) async fn skim(body: Body) -> Option<Bytes> {
    Some(timeout(SKIM_PATIENCE, collect(body, SMALL_BYTES, None)).await.ok()?.ok()?.bytes)
}

pub(super) fn too_large() -> Error {
    Error::new(ErrorCode::RequestTooLarge, "the request is over 1 MiB")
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
        room.map_or(Ok(()), |room| room.charge(&mut held, size))?;
        if declared == Some(chunk.len()) {
            return Ok(Held { bytes: chunk, ..held });
        }
        joined.extend_from_slice(&chunk);
    }
    Ok(Held { bytes: joined.into(), ..held })
}
