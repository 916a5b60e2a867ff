//! Values that must not be printed, and the files that they rotate in.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA256, digest};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};

/// How long a secret file's content is used before the file is read again.
const REREAD_AFTER: Duration = Duration::from_millis(250);

/// A token or a key. It has no `Display` and no `Serialize`, and is wiped when the last copy goes.
#[derive(Clone)]
pub struct Secret(Arc<SecretString>);

impl Secret {
    /// Wraps a value.
    pub fn new(value: impl Into<String>) -> Self {
        Self(Arc::new(value.into().into()))
    }

    /// The value itself.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// Compares digests, so that the time taken shows neither where the two differ nor a length.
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
        let last = Mutex::new((Instant::now(), read(&path)?));
        Ok(Self::File(Arc::new(SecretFile { path, last })))
    }

    pub(crate) fn current(&self) -> Secret {
        match self {
            Self::Fixed(secret) => secret.clone(),
            Self::File(file) => file.current(),
        }
    }
}

/// A rotated file is the same source, so rotation drops no token or session.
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
    last: Mutex<(Instant, Secret)>,
}

impl SecretFile {
    fn current(&self) -> Secret {
        let mut last = self.last.lock();
        if last.0.elapsed() >= REREAD_AFTER {
            last.0 = Instant::now();
            // A file is briefly missing or empty while it is replaced; the old value serves meanwhile.
            if let Ok(secret) = read(&self.path) {
                last.1 = secret;
            }
        }
        last.1.clone()
    }
}

fn read(path: &Path) -> io::Result<Secret> {
    let text = SecretString::from(std::fs::read_to_string(path)?);
    match text.expose_secret().trim_start_matches('\u{feff}').trim() {
        "" => Err(io::Error::new(io::ErrorKind::InvalidData, "the file is empty")),
        value => Ok(Secret::new(value)),
    }
}
