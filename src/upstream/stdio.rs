//! stdio: a session is a child process, and a message is a line.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::child::Child;
use super::duplex::{Duplex, Outlet};
use super::link::{Opening, Outcome};
use super::mailbox::{Mailbox, both_ends};
use super::{Access, Fault, Site, era};
use crate::caller::UserId;
use crate::catalog::Command;
use crate::error::Error;
use crate::http::{Buffered, Meter};
use crate::mcp::{Request, Revision};

/// A child may take this long to start even if the first call gives up sooner: `npx` and `uvx`
/// download it first, and would never finish if each call killed them.
pub(super) const MIN_STARTUP_TIME: Duration = Duration::from_secs(30);
/// Older children ignore the probe.
const PROBE_TIMEOUT: Duration = Duration::from_millis(750);

/// The manifest's `env` for one user.
pub(super) fn environment<'a>(
    command: &'a Command,
    access: &Access,
) -> Result<Vec<(&'a str, String)>, Error> {
    let scope = access.principal.trusted();
    let set = command.env.iter().filter_map(|(name, text)| {
        text.render_env(&scope).map(|value| Some((name.as_str(), value?))).transpose()
    });
    set.collect()
}

pub(super) async fn open(opening: Opening, command: &Command) -> Result<Duplex, Fault> {
    let Opening { site, access, revision, place } = opening;
    let env = environment(command, &access.lock())?;
    let place = Arc::new(place);
    let owner = site.session_owner(&access.lock());
    site.children.back_off(&owner).await;
    let start = || start(&site, &owner, command, &env, place.clone());

    let mut child = start()?;
    let initialized = match revision {
        Some(revision) if !revision.is_stateless() => initialize(&site, &child, revision).await?,
        _ => match negotiate(&site, &child).await {
            Ok(None) => return Ok(child),
            Ok(Some(initialized)) => initialized,
            // Some older children exit on a method that they do not know.
            Err(_) if site.spec.protocol.is_none() => {
                child = start()?;
                initialize(&site, &child, Revision::LATEST_WITH_HANDSHAKE).await?
            }
            Err(fault) => return Err(fault),
        },
    };
    site.learn_era(initialized.is_ok().then_some(Revision::LATEST_WITH_HANDSHAKE));
    child.conclude(initialized, HeaderMap::new()).await
}

/// `None` for a stateless child; for an older one, its answer to `initialize`.
async fn negotiate(site: &Site, child: &Duplex) -> Result<Option<Outcome>, Fault> {
    let mut probe =
        std::pin::pin!(child.request(site.request_id(), Request::Discover, HeaderMap::new()));
    let discovered = match timeout(PROBE_TIMEOUT, &mut probe).await {
        Ok(discovered) => discovered?,
        Err(_) if site.spec.protocol.is_some() => probe.await?,
        // Silence is either an older child or a slow start, so ask the old way as well. Should the
        // probe have wedged this child, the next one is spared it.
        Err(_) => {
            site.learn_era(Some(Revision::LATEST_WITH_HANDSHAKE));
            match initialize(site, child, Revision::LATEST_WITH_HANDSHAKE).await? {
                Err(refusal) => match timeout(PROBE_TIMEOUT, probe).await {
                    Ok(discovered) => discovered?,
                    Err(_) => return Ok(Some(Err(refusal))),
                },
                initialized => return Ok(Some(initialized)),
            }
        }
    };
    let revision = site.spec.protocol.unwrap_or_else(|| era::from_discovery(&discovered));
    if revision.is_stateless() {
        site.learn_era(Some(revision));
        return Ok(None);
    }
    initialize(site, child, revision).await.map(Some)
}

async fn initialize(site: &Site, child: &Duplex, revision: Revision) -> Result<Outcome, Fault> {
    child.request_as(revision, site.request_id(), Request::Initialize, HeaderMap::new()).await
}

fn start(
    site: &Arc<Site>,
    owner: &UserId,
    command: &Command,
    env: &[(&str, String)],
    place: Arc<OwnedSemaphorePermit>,
) -> Result<Duplex, Fault> {
    let (mut child, stdin, stdout) =
        Child::spawn(site, command, env).inspect_err(|_| site.children.record_crash(owner))?;
    let mailbox = Mailbox::new(site.spec.max_response_bytes);
    let (lines, queued) = mpsc::channel(16);
    let stop = CancellationToken::new();
    let duplex = Duplex {
        mailbox: mailbox.clone(),
        outlet: Outlet::Pipe(lines.clone()),
        revision: Revision::LATEST,
        _stop: stop.clone().drop_guard(),
    };
    let (site, owner) = (site.clone(), owner.clone());
    site.background.clone().spawn(async move {
        // Leaving this drops both pipes, which is the child's first cue to exit.
        let crashed = tokio::select! {
            biased;
            () = read_lines(site.meter(&owner), stdout, &mailbox, lines) => true,
            () = write_lines(stdin, queued) => true,
            () = stop.cancelled() => false,
            () = child.exited() => true,
        };
        if crashed {
            site.children.record_crash(&owner);
        }
        mailbox
            .close(&Fault::broken("the child exited; `toolgate call --explain` shows its stderr"));
        let status = child.stop().await;
        if crashed {
            tracing::warn!(upstream = site.spec.name, "a child ended by itself: {status}");
        }
        drop(place);
    });
    Ok(duplex)
}

async fn write_lines(mut stdin: ChildStdin, mut lines: mpsc::Receiver<Vec<u8>>) {
    while let Some(mut line) = lines.recv().await {
        line.push(b'\n');
        if stdin.write_all(&line).await.is_err() {
            return;
        }
    }
}

async fn read_lines(
    mut meter: Meter,
    stdout: ChildStdout,
    mailbox: &Mailbox,
    answers: mpsc::Sender<Vec<u8>>,
) {
    let mut stdout = BufReader::with_capacity(64 * 1024, stdout);
    let (mut line, mut too_long) = (Vec::new(), false);
    while let Ok(chunk @ [_, ..]) = stdout.fill_buf().await {
        let end = memchr::memchr(b'\n', chunk);
        let taken = end.unwrap_or(chunk.len());
        line.extend_from_slice(&chunk[..taken]);
        stdout.consume(taken + usize::from(end.is_some()));
        if !too_long {
            meter.charge(taken).await;
            too_long = meter.check().is_err();
            if too_long {
                mailbox.refuse_early(&line);
            }
        }
        if too_long {
            meter.finish();
            line = both_ends(&line);
        }
        if end.is_none() {
            continue;
        }
        let line = std::mem::take(&mut line);
        if std::mem::take(&mut too_long) {
            mailbox.refuse(&line);
        } else if let Some(answer) = mailbox.deliver(Buffered::new(line.into(), &mut meter)) {
            // Waiting for room could deadlock with a child that is not reading.
            let _ = answers.try_send(answer);
        }
    }
}
