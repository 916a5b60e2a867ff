//! An issuer's current keys, from the manifest, from a file that may rotate, or from a JWKS.

use std::sync::Arc;

use parking_lot::Mutex;

use super::jwks::Jwks;
use super::jwt::Signature;
use super::key::{Key, KeyError, KeySet};
use super::refusal;
use crate::error::Error;
use crate::secret::{Secret, SecretSource};
use crate::template::{Part, Text};

type Reader = fn(&str) -> Result<Vec<Key>, KeyError>;

pub(super) enum Keyring {
    Fixed(KeySet),
    Rotating(Rotating),
    Published(Arc<Jwks>),
}

impl Keyring {
    pub(super) fn local(text: &Text, read: Reader) -> Result<Self, KeyError> {
        let content = text.valid_secret();
        let keys = content.as_ref().map_or(Ok(Vec::new()), |it| read(it.expose()))?;
        let keys = KeySet { keys, generation: 0 };
        if !text.parts.iter().any(|part| matches!(part, Part::Secret(SecretSource::File(_)))) {
            return Ok(Self::Fixed(keys));
        }
        let last = Mutex::new((content, Arc::new(keys)));
        Ok(Self::Rotating(Rotating { text: text.clone(), read, last }))
    }

    /// The generation of the current keys, or `None` if they must be fetched first.
    pub(super) fn generation(&self) -> Option<u64> {
        match self {
            Self::Fixed(keys) => Some(keys.generation),
            Self::Rotating(file) => Some(file.current().generation),
            Self::Published(jwks) => jwks.current().map(|keys| keys.generation),
        }
    }

    /// Returns the generation of the keys that verified the signature, or `None` if none did.
    pub(super) async fn verify(&self, signature: &Signature<'_>) -> Result<Option<u64>, Error> {
        match self {
            Self::Fixed(keys) => Ok(keys.verify(signature)),
            Self::Rotating(file) => match file.current() {
                // Return an error, so that the token is not passed on to another issuer's endpoint.
                set if set.keys.is_empty() => Err(refusal("the token cannot be verified")
                    .logged_as("the file of its issuer's key is missing, empty or unusable")),
                set => Ok(set.verify(signature)),
            },
            Self::Published(jwks) => jwks.verify(signature).await,
        }
    }
}

pub(super) struct Rotating {
    text: Text,
    read: Reader,
    last: Mutex<(Option<Secret>, Arc<KeySet>)>,
}

impl Rotating {
    fn current(&self) -> Arc<KeySet> {
        let mut last = self.last.lock();
        let content = self.text.valid_secret();
        if content.as_ref().map(Secret::expose) != last.0.as_ref().map(Secret::expose) {
            // The old key may have been replaced because it leaked, so never fall back on it.
            let keys = content.as_ref().map_or(Ok(Vec::new()), |it| (self.read)(it.expose()));
            let keys = keys.unwrap_or_else(|error| {
                tracing::error!(
                    "an issuer's rotated key is unusable, so its tokens are refused: {error}"
                );
                Vec::new()
            });
            *last = (content, Arc::new(KeySet { keys, generation: last.1.generation + 1 }));
        }
        Arc::clone(&last.1)
    }
}
