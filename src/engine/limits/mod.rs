//! The limits that stop one user, upstream or slow client from using up a shared resource.

#[cfg(feature = "server")]
pub(super) mod backpressure;
pub(super) mod circuit_breaker;
pub(super) mod concurrency;
pub(super) mod rate_limit;
