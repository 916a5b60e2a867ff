//! Divides a counted resource, such as memory or event streams, fairly between users.
//!
//! If each user could take a fixed quarter, four users could exhaust the resource. So a user may
//! take a quarter of what the others have left, and each further heavy user gets less.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::caller::UserId;
use crate::error::{Error, ErrorCode};

#[derive(Clone)]
pub(crate) struct FairQuota(Arc<Mutex<State>>);

struct State {
    free: usize,
    max_per_user: usize,
    users: HashMap<UserId, usize>,
}

/// An amount taken from the quota, which is returned when this is dropped.
pub(crate) struct QuotaPermit {
    quota: FairQuota,
    user: UserId,
    amount: usize,
}

impl FairQuota {
    pub(crate) fn new(total: usize, max_per_user: usize) -> Self {
        Self(Arc::new(Mutex::new(State { free: total, max_per_user, users: HashMap::default() })))
    }

    fn empty_permit(&self, user: &UserId) -> QuotaPermit {
        QuotaPermit { quota: self.clone(), user: user.clone(), amount: 0 }
    }

    /// Returns `None` if the amount would exceed the user's share.
    #[cfg(any(feature = "server", test))]
    pub(crate) fn try_acquire(&self, user: &UserId, amount: usize) -> Option<QuotaPermit> {
        let mut permit = self.empty_permit(user);
        permit.try_grow_to(amount).then_some(permit)
    }
}

impl QuotaPermit {
    /// Grows the permit to `amount` if the user's share allows it, and returns whether it did.
    fn try_grow_to(&mut self, amount: usize) -> bool {
        let more = amount.saturating_sub(self.amount);
        if more == 0 {
            return true;
        }
        let State { free, max_per_user, users } = &mut *self.quota.0.lock();
        let entry = users.entry(self.user.clone());
        let own = if let Entry::Occupied(own) = &entry { *own.get() } else { 0 };
        let left_by_others = *free + own;
        // A user's only permit may take three quarters, as one request can need more than a share.
        let quarters = if own == self.amount { 3 } else { 1 };
        if own + more > (left_by_others * quarters).div_ceil(4).min(*max_per_user) {
            return false;
        }
        *free -= more;
        entry.insert_entry(own + more);
        self.amount = amount;
        true
    }
}

impl Drop for QuotaPermit {
    fn drop(&mut self) {
        let mut state = self.quota.0.lock();
        state.free += self.amount;
        match state.users.get_mut(&self.user) {
            Some(own) if *own > self.amount => *own -= self.amount,
            _ => _ = state.users.remove(&self.user),
        }
    }
}

/// A quota of bytes, which refuses a request that its user's share cannot hold.
pub(crate) struct MemoryQuota {
    quota: FairQuota,
    total: usize,
    /// What the memory is for, in the error's message.
    purpose: &'static str,
}

impl MemoryQuota {
    /// This much of each request is not charged, so that large ones cannot starve small ones.
    pub(crate) const SMALL_BYTES: usize = 16 << 10;

    pub(crate) fn new(total: usize, purpose: &'static str) -> Self {
        Self { quota: FairQuota::new(total, total), total, purpose }
    }

    /// Grows a request's permit so that it covers `size` bytes.
    pub(crate) fn charge(
        &self,
        user: &UserId,
        permit: &mut Option<QuotaPermit>,
        size: usize,
    ) -> Result<(), Error> {
        // Cap the charge at the largest permit, or a large but legal request could never pass.
        let size = size.min(self.total / 4 * 3).saturating_sub(Self::SMALL_BYTES);
        let empty = || self.quota.empty_permit(user);
        if size == 0 || permit.get_or_insert_with(empty).try_grow_to(size) {
            return Ok(());
        }
        let (megabytes, purpose) = (self.total >> 20, self.purpose);
        let message = format!("this user's share of the {megabytes} MiB for {purpose} is in use");
        Err(Error::new(ErrorCode::UpstreamUnavailable, message))
    }
}

#[cfg(test)]
mod tests {
    use super::FairQuota;
    use crate::caller::UserId;

    #[test]
    fn each_greedy_user_gets_a_quarter_of_what_is_left_and_all_of_it_comes_back() {
        let quota = FairQuota::new(256, usize::MAX);
        let take_all = |name| {
            let user = UserId::new("issuer", "acme", name);
            std::iter::from_fn(|| quota.try_acquire(&user, 1)).collect::<Vec<_>>()
        };
        let held = ["a", "b", "c", "d", "e"].map(take_all);
        assert_eq!(held.each_ref().map(Vec::len), [64, 48, 36, 27, 21]);
        drop(held);
        assert!(quota.0.lock().users.is_empty());

        let user = UserId::new("issuer", "acme", "a");
        let mut only = quota.try_acquire(&user, 100).unwrap();
        assert!(only.try_grow_to(192) && !only.try_grow_to(193));
        assert!(quota.try_acquire(&user, 1).is_none());
    }
}
