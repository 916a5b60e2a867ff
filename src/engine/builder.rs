//! Builds an engine, and starts its background tasks.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;

use super::cache::DEFAULT_CACHE_BYTES;
use super::in_flight::InFlightCalls;
use super::reload::Reloader;
use super::snapshot::Snapshot;
use super::{AuditSink, Core, Engine};
use crate::background::Background;
use crate::catalog::{Code, Environment, Folder, LoadOptions, Loader};
use crate::credential::TokenSource;
use crate::fair_queue::FairQueue;
use crate::http::{Clients, MemoryBudget};
use crate::identity::{ProfileCache, ProfileStore};
use crate::manifest::{Diagnostic, LoadError};
use crate::projection::CursorKey;
use crate::quota::MemoryQuota;
use crate::upstream::SharedResources;

const DEFAULT_RESPONSE_BUDGET: usize = 192 * 1024 * 1024;
const STEP_MEMORY_BYTES: usize = 32 << 20;
/// How often idle sessions and expired tokens are looked for.
const SWEEP_INTERVAL: Duration = Duration::from_millis(250);
/// A sweep of the rate limits visits every counter, so it runs only once in this many rounds.
const ROUNDS_PER_LIMIT_SWEEP: u64 = 120;

/// The settings that do not belong in a manifest. Made by [`Engine::builder`].
#[must_use]
pub struct Builder {
    pub(super) folder: Folder,
    pub(super) options: LoadOptions,
    audit: Vec<Arc<dyn AuditSink>>,
    profiles: Option<Arc<dyn ProfileStore>>,
    token_sources: HashMap<String, Arc<dyn TokenSource>>,
    response_budget: usize,
    cache_size: usize,
    #[cfg(feature = "redis")]
    replicas: Option<Arc<super::replicas::Replicas>>,
    #[cfg(feature = "otel")]
    tracer: Option<opentelemetry::global::BoxedTracer>,
}

impl Engine {
    /// Starts to build an engine over the manifests in `folder`.
    pub fn builder(folder: impl Into<PathBuf>) -> Builder {
        Builder::new(Folder::Disk(folder.into()))
    }

    /// Starts to build an engine over manifests that are held in memory. Each is a file's name and
    /// its text. A name ends in `.yaml` or `.yml`, or in `.lock.json` for a lock file.
    pub fn builder_from_memory(
        files: impl IntoIterator<Item = (impl Into<PathBuf>, impl Into<String>)>,
    ) -> Builder {
        let files = files.into_iter().map(|(name, text)| (name.into(), text.into()));
        Builder::new(Folder::Memory(files.collect()))
    }
}

