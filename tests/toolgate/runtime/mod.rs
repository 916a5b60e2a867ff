//! The engine at work, through the library's API, against upstreams that behave as real ones do.

mod audit;
mod auth;
mod bodies;
mod cache;
mod charsets;
mod comma_lists;
mod crowding;
mod embedders;
mod embedding_api;
mod eras;
mod error_messages;
mod event_streams;
mod filter_strings;
mod http2;
mod large_responses;
mod leaks;
mod limits;
mod logins;
mod network;
mod quirks;
mod rest;
mod results;
mod retries;
mod secrets;
mod sessions;
mod shares;
mod shown_errors;
#[cfg(unix)]
mod stdio;
mod streamable;
mod tenants;
mod tls;
mod token_services;
mod tokens;
mod views;
mod withheld_arguments;
mod writes;

use std::time::Duration;

use crate::support::{ENSURE, Wire};

/// The right answer to a call, which projects to `{"total": 7}`.
const ANSWER: &str =
    r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[],"structuredContent":{"total":7}}}"#;
/// The probe that tells which era a server is of.
const DISCOVER: &str = "server/discover";
/// Past the `timeout` of the upstreams that `Manifests` writes.
const PAST_THE_DEADLINE: Duration = Duration::from_secs(31);

/// `ENSURE` with more laid over it.
fn ensure(yaml: &str) -> String {
    format!("{ENSURE}\n---\n{yaml}")
}

/// The same, on the wires that take a token.
fn signed_in(wire: Wire, yaml: &str) -> String {
    if wire == Wire::Stdio { yaml.into() } else { ensure(yaml) }
}
