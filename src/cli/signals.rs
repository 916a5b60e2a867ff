//! Handles the signals that stop a command or reload the service.

use std::io;
use std::pin::pin;

use futures_util::FutureExt;

use crate::engine::Engine;

/// Completes on Ctrl-C or SIGTERM.
pub(super) async fn stop_requested() -> io::Result<()> {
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

/// Installs the handlers immediately, before the service announces that it is up. The returned
/// future reloads on each SIGHUP, and completes on Ctrl-C or SIGTERM.
pub(super) fn supervise(engine: &Engine) -> io::Result<impl Future<Output = ()> + use<>> {
    let mut stop = Box::pin(stop_requested());
    let is_early = (&mut stop).now_or_never().transpose()?.is_some();
    let reloading = reload_on_hangup(engine.clone())?;
    Ok(async move {
        if !is_early {
            futures_util::future::select(stop, pin!(reloading)).await;
        }
        tracing::info!("stopping; the calls under way will be finished");
    })
}

#[cfg(unix)]
fn reload_on_hangup(engine: Engine) -> io::Result<impl Future<Output = ()>> {
    let mut hangups = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
    Ok(async move {
        while hangups.recv().await.is_some() {
            // The engine logs what changed, or why nothing did.
            let _ = engine.reload().await;
        }
    })
}

#[cfg(not(unix))]
fn reload_on_hangup(_: Engine) -> io::Result<impl Future<Output = ()>> {
    Ok(std::future::pending())
}
