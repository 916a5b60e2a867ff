//! What keeps one user, one upstream or one slow client from taking everything.

pub(super) mod breaker;
pub(super) mod gate;
pub(super) mod outbox;
pub(super) mod rate;
