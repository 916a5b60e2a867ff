//! The memory of large replies that their clients have yet to read.
//!
//! A reply exists by the time that its size is known, so it is counted with no wait. It is the calls
//! behind it that wait, within their deadlines, while their answers still count against the budget.

use bytes::Bytes;
use tokio::sync::watch;

const FULL_BYTES: usize = 32 << 20;
/// A reply this small neither counts nor waits: a socket's buffer takes it.
const SMALL_BYTES: usize = 64 << 10;

#[derive(Clone, Default)]
pub(crate) struct Outbox(watch::Sender<usize>);

struct Unread {
    reply: Vec<u8>,
    outbox: Outbox,
}

impl Outbox {
    /// Counts a reply until the last of it has been sent, or given up.
    pub(crate) fn hold(&self, reply: Vec<u8>) -> Bytes {
        if reply.len() <= SMALL_BYTES {
            return reply.into();
        }
        self.0.send_modify(|held| *held += reply.capacity());
        Bytes::from_owner(Unread { reply, outbox: self.clone() })
    }

    pub(crate) async fn room_for(&self, _user: &crate::caller::UserId, bytes: usize) {
        if bytes > SMALL_BYTES {
            let _ = self.0.subscribe().wait_for(|held| *held < FULL_BYTES).await;
        }
    }

    pub(crate) async fn filled(&self) {
        let _ = self.0.subscribe().wait_for(|held| *held >= FULL_BYTES).await;
    }
}

impl AsRef<[u8]> for Unread {
    fn as_ref(&self) -> &[u8] {
        &self.reply
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        self.outbox.0.send_modify(|held| *held -= self.reply.capacity());
    }
}
