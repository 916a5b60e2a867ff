//! Running an engine for the length of one command.

use std::io;

use super::telemetry::Telemetry;
use super::{Failure, Global};
use crate::catalog::{Catalog, LoadOptions, Withheld, WithheldReason};
use crate::engine::{Builder, Engine};

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub(super) struct Interrupted;

/// Builds an engine, does the work, and then closes its sessions and children, also on Ctrl-C.
pub(crate) fn with_engine<T>(
    global: &Global,
    options: LoadOptions,
    work: impl AsyncFnOnce(&Engine) -> Result<T, Failure>,
) -> Result<T, Failure> {
    with_builder(Engine::builder(&global.manifests).options(options), work)
}

/// The same, for an engine over something other than the manifest folder.
pub(super) fn with_builder<T>(
    builder: Builder,
    work: impl AsyncFnOnce(&Engine) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let telemetry = Telemetry::start()?;
    block_on(async {
        let engine = telemetry.attach(builder).build().await?;
        let outcome = tokio::select! {
            biased;
            Ok(()) = stop_requested() => Err(Failure::Other(Box::new(Interrupted))),
            outcome = work(&engine) => outcome,
        };
        engine.shutdown().await;
        outcome
    })?
}

pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> io::Result<T> {
    Ok(run_to_end(tokio::runtime::Builder::new_current_thread().enable_all().build()?, work))
}

pub(super) fn run_to_end<T>(runtime: tokio::runtime::Runtime, work: impl Future<Output = T>) -> T {
    let outcome = runtime.block_on(work);
    // A name lookup that hangs must not keep the process alive.
    runtime.shutdown_background();
    outcome
}

/// Ctrl-C, or SIGTERM.
pub(crate) async fn stop_requested() -> io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            interrupted = tokio::signal::ctrl_c() => interrupted,
            _ = terminate.recv() => Ok(()),
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}

/// Says which sensitive things were left out, and how to let them in.
pub(crate) fn note_sensitive(catalog: &Catalog) {
    let is_itself = |withheld: &&Withheld| matches!(&withheld.reason, WithheldReason::NotAllowed(name) if *name == withheld.name);
    catalog.withheld.iter().filter(is_itself).for_each(note);
}

/// Says why something that a manifest declares is not offered.
pub(crate) fn note(withheld: &Withheld) {
    let Withheld { name, is_upstream, reason, origin, .. } = withheld;
    let why = match reason {
        WithheldReason::Disabled => format!("`enabled` is false in {}", origin.file.display()),
        WithheldReason::UpstreamDisabled(upstream) => {
            format!("its upstream `{upstream}` is not enabled")
        }
        WithheldReason::NotAllowed(needed) => {
            let what = match (is_upstream, needed == name) {
                (true, _) => "it runs a program",
                (false, true) => "it is not read-only",
                (false, false) => "its upstream runs a program",
            };
            format!(
                "{what}; allow it with `--allow-sensitive {needed}` or TOOLGATE_ALLOW_SENSITIVE"
            )
        }
    };
    anstream::eprintln!(
        "note: the {} `{name}` is left out: {why}",
        if *is_upstream { "upstream" } else { "tool" }
    );
}