impl Builder {
    pub(crate) fn new(folder: Folder) -> Self {
        Self {
            folder,
            options: LoadOptions::default(),
            audit: Vec::new(),
            profiles: None,
            token_sources: HashMap::new(),
            response_budget: DEFAULT_RESPONSE_BUDGET,
            cache_size: DEFAULT_CACHE_BYTES,
            #[cfg(feature = "redis")]
            replicas: None,
            #[cfg(feature = "otel")]
            tracer: None,
        }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn options(self, options: LoadOptions) -> Self {
        Self { options, ..self }
    }

    /// Registers one `readOnly: false` tool or one stdio upstream, which are otherwise left out.
    pub fn allow_sensitive(mut self, name: impl Into<String>) -> Self {
        self.options.allow_sensitive.insert(name.into());
        self
    }

    /// Applies the Policy documents in this file, besides those in the folder. The file is reloaded
    /// with the folder. [`build`](Self::build) fails if it is missing, empty or has an error.
    pub fn policy(mut self, file: impl Into<PathBuf>) -> Self {
        self.options.policy_files.push(file.into());
        self
    }

    /// Sets `${NAME}` and `${secret:NAME}`, in place of the process's environment variable.
    pub fn variable(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        if let Environment::Process { overrides } = &mut self.options.environment {
            overrides.insert(name.into(), value.into());
        }
        self
    }

    /// Loads the Identity manifest's issuers and profile lookup and the agents' keys, with their
    /// secrets. [`Engine::authenticate`] and the HTTP routes need it.
    pub fn verify_callers(mut self) -> Self {
        self.options.verify_callers = true;
        self
    }

    /// Loads the Identity manifest's profile lookup, if it has one, but no issuer, gateway or key. What
    /// the lookup returns replaces a caller's own profile.
    pub fn look_up_profiles(mut self) -> Self {
        self.options.look_up_profiles = true;
        self
    }

    /// Adds a sink for audit records. With none, each is a `tracing` event with the target
    /// `toolgate::audit`.
    pub fn audit(mut self, sink: impl AuditSink) -> Self {
        self.audit.push(Arc::new(sink));
        self
    }

    /// Takes `${profile.NAME}` from your own user store. Each profile is cached for 60 seconds.
    pub fn profile_store(mut self, store: impl ProfileStore) -> Self {
        self.profiles = Some(Arc::new(store));
        self
    }

    /// Mints one upstream's tokens with your own code, in place of its manifest's `auth.type`.
    /// [`build`](Self::build) fails if no Upstream has that name, or if it has `session: shared`.
    pub fn token_source(mut self, upstream: impl Into<String>, source: impl TokenSource) -> Self {
        self.token_sources.insert(upstream.into(), Arc::new(source));
        self
    }

    /// Sets the memory that all buffered upstream responses share. The default is 192 MiB.
    pub fn response_budget(mut self, bytes: usize) -> Self {
        self.response_budget = bytes;
        self
    }

    /// Sets the memory for the results of tools that have `cache`. The default is 64 MiB.
    pub fn cache_size(mut self, bytes: usize) -> Self {
        self.cache_size = bytes;
        self
    }

    /// Shares rate limits, logouts and ended conversations with the other replicas through Redis or
    /// Valkey: one server (`redis://`), Sentinel (`redis+sentinel://`) or a cluster (`redis+cluster://`).
    /// Fails only on a malformed URL. An engine starts, and runs, while Redis is down;
    /// but [`build`](Self::build) fails if Redis refuses the password or a right that it needs.
    #[cfg(feature = "redis")]
    pub fn redis(mut self, url: &str) -> std::io::Result<Self> {
        self.replicas = Some(Arc::new(super::replicas::Replicas::new(url)?));
        Ok(self)
    }

    /// Makes an OpenTelemetry span for each call and for each of its steps.
    #[cfg(feature = "otel")]
    pub fn tracer(mut self, tracer: opentelemetry::global::BoxedTracer) -> Self {
        self.tracer = Some(tracer);
        self
    }

    /// Loads the manifests, refusing any error in them. No upstream is contacted before its first call.
    ///
    /// The engine runs its background work on the Tokio runtime that awaits this.
    pub async fn build(self) -> Result<Engine, LoadError> {
        let background = Background::on_this_runtime();

        let folder = match &self.folder {
            Folder::Disk(path) => path.clone(),
            _ => PathBuf::new(),
        };
        let refuse = |code, message: String, fix: &str| {
            Err(LoadError::new(vec![Diagnostic::new(code, &folder, 1, message, fix)]))
        };
        let (secret, least) =
            (self.options.environment.cursor_secret(), CursorKey::MIN_SECRET_BYTES);
        if secret.as_ref().is_some_and(|secret| secret.len() < least) {
            let message =
                format!("the variable {} is shorter than {least} bytes", CursorKey::VARIABLE);
            return refuse(Code::InvalidValue, message, "make one with `openssl rand -hex 32`");
        }
        let core = Arc::new(Core {
            snapshot: ArcSwap::from_pointee(Snapshot::empty()),
            reloader: Reloader::new(Loader::new(self.folder, self.options)),
            in_flight: InFlightCalls::default(),
            shared: SharedResources {
                clients: Clients::default(),
                budget: MemoryBudget::new(self.response_budget),
                background: background.clone(),
                mints: parking_lot::Mutex::default(),
            },
            audit: self.audit,
            profiles: self.profiles.map(|store| Arc::new(ProfileCache::new(store))),
            cache_size: self.cache_size,
            cursor_key: CursorKey::new(secret.as_deref()),
            token_sources: self.token_sources,
            blocking: FairQueue::with_full_shares(),
            step_memory: MemoryQuota::new(STEP_MEMORY_BYTES, "the results of steps"),
            #[cfg(feature = "cli")]
            path_sampler: std::sync::OnceLock::new(),
            #[cfg(feature = "server")]
            backpressure: super::ResponseBackpressure::default(),
            #[cfg(feature = "redis")]
            replicas: self.replicas,
            #[cfg(feature = "otel")]
            tracer: self.tracer,
        });
        let engine = Engine(core);
        engine.reload().await?;
        let declared = &engine.catalog().upstream_origins;
        if let Some(name) = engine.0.token_sources.keys().find(|it| !declared.contains_key(*it)) {
            let message = format!("a token source is set for `{name}`, which is not an Upstream");
            return refuse(Code::UnknownUpstream, message, "give it an Upstream manifest's name");
        }
        let core = Arc::downgrade(&engine.0);
        background.supervise("closes idle sessions", move || sweep(core.clone()));
        #[cfg(feature = "redis")]
        if let Some(replicas) = &engine.0.replicas {
            let core = Arc::downgrade(&engine.0);
            let apply =
                move |it: &_| core.upgrade().iter().for_each(|core| core.apply_revocation(it));
            if let Err(refusal) = replicas.start(&background, apply).await {
                return refuse(Code::RedisRefused, refusal.to_string(), &replicas.rights_needed());
            }
        }
        Ok(engine)
    }
}

async fn sweep(core: Weak<Core>) {
    for round in 1.. {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(snapshot) = core.upgrade().map(|core| core.snapshot.load_full()) else { return };
        snapshot.sweep_upstreams();
        snapshot.sweep_results();
        if round % ROUNDS_PER_LIMIT_SWEEP == 0 {
            snapshot.sweep_limits();
        }
    }
}
