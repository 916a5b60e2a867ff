//! Reaching an upstream as one user: sessions, and one file for each transport.
//!
//! A transport makes one attempt and says how it failed. Retries, deadlines and limits are the
//! engine's.

mod child_process;
mod client;
mod connection;
mod context;
mod duplex;
mod error;
mod error_response;
mod message;
mod mock;
mod pending;
mod rest;
mod session_pool;
mod sse;
mod stdio;
mod streamable;
mod tools;
mod version_negotiation;

pub(crate) use client::{SharedResources, UpstreamClient};
use context::UpstreamContext;
pub(crate) use context::UserAccess;
pub(crate) use error::{AttemptError, Cause, Effect};
pub(crate) use message::{Request, SendOptions, UpstreamResponse};
pub(crate) use mock::MockUpstream;
pub(crate) use rest::RestRequest;
pub(crate) use session_pool::Lease;
