//! Reaching one MCP upstream while the rest of its folder may be unfinished, as `sync` and `add` do.

use std::sync::Arc;

use super::session::with_builder;
use super::{Failure, Global};
use crate::authoring::yaml::one_line;
use crate::caller::Caller;
use crate::catalog::{Environment, Folder, LoadOptions, Loaded, LockFile, Transport};
use crate::engine::{Builder, Engine, Unreached};
use crate::manifest::{File, Kind, LoadError, did_you_mean};

#[derive(Debug, thiserror::Error)]
pub(super) enum Obstacle {
    #[error("no upstream is named `{0}`; {1}")]
    Unknown(String, String),
    #[error(
        "`{0}` is a REST upstream, which has no list of tools; `toolgate import openapi` drafts them"
    )]
    Rest(String),
    #[error(
        "the upstream `{0}` runs a program; allow it with `--allow-sensitive {0}` or TOOLGATE_ALLOW_SENSITIVE"
    )]
    NotAllowed(String),
    #[error(
        "the upstream `{0}` is reached as a user; give `--tenant` and `--user`, and any `--profile` that it needs"
    )]
    NoCaller(String),
}

impl From<Obstacle> for Failure {
    fn from(obstacle: Obstacle) -> Self {
        Self::Usage(Box::new(obstacle))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the upstream `{upstream}` failed: {}{stderr}", one_line(.reason))]
struct Failed {
    upstream: String,
    reason: String,
    stderr: String,
}

/// The whole folder with no variable read, and with what is disabled or sensitive too.
pub(super) fn survey(global: &Global) -> Loaded {
    global.load(LoadOptions { environment: Environment::Offline, ..global.load_options() })
}

/// Checks that `name` is an MCP upstream whose own manifest has no error.
pub(super) fn lock_file<'a>(loaded: &'a Loaded, name: &str) -> Result<&'a LockFile, Failure> {
    let catalog = &loaded.catalog;
    match (catalog.upstreams.get(name).map(|upstream| &upstream.transport), catalog.locks.get(name))
    {
        (Some(Transport::Rest(_)), _) => Err(Obstacle::Rest(name.into()).into()),
        (Some(_), Some(file)) => Ok(file),
        _ if loaded.has_errors() => Err(LoadError::new(loaded.diagnostics.clone()).into()),
        _ => {
            let names = || catalog.upstreams.keys().map(String::as_str);
            let listed =
                || format!("there is `{}`", names().take(20).collect::<Vec<_>>().join("`, `"));
            let fix = match names().next() {
                Some(_) => did_you_mean(name, names()).unwrap_or_else(listed),
                None => "declare it in a document with `kind: Upstream`".into(),
            };
            Err(Obstacle::Unknown(name.into(), fix).into())
        }
    }
}

/// The files of a folder that holds only this upstream, enabled.
pub(super) fn alone(loaded: &Loaded, name: &str) -> Vec<Arc<File>> {
    let mut documents = loaded.documents();
    let found =
        documents.find(|(_, it)| it.kind() == Some(Kind::Upstream) && it.name() == Some(name));
    found.map(|(file, document)| Arc::new(file.only_enabled(document))).into_iter().collect()
}

/// Runs `work` on an engine with that upstream alone, so that no other's variables are needed.
pub(super) fn with_upstream<T>(
    global: &Global,
    loaded: &Loaded,
    name: &str,
    caller: Option<&Caller>,
    work: impl AsyncFnOnce(&Engine) -> Result<T, Unreached>,
) -> Result<T, Failure> {
    let builder = Builder::new(Folder::Parsed(alone(loaded, name))).options(global.load_options());
    with_builder(builder, async |engine| {
        if !engine.catalog().upstreams.contains_key(name) {
            return Err(Obstacle::NotAllowed(name.into()).into());
        }
        if caller.is_none() && engine.needs_caller(name) {
            return Err(Obstacle::NoCaller(name.into()).into());
        }
        work(engine).await.map_err(|unreached| {
            let lines =
                unreached.stderr.trim().lines().map(|line| format!("\n  | {}", one_line(line)));
            let (upstream, stderr) = (name.to_owned(), lines.collect());
            Failure::Other(Box::new(Failed { upstream, reason: unreached.to_string(), stderr }))
        })
    })
}
