//! The memory that all buffered answers share.
//!
//! An answer's size is rarely known before it has arrived, so readers take their share as they go.
//! That alone could deadlock, with every reader holding half of what it needs. So one reader at a
//! time may overdraw and finish: the total stays within the budget plus one answer.
//!
//! An answer takes more memory than its length, so it is counted at a multiple of that.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Failure;

/// Shares are counted in these. An answer's first is free, so a small one never waits for a large one.
const UNIT: usize = 64 * 1024;
/// The answer itself; its connection's buffers and its projection; and the answers before it, whose
/// memory an allocator keeps for a while.
const WEIGHT: usize = 4;
/// With no length announced, its buffer also doubles as it fills.
const GROWING_WEIGHT: usize = 5;

#[derive(Clone)]
pub(crate) struct Budget {
    units: Arc<Semaphore>,
    overdraft: Arc<Semaphore>,
}

impl Budget {
    pub(crate) fn new(bytes: usize) -> Self {
        Self {
            units: Arc::new(Semaphore::new(bytes / UNIT)),
            overdraft: Arc::new(Semaphore::new(1)),
        }
    }

    /// Starts counting one answer of at most `limit` bytes.
    pub(crate) fn meter(&self, limit: usize) -> Meter {
        Meter { budget: self.clone(), limit, announced: 0, counted: 0, share: Share::default() }
    }
}

/// One answer's part of the budget, given back on drop.
#[derive(Debug, Default)]
pub(crate) struct Share {
    units: Option<OwnedSemaphorePermit>,
    overdraft: Option<OwnedSemaphorePermit>,
}

pub(crate) struct Meter {
    budget: Budget,
    limit: usize,
    announced: usize,
    counted: usize,
    share: Share,
}

impl Meter {
    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn is_unused(&self) -> bool {
        self.counted == 0
    }

    /// Has the first charge pay for the whole answer, whose buffer is then made at once.
    pub(crate) fn announce(&mut self, bytes: usize) {
        self.announced = bytes;
    }

    /// Fails once more than the limit has been counted.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        if self.counted > self.limit { Err(Failure::TooLarge(self.limit)) } else { Ok(()) }
    }

    /// Counts bytes, and waits until there is room for them.
    pub(crate) async fn charge(&mut self, bytes: usize) {
        self.counted += bytes;
        let held = self.share.units.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let (size, weight) = match self.announced {
            0 => (self.counted, GROWING_WEIGHT),
            announced => (announced, WEIGHT),
        };
        let wanted = (size / UNIT * weight).saturating_sub(held);
        if wanted == 0 || self.share.overdraft.is_some() {
            return;
        }
        let Budget { units, overdraft } = self.budget.clone();
        tokio::select! {
            biased;
            Ok(more) = units.acquire_many_owned(u32::try_from(wanted).unwrap_or(u32::MAX)) => {
                match &mut self.share.units {
                    Some(held) => held.merge(more),
                    None => self.share.units = Some(more),
                }
            }
            Ok(turn) = overdraft.acquire_owned() => self.share.overdraft = Some(turn),
        }
    }

    /// Hands over the share of the answer that has just ended, and starts counting the next.
    pub(crate) fn finish(&mut self) -> Share {
        (self.announced, self.counted) = (0, 0);
        std::mem::take(&mut self.share)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::{Budget, GROWING_WEIGHT, UNIT, WEIGHT};

    #[tokio::test]
    async fn readers_that_each_hold_half_of_the_budget_still_finish() {
        let budget = Budget::new(4 * UNIT * GROWING_WEIGHT);
        let (mut first, mut second) = (budget.meter(usize::MAX), budget.meter(usize::MAX));
        first.charge(2 * UNIT).await;
        second.charge(2 * UNIT).await;

        assert!(first.charge(8 * UNIT).now_or_never().is_some());
        let mut waiting = Box::pin(second.charge(8 * UNIT));
        assert!(waiting.as_mut().now_or_never().is_none());
        assert!(budget.meter(usize::MAX).charge(UNIT - 1).now_or_never().is_some());

        drop(first);
        assert!(waiting.now_or_never().is_some());
    }

    #[tokio::test]
    async fn an_announced_answer_pays_for_its_whole_buffer_with_its_first_byte() {
        let budget = Budget::new(4 * UNIT * WEIGHT);
        let mut meter = budget.meter(usize::MAX);
        meter.announce(4 * UNIT);
        meter.charge(1).await;
        assert_eq!(budget.units.available_permits(), 0);
    }
}
