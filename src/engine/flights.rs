//! The calls under way, so that a logout can reach them and a shutdown can wait for them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::caller::UserId;
use crate::credential::Ticket;
use crate::error::{Error, ErrorCode};

#[derive(Default)]
pub(super) struct Flights {
    state: Mutex<State>,
    emptied: Notify,
}

#[derive(Default)]
struct State {
    tickets: HashMap<UserId, Vec<Arc<Ticket>>>,
    closed: bool,
}

impl Flights {
    pub(super) fn begin<'a>(
        &'a self,
        user: &'a UserId,
        conversation: Option<&str>,
    ) -> Result<Flight<'a>, Error> {
        let ticket =
            Arc::new(Ticket { conversation: conversation.map(Arc::from), ..Ticket::default() });
        let mut state = self.state.lock();
        if state.closed {
            return Err(Error::new(ErrorCode::UpstreamUnavailable, "toolgate is shutting down"));
        }
        state.tickets.entry(user.clone()).or_default().push(ticket.clone());
        Ok(Flight { flights: self, user, ticket })
    }

    pub(super) fn mark_logged_out(&self, user: &UserId) {
        for ticket in self.state.lock().tickets.get(user).into_iter().flatten() {
            ticket.logged_out.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn mark_ended(&self, user: &UserId, conversation: &str) {
        for ticket in self.state.lock().tickets.get(user).into_iter().flatten() {
            if ticket.conversation.as_deref() == Some(conversation) {
                ticket.conversation_ended.store(true, Ordering::Relaxed);
            }
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().closed
    }

    /// Refuses new calls and waits for the rest, each of which has a deadline.
    pub(super) async fn land(&self) {
        loop {
            let emptied = self.emptied.notified();
            {
                let mut state = self.state.lock();
                state.closed = true;
                if state.tickets.is_empty() {
                    return;
                }
            }
            emptied.await;
        }
    }
}

pub(super) struct Flight<'a> {
    flights: &'a Flights,
    user: &'a UserId,
    ticket: Arc<Ticket>,
}

impl Flight<'_> {
    pub(super) fn ticket(&self) -> &Ticket {
        &self.ticket
    }
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        let mut state = self.flights.state.lock();
        let Some(tickets) = state.tickets.get_mut(self.user) else { return };
        tickets.retain(|ticket| !Arc::ptr_eq(ticket, &self.ticket));
        if tickets.is_empty() {
            state.tickets.remove(self.user);
        }
        if state.closed && state.tickets.is_empty() {
            self.flights.emptied.notify_waiters();
        }
    }
}
