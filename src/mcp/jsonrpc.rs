//! Encodes JSON-RPC 2.0 messages, for the client and the server alike. Each message is one line.

use crate::json::{Json, write_string};

/// Room for a message without its id and its data.
const ENVELOPE_BYTES: usize = 256;

/// Writes a message member by member. Member names must need no escaping, and an `id` is JSON text.
#[must_use]
pub(crate) struct Encoder {
    out: Vec<u8>,
    open_objects: usize,
}

impl Encoder {
    fn envelope(id: Option<&str>, capacity: usize) -> Self {
        let mut out = Vec::with_capacity(ENVELOPE_BYTES + id.map_or(0, str::len) + capacity);
        out.extend_from_slice(br#"{"jsonrpc":"2.0""#);
        Self { out, open_objects: 1 }.optional("id", id, Self::raw)
    }

    /// Begins a request, or a notification if there is no `id`.
    pub(crate) fn request(id: Option<&str>, method: &str) -> Self {
        Self::envelope(id, ENVELOPE_BYTES).string("method", method)
    }

    /// Begins a response and opens its `result`, with room for `capacity` bytes of members.
    pub(crate) fn result(id: &str, capacity: usize) -> Self {
        Self::envelope(Some(id), capacity).open("result")
    }

    /// Begins a response and leaves its `error` open.
    pub(crate) fn error(id: Option<&str>, code: i64, message: &str) -> Self {
        Self::envelope(id, 0).open("error").raw("code", code.to_string()).string("message", message)
    }

    /// Opens an object, which takes the following members until it is closed.
    pub(crate) fn open(mut self, name: &str) -> Self {
        self.open_objects += 1;
        self.raw(name, "{")
    }

    #[cfg(feature = "server")]
    pub(crate) fn close(mut self) -> Self {
        self.open_objects -= 1;
        self.out.push(b'}');
        self
    }

    /// Adds a member whose value is already JSON text.
    pub(crate) fn raw(mut self, name: &str, json: impl AsRef<[u8]>) -> Self {
        self.member(name).extend_from_slice(json.as_ref());
        self
    }

    pub(crate) fn string(mut self, name: &str, text: &str) -> Self {
        write_string(self.member(name), text);
        self
    }

    pub(crate) fn json(mut self, name: &str, value: &Json) -> Self {
        value.write(self.member(name));
        self
    }

    /// Adds a member with `write`, if it has a value.
    pub(crate) fn optional<T>(
        self,
        name: &str,
        value: Option<T>,
        write: impl FnOnce(Self, &str, T) -> Self,
    ) -> Self {
        match value {
            Some(value) => write(self, name, value),
            None => self,
        }
    }

    /// Closes every open object and returns the message.
    pub(crate) fn finish(mut self) -> Vec<u8> {
        self.out.resize(self.out.len() + self.open_objects, b'}');
        self.out
    }

    /// Returns the bytes so far, for a caller that streams the rest of the message.
    #[cfg(feature = "server")]
    pub(super) fn into_prefix(self) -> Vec<u8> {
        self.out
    }

    fn member(&mut self, name: &str) -> &mut Vec<u8> {
        if self.out.last() != Some(&b'{') {
            self.out.push(b',');
        }
        self.out.push(b'"');
        self.out.extend_from_slice(name.as_bytes());
        self.out.extend_from_slice(b"\":");
        &mut self.out
    }
}
