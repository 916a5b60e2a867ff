//! Every integration test, in one binary.

mod commands;
mod first_steps;
mod diff;
mod imports;
mod layout;
mod manifest_tests;
mod manifests;
mod onboarding;
mod reload;
mod replicas;
mod runtime;
mod service;
mod support;
