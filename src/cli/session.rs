//! Starts the async runtime and an engine for the duration of one command.

use std::io;
use std::num::NonZeroUsize;

use tokio::runtime;

use super::signals::stop_requested;
use super::telemetry::Telemetry;
use super::{CommandError, GlobalArgs};
use crate::authoring::upstream::{McpUpstream, UpstreamError};
use crate::catalog::{Folder, LoadOptions};
use crate::engine::{Builder, Engine};

/// Builds an engine and runs `work`. It closes sessions and child processes afterwards, even on
/// Ctrl-C.
pub(crate) fn with_engine<T>(
    global: &GlobalArgs,
    options: LoadOptions,
    work: impl AsyncFnOnce(&Engine) -> Result<T, CommandError>,
) -> Result<T, CommandError> {
    with_builder(Engine::builder(&global.manifests).options(options), work)
}

/// Works like [`with_engine`], but the engine has only this upstream.
pub(super) fn with_upstream<T>(
    global: &GlobalArgs,
    upstream: &McpUpstream,
    work: impl AsyncFnOnce(&Engine) -> Result<T, UpstreamError>,
) -> Result<T, CommandError> {
    let builder =
        Builder::new(Folder::Parsed(upstream.own_manifests())).options(global.load_options());
    with_builder(builder, async |engine| Ok(work(engine).await?))
}

fn with_builder<T>(
    builder: Builder,
    work: impl AsyncFnOnce(&Engine) -> Result<T, CommandError>,
) -> Result<T, CommandError> {
    let telemetry = Telemetry::start()?;
    block_on(async {
        let engine = telemetry.attach(builder).build().await?;
        let outcome = tokio::select! {
            biased;
            Ok(()) = stop_requested() => Err(CommandError::Interrupted),
            outcome = work(&engine) => outcome,
        };
        engine.shutdown().await;
        outcome
    })?
}

pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> io::Result<T> {
    run_to_end(runtime::Builder::new_current_thread(), work)
}

/// Uses the multi-threaded runtime only if it `may_spread` and there are several cores. Waking another
/// thread adds to the time of each call.
pub(super) fn run_service<T>(may_spread: bool, work: impl Future<Output = T>) -> io::Result<T> {
    if may_spread && std::thread::available_parallelism().map_or(1, NonZeroUsize::get) > 1 {
        run_to_end(runtime::Builder::new_multi_thread(), work)
    } else {
        block_on(work)
    }
}

fn run_to_end<T>(mut builder: runtime::Builder, work: impl Future<Output = T>) -> io::Result<T> {
    // Tokio's default of 61 interrupts a batch of ready calls to look for more, which costs CPU time.
    let runtime = builder.enable_all().event_interval(255).build()?;
    let outcome = runtime.block_on(work);
    // A DNS lookup that hangs must not keep the process alive.
    runtime.shutdown_background();
    Ok(outcome)
}
