//! Secrets, which must never be printed, and the files from which they are re-read as they rotate.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA256, digest};
use parking_lot::{Mutex, MutexGuard};
use secrecy::{ExposeSecret, SecretString};

/// How long a secret file's content is used before the file is read again.
const REREAD_AFTER: Duration = Duration::from_millis(250);
/// How often a secret file is read while nothing asks for it.
const POLL_EVERY: Duration = Duration::from_millis(500);
/// How long a secret stays valid after the last good read of its file. A file is briefly missing or
/// empty while it is replaced; if it stays so, the secret is revoked within 2 s.
const GRACE: Duration = Duration::from_millis(1500);

/// A token or a key. It has no `Display` and no `Serialize`, and is wiped when the last copy goes.
#[derive(Clone)]
pub struct Secret(Arc<SecretString>);

impl Secret {
    /// Wraps a value.
    pub fn new(value: impl Into<String>) -> Self {
        Self(Arc::new(value.into().into()))
    }

    /// Returns the secret text.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// Compares digests in constant time, so that timing reveals neither content nor length.
    pub(crate) fn matches(&self, other: &str) -> bool {
        let [ours, theirs] = [self.expose(), other].map(|text| digest(&SHA256, text.as_bytes()));
        verify_slices_are_equal(ours.as_ref(), theirs.as_ref()).is_ok()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(…)")
    }
}

/// Where a manifest's secret comes from.
#[derive(Clone, Debug)]
pub(crate) enum SecretSource {
    Fixed(Secret),
    File(Arc<SecretFile>),
}

impl SecretSource {
    /// Reads `path` now, and again whenever the value is wanted and the last read is stale.
    pub(crate) fn file(path: PathBuf) -> io::Result<Self> {
        let (secret, now) = (read(&path)?, Instant::now());
        let state = FileState { secret, confirmed: now, attempted: now, is_revoked: false };
        let file = Arc::new(SecretFile { path, state: Mutex::new(state) });
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(poll(Arc::downgrade(&file)));
        }
        Ok(Self::File(file))
    }

    /// Returns the latest value, even if it has been revoked. Use this for checks at load time and
    /// for redaction; to authenticate, use [`valid`](Self::valid).
    pub(crate) fn current(&self) -> Secret {
        match self {
            Self::Fixed(secret) => secret.clone(),
            Self::File(file) => file.refresh().secret.clone(),
        }
    }

    /// Returns `None` while the secret's file is deleted, empty or unreadable.
    pub(crate) fn valid(&self) -> Option<Secret> {
        match self {
            Self::Fixed(secret) => Some(secret.clone()),
            Self::File(file) => {
                let state = file.refresh();
                (!state.is_revoked).then(|| state.secret.clone())
            }
        }
    }
}

/// File sources are compared by path, so that a rotation drops no token or session.
impl PartialEq for SecretSource {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Fixed(a), Self::Fixed(b)) => a.matches(b.expose()),
            (Self::File(a), Self::File(b)) => a.path == b.path,
            _ => false,
        }
    }
}

#[derive(Debug)]
pub(crate) struct SecretFile {
    path: PathBuf,
    state: Mutex<FileState>,
}

#[derive(Debug)]
struct FileState {
    secret: Secret,
    /// When the file last held `secret`.
    confirmed: Instant,
    attempted: Instant,
    is_revoked: bool,
}

impl SecretFile {
    fn refresh(&self) -> MutexGuard<'_, FileState> {
        let mut state = self.state.lock();
        let now = Instant::now();
        if now - state.attempted < REREAD_AFTER {
            return state;
        }
        state.attempted = now;
        match read(&self.path) {
            Ok(secret) => (state.secret, state.confirmed, state.is_revoked) = (secret, now, false),
            Err(error) if !state.is_revoked && now - state.confirmed > GRACE => {
                state.is_revoked = true;
                let path = self.path.display();
                tracing::warn!(
                    "the secret in `{path}` is refused until the file can be read: {error}"
                );
            }
            Err(_) => {}
        }
        state
    }
}

/// Keeps reading the file while no call does. Otherwise the first call after a quiet hour could not
/// tell a file that is being replaced from one that was deleted long ago.
async fn poll(file: Weak<SecretFile>) {
    loop {
        tokio::time::sleep(POLL_EVERY).await;
        let Some(file) = file.upgrade() else { return };
        drop(file.refresh());
    }
}

fn read(path: &Path) -> io::Result<Secret> {
    let text = SecretString::from(std::fs::read_to_string(path)?);
    match text.expose_secret().trim_start_matches('\u{feff}').trim() {
        "" => Err(io::Error::new(io::ErrorKind::InvalidData, "the file is empty")),
        value => Ok(Secret::new(value)),
    }
}
