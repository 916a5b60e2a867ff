//! Encrypts a cursor whose token may tell of something that the caller does not get.

use std::fmt;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::digest::{SHA256, digest};

#[derive(Clone, PartialEq)]
pub(crate) struct CursorKey([u8; 32]);

impl CursorKey {
    /// The variable that gives several processes the same key.
    pub(crate) const VARIABLE: &str = "TOOLGATE_CURSOR_KEY";
    /// Whoever holds a cursor can test guesses at its key without making a call.
    pub(crate) const MIN_SECRET_BYTES: usize = 32;

    /// Without a secret, the key is random.
    pub(crate) fn new(secret: Option<&str>) -> Self {
        let mut key = [0; 32];
        match secret {
            Some(secret) => key.copy_from_slice(digest(&SHA256, secret.as_bytes()).as_ref()),
            None => aws_lc_rs::rand::fill(&mut key).expect("the system has a source of randomness"),
        }
        Self(key)
    }

    /// `call` must be the same to decrypt. GCM-SIV is safe with a nonce that repeats: it shows only
    /// that two cursors of one call are equal.
    pub(super) fn encrypt(&self, call: &[u8], body: &mut Vec<u8>) {
        let sealed = self.cipher().seal_in_place_append_tag(nonce(call), Aad::from(call), body);
        sealed.expect("a cursor is far below the cipher's limit");
    }

    pub(super) fn decrypt<'b>(&self, call: &[u8], body: &'b mut [u8]) -> Option<&'b [u8]> {
        Some(self.cipher().open_in_place(nonce(call), Aad::from(call), body).ok()?)
    }

    fn cipher(&self) -> LessSafeKey {
        LessSafeKey::new(UnboundKey::new(&AES_256_GCM_SIV, &self.0).expect("the key has 256 bits"))
    }
}

fn nonce(call: &[u8]) -> Nonce {
    let hash = digest(&SHA256, call);
    Nonce::assume_unique_for_key(std::array::from_fn(|index| hash.as_ref()[index]))
}

impl fmt::Debug for CursorKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CursorKey(…)")
    }
}
