//! The tokens in recent use. Every call looks here and every user has an entry, so it is a pair of
//! plain maps: a general cache spends several hundred bytes an entry on keeping order.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::CACHE_ENTRIES;

/// Small shards keep both the waiting for a lock and the dropping of a generation short.
const SHARDS: usize = 64;
/// Both generations are kept, but only what fits in one is sure to stay.
const GENERATION_ENTRIES: usize = CACHE_ENTRIES as usize / SHARDS;
const GENERATION_SPAN: Duration = Duration::from_secs(600);

/// Keys are hashes that a caller cannot predict.
pub(super) struct Recent<V>(Vec<Mutex<Shard<V>>>);

/// What is used moves to `young`. What is still in `old` when the generations turn is dropped.
struct Shard<V> {
    young: HashMap<u64, V>,
    old: HashMap<u64, V>,
    turned: Instant,
}

impl<V: Clone> Recent<V> {
    pub(super) fn new() -> Self {
        let shard = |_| {
            Mutex::new(Shard { young: HashMap::new(), old: HashMap::new(), turned: Instant::now() })
        };
        Self((0..SHARDS).map(shard).collect())
    }

    pub(super) fn get(&self, key: u64) -> Option<V> {
        let mut shard = self.0[key as usize % SHARDS].lock();
        shard.young.get(&key).cloned().or_else(|| {
            let value = shard.old.remove(&key)?;
            shard.insert(key, value.clone());
            Some(value)
        })
    }

    pub(super) fn insert(&self, key: u64, value: V) {
        self.0[key as usize % SHARDS].lock().insert(key, value);
    }
}

impl<V> Shard<V> {
    fn insert(&mut self, key: u64, value: V) {
        if self.young.len() >= GENERATION_ENTRIES || self.turned.elapsed() >= GENERATION_SPAN {
            self.old = std::mem::take(&mut self.young);
            self.turned = Instant::now();
        }
        self.young.insert(key, value);
    }
}

#[cfg(test)]
mod tests {
    use super::{GENERATION_ENTRIES, Recent, SHARDS};

    #[test]
    fn what_is_in_use_stays_and_the_rest_makes_room() {
        let recent = Recent::new();
        let key = |n: usize| (n * SHARDS) as u64;
        for n in 0..GENERATION_ENTRIES * 3 {
            recent.insert(key(n), n);
            assert_eq!(recent.get(key(0)), Some(0));
        }
        assert_eq!(recent.get(key(1)), None);
    }
}
