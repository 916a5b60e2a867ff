//! What keeps one user, one upstream or one slow client from taking everything.

pub(super) mod backpressure;
pub(super) mod circuit_breaker;
pub(super) mod concurrency;
pub(super) mod rate_limit;
