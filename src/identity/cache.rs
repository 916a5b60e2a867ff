//! Caches for identity lookups. Concurrent calls with the same key share one lookup.

use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use moka::ops::compute::Op;
use moka::policy::EvictionPolicy;
use moka::sync::{Cache, CacheBuilder};
use tokio::sync::OnceCell;

use crate::caller::UserId;
use crate::error::Error;

/// The most tokens or profiles that one cache keeps.
const MAX_ENTRIES: u64 = 200_000;

/// Starts a cache that evicts the least recently used entry when it is full.
pub(super) fn lru<K, V>() -> CacheBuilder<K, V, Cache<K, V>>
where
    K: Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    Cache::builder().max_capacity(MAX_ENTRIES).eviction_policy(EvictionPolicy::lru())
}

/// A lookup stores its result in the slot that existed when it began. If that slot has been removed
/// since, only the calls that were already waiting see the result.
type Slot<V> = Arc<OnceCell<Result<V, Box<Error>>>>;

pub(super) struct LookupCache<K, V> {
    slots: Cache<K, Slot<V>>,
    /// The times of recent logouts, which save an index from users to their slots. They live as
    /// long as the slots do, so every older slot expires before the logout that outdated it.
    logouts: Cache<UserId, Instant>,
}

impl<K, V> LookupCache<K, V>
where
    K: Clone + Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    pub(super) fn new(lifetime: Duration) -> Self {
        let logouts = Cache::builder().time_to_live(lifetime).build();
        Self { slots: lru().time_to_live(lifetime).build(), logouts }
    }

    /// Returns the cached value if `is_fresh` accepts it, or else looks it up. Failures are not
    /// cached.
    pub(super) async fn get(
        &self,
        key: &K,
        is_fresh: impl Fn(&V) -> bool,
        fetch: impl Future<Output = Result<V, Error>>,
    ) -> Result<V, Error> {
        let mut slot = self.slots.get_with_by_ref(key, Slot::default);
        match slot.get() {
            Some(Ok(response)) if is_fresh(response) => return Ok(response.clone()),
            Some(_) => {
                self.discard(key, &slot);
                slot = self.slots.get_with_by_ref(key, Slot::default);
            }
            None => {}
        }
        let response = slot.get_or_init(|| async { fetch.await.map_err(Box::new) }).await;
        response.clone().map_err(|error| {
            self.discard(key, &slot);
            *error
        })
    }

    pub(super) fn record_logout(&self, user: &UserId) {
        self.logouts.insert(user.clone(), Instant::now());
    }

    pub(super) fn last_logout(&self, user: &UserId) -> Option<Instant> {
        self.logouts.get(user)
    }

    pub(super) fn forget_all(&self) {
        self.slots.invalidate_all();
    }

    /// Removes this slot, but not a newer one under the same key.
    fn discard(&self, key: &K, slot: &Slot<V>) {
        self.slots.entry_by_ref(key).and_compute_with(|entry| match entry {
            Some(entry) if Arc::ptr_eq(entry.value(), slot) => Op::Remove,
            _ => Op::Nop,
        });
    }
}
