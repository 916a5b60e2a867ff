//! Reading a body, never past a limit. Sizes count after gzip is inflated.

use bytes::{Buf, Bytes};
use reqwest::Response;

use super::{Budget, Failure, Meter, Share};
use crate::json::without_bom;

/// An answer in memory, which counts against the budget for as long as it lives.
#[derive(Default)]
pub(crate) struct Buffered {
    pub(crate) bytes: Bytes,
    pub(crate) share: Share,
}

impl Buffered {
    pub(crate) fn new(bytes: Bytes, meter: &mut Meter) -> Self {
        Self { share: meter.finish(), ..Self::unmetered(bytes) }
    }

    pub(crate) fn unmetered(mut bytes: Bytes) -> Self {
        bytes.advance(bytes.len() - without_bom(&bytes).len());
        Self { bytes, share: Share::default() }
    }
}

pub(crate) async fn read_metered(
    mut response: Response,
    mut meter: Meter,
) -> Result<Buffered, Failure> {
    let announced =
        response.content_length().map_or(0, |n| usize::try_from(n).unwrap_or(usize::MAX));
    if announced > meter.limit() {
        return Err(Failure::TooLarge(meter.limit()));
    }
    meter.announce(announced);
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        meter.charge(chunk.len()).await;
        meter.check()?;
        if body.is_empty() {
            if chunk.len() == announced {
                return Ok(Buffered::new(chunk, &mut meter));
            }
            body.reserve_exact(announced);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Buffered::new(body.into(), &mut meter))
}

/// For the small answers of token, key and profile services, which stand outside the budget.
pub(crate) async fn read_limited(response: Response, limit: usize) -> Result<Bytes, Failure> {
    Ok(read_metered(response, Budget::new(limit).meter(limit)).await?.bytes)
}

/// The start of an error's body. The status has already said what matters, so nothing here fails.
pub(crate) async fn read_head(mut response: Response) -> Vec<u8> {
    const LIMIT: usize = 8 * 1024;
    const PATIENCE: std::time::Duration = std::time::Duration::from_millis(500);

    let mut head = Vec::new();
    let read = async {
        while let Ok(Some(chunk)) = response.chunk().await {
            head.extend_from_slice(&chunk[..chunk.len().min(LIMIT - head.len())]);
            if head.len() == LIMIT {
                break;
            }
        }
    };
    let _ = tokio::time::timeout(PATIENCE, read).await;
    head
}
