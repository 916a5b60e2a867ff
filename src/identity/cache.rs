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

pub(super) struct LookupCache<K, V>(Cache<K, Slot<V>>);

impl<K, V> LookupCache<K, V>
where
    K: Clone + Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    pub(super) fn new(lifetime: Duration) -> Self {
        Self(lru().time_to_live(lifetime).build())
    }

    /// Returns the cached value if `is_fresh` accepts it, or else looks it up. Failures are not
    /// cached.
    pub(super) async fn get<F>(
        &self,
        key: &K,
        is_fresh: impl Fn(&V) -> bool,
        fetch: impl FnOnce() -> F,
    ) -> Result<V, Error>
    where
        F: Future<Output = Result<V, Error>>,
    {
        let mut slot = self.0.get_with_by_ref(key, Slot::default);
        match slot.get() {
            Some(Ok(response)) if is_fresh(response) => return Ok(response.clone()),
            Some(_) => {
                self.discard(key, &slot);
                slot = self.0.get_with_by_ref(key, Slot::default);
            }
            None => {}
        }
        let response = slot.get_or_init(|| async { fetch().await.map_err(Box::new) }).await;
        response.clone().map_err(|error| {
            self.discard(key, &slot);
            *error
        })
    }

    pub(super) fn forget_all(&self) {
        self.0.invalidate_all();
    }

    /// Removes this slot, but not a newer one under the same key.
    fn discard(&self, key: &K, slot: &Slot<V>) {
        self.0.entry_by_ref(key).and_compute_with(|entry| match entry {
            Some(entry) if Arc::ptr_eq(entry.value(), slot) => Op::Remove,
            _ => Op::Nop,
        });
    }
}

/// The times of recent logouts. With these, a [`LookupCache`] needs no index from users to their entries.
pub(super) struct Logouts(Cache<UserId, Instant>);

impl Logouts {
    /// `lifetime` must equal the cache's, so that every older entry expires before the logout does.
    pub(super) fn new(lifetime: Duration) -> Self {
        Self(Cache::builder().time_to_live(lifetime).build())
    }

    pub(super) fn record(&self, user: &UserId) {
        self.0.insert(user.clone(), Instant::now());
    }

    pub(super) fn last(&self, user: &UserId) -> Option<Instant> {
        self.0.get(user)
    }
}
