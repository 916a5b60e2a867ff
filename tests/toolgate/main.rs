//! Every integration test, in one binary.

mod manifests;
mod support;
mod commands;
mod reload;
mod replicas;
mod layout;
