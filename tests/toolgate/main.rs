//! Every integration test, in one binary.

mod manifests;
mod support;
