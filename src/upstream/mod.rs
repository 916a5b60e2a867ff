//! Reaching an upstream as one user: sessions, and one file for each transport.
//!
//! A transport makes one attempt and says how it failed. Retries, deadlines and limits are the
//! engine's.

mod child;
mod duplex;
mod era;
mod exchange;
mod fault;
mod link;
mod mailbox;
mod pool;
mod refusal;
mod rest;
mod script;
mod sessions;
mod site;
mod sse;
mod stdio;
mod streamable;
mod tools;

pub(crate) use exchange::{Dispatch, Reply, Request};
pub(crate) use fault::{Cause, Effect, Fault};
pub(crate) use pool::{Pool, Services};
pub(crate) use rest::RestRequest;
pub(crate) use script::Script;
pub(crate) use sessions::Lease;
pub(crate) use site::Access;
use site::Site;
