//! Enforces `maxConcurrency`: it limits an upstream's concurrent calls, gives each user a fair
//! share of the slots, and keeps a bounded queue for the other calls. A tenant may use every slot only
//! while no other has called, and its queued calls do not stand in front of another tenant's.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use crate::caller::UserId;
use crate::error::{Error, ErrorCode};
use crate::per_user::SHARES;

/// The queue holds this many calls for each slot, and at least `MIN_QUEUE`.
const QUEUE_PER_SLOT: usize = 4;
const MIN_QUEUE: usize = 128;

pub(crate) struct ConcurrencyLimiter {
    slots: Semaphore,
    size: usize,
    share: usize,
    queue: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The number of calls that are running or queued.
    present: usize,
    users: Shares<UserId>,
    tenants: Shares<String>,
    first_tenant: Option<String>,
    has_several_tenants: bool,
}

/// For each party that has calls here: their number, and the slots that they may hold or wait for.
#[derive(Default)]
struct Shares<K>(HashMap<K, (usize, Arc<Semaphore>)>);

impl<K: Eq + Hash> Shares<K> {
    fn present<Q: Eq + Hash + ?Sized>(&self, party: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        self.0.get(party).map_or(0, |(present, _)| *present)
    }

    fn join<Q: Eq + Hash + ToOwned<Owned = K> + ?Sized>(
        &mut self,
        party: &Q,
        slots: usize,
    ) -> Arc<Semaphore>
    where
        K: Borrow<Q>,
    {
        if let Some((present, own)) = self.0.get_mut(party) {
            *present += 1;
            return own.clone();
        }
        let own = Arc::new(Semaphore::new(slots));
        self.0.insert(party.to_owned(), (1, own.clone()));
        own
    }

    fn leave<Q: Eq + Hash + ?Sized>(&mut self, party: &Q)
    where
        K: Borrow<Q>,
    {
        match self.0.get_mut(party) {
            Some((present @ 2.., _)) => *present -= 1,
            _ => drop(self.0.remove(party)),
        }
    }
}

impl ConcurrencyLimiter {
    pub(crate) fn new(max_concurrency: usize, shared_slots: usize) -> Self {
        let size = max_concurrency.clamp(1, Semaphore::MAX_PERMITS / (2 * QUEUE_PER_SLOT));
        Self {
            slots: Semaphore::new(size),
            size,
            share: (shared_slots.min(size) / SHARES).max(1),
            queue: (size * QUEUE_PER_SLOT).max(MIN_QUEUE),
            state: Mutex::default(),
        }
    }

    pub(crate) fn in_flight(&self) -> usize {
        self.size - self.slots.available_permits()
    }

    /// Joins the queue, or fails at once if that is full.
    pub(crate) fn join<'a>(&'a self, user: &'a UserId) -> Result<Permit<'a>, Error> {
        let Self { share, queue, .. } = *self;
        let mut state = self.state.lock();
        // A little more room is kept for the tenants that have next to nothing here.
        let extra =
            || if state.tenants.present(user.tenant()) < share { queue / SHARES } else { 0 };
        if state.present >= self.size + queue && state.present >= self.size + queue + extra() {
            return Err(full(
                "the upstream is overloaded: its `maxConcurrency` and its queue are full",
            ));
        }
        if state.users.present(user) >= share + queue / SHARES {
            return Err(full(
                "this user's share of the upstream's `maxConcurrency` and of its queue is full",
            ));
        }
        state.present += 1;
        let State { users, tenants, first_tenant, has_several_tenants, .. } = &mut *state;
        let (tenant, tenant_share) = (user.tenant(), self.size - self.size / SHARES);
        if !*has_several_tenants && first_tenant.get_or_insert_with(|| tenant.into()) != tenant {
            *has_several_tenants = true;
            // The calls that are here keep the old share, and later ones get the new.
            tenants.0.values_mut().for_each(|(_, own)| *own = Semaphore::new(tenant_share).into());
        }
        let slots = if *has_several_tenants { tenant_share } else { self.size };
        let shares = [users.join(user, share), tenants.join(tenant, slots)];
        Ok(Permit { limiter: self, user, shares: Some(shares), permits: None })
    }
}

fn full(cause: &'static str) -> Error {
    let message = "too many calls are waiting for the upstream; try again shortly";
    Error::new(ErrorCode::UpstreamUnavailable, message)
        .logged_as(cause)
        .with_retry_after(Duration::from_secs(1))
}

/// A call's entry in the queue. After [`wait`](Self::wait), it also holds a concurrency slot.
pub(crate) struct Permit<'a> {
    limiter: &'a ConcurrencyLimiter,
    user: &'a UserId,
    /// The user's and the tenant's, until the call waits for them.
    shares: Option<[Arc<Semaphore>; 2]>,
    permits: Option<([OwnedSemaphorePermit; 2], SemaphorePermit<'a>)>,
}

impl Permit<'_> {
    pub(crate) async fn wait(&mut self) {
        let Some([user, tenant]) = self.shares.take() else { return };
        // Wait for the user's share first, and then for the tenant's, so that the backlog of either
        // does not delay others.
        let own = user.acquire_owned().await.ok().zip(tenant.acquire_owned().await.ok());
        self.permits = own.map(Into::into).zip(self.limiter.slots.acquire().await.ok());
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.permits = None;
        let mut state = self.limiter.state.lock();
        state.present -= 1;
        state.users.leave(self.user);
        state.tenants.leave(self.user.tenant());
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::{ConcurrencyLimiter, UserId};

    #[test]
    fn a_tenant_that_fills_the_queue_does_not_keep_another_from_the_next_slot() {
        let limiter = ConcurrencyLimiter::new(4, 4);
        let north = Vec::from_iter((0..200).map(|n| UserId::new("", "north", &n.to_string())));
        let mut permits = Vec::from_iter(north.iter().map_while(|user| limiter.join(user).ok()));
        assert_eq!(permits.len(), 4 + 128);
        let mut queued = permits.split_off(4);
        assert!(permits.iter_mut().all(|permit| permit.wait().now_or_never().is_some()));
        let mut waits = Vec::from_iter(queued.iter_mut().map(|permit| Box::pin(permit.wait())));
        assert!(waits.iter_mut().all(|wait| wait.now_or_never().is_none()));

        let south = UserId::new("", "south", "li");
        let mut permit = limiter.join(&south).unwrap();
        let mut wait = Box::pin(permit.wait());
        assert!((&mut wait).now_or_never().is_none());
        permits.pop();
        assert!(wait.now_or_never().is_some());
    }

    #[test]
    fn a_tenant_whose_calls_stall_leaves_slots_to_another_that_has_called() {
        let (limiter, south) = (ConcurrencyLimiter::new(8, 8), UserId::new("", "south", "li"));
        let north = Vec::from_iter((0..20).map(|n| UserId::new("", "north", &n.to_string())));
        let _earlier = limiter.join(&north[0]).unwrap();
        drop(limiter.join(&south));
        let mut stalled = Vec::from_iter(north.iter().map(|user| limiter.join(user).unwrap()));
        assert_eq!(stalled.iter_mut().filter_map(|it| it.wait().now_or_never()).count(), 6);
        assert!(limiter.join(&south).unwrap().wait().now_or_never().is_some());
    }
}
