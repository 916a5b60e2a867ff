//! Limits the memory of large responses that clients have not read yet.
//!
//! A response already exists when its size is known, so it is counted without waiting. Later calls
//! wait instead, but only while the client keeps reading, because a waiting call holds a
//! concurrency slot. A user whose client has fallen behind is refused. When all the memory is in
//! use, the responses of such users are dropped to make room.
//!
//! An embedder owns the socket, so closing it is not an option. The response stays here, where it
//! can be dropped, and the HTTP server is handed one small chunk at a time.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::caller::UserId;
use crate::error::{Error, ErrorCode};

const TOTAL_BYTES: usize = 64 << 20;
const USER_BYTES: usize = TOTAL_BYTES / 4;
/// A write's result never waits for room. Above this total, even a response that is being read is
/// dropped for it.
const MAX_BYTES: usize = TOTAL_BYTES * 3 / 2;
/// The most memory that one chunk keeps alive.
const CHUNK_BYTES: usize = 256 << 10;
/// A client must read fast enough to finish a response in `READ_TIME`. It has fallen behind when it
/// is `GRACE` later than that pace.
const READ_TIME: Duration = Duration::from_secs(2);
const GRACE: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
pub(crate) struct ResponseBackpressure(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    released: Notify,
}

#[derive(Default)]
struct State {
    /// The total size of the responses in memory.
    total: usize,
    users: HashMap<UserId, UserMemory>,
}

#[derive(Default)]
struct UserMemory {
    responses: Vec<Arc<HeldResponse>>,
    /// The total size of `responses`.
    held: usize,
    /// The size of the dropped responses whose connections are still open. They keep counting, or a
    /// client that reads nothing would get a fresh allowance after every drop.
    dropped: usize,
}

type Pieces = Box<dyn Iterator<Item = Bytes> + Send>;

struct HeldResponse {
    size: usize,
    /// When its client will have fallen behind, unless it reads more.
    due: Mutex<Instant>,
    /// The rest of the current piece, and the later pieces. `None` if the response was dropped.
    unsent: Mutex<Option<(Bytes, Pieces)>>,
}

impl ResponseBackpressure {
    /// A response up to this size fits a socket's buffer, so it is not counted and never waits.
    pub(crate) const SMALL_BYTES: usize = 64 << 10;

    /// Waits until the user may have another response of this size. The error is retryable, so a
    /// write must call this before it is sent, and not after.
    pub(crate) async fn wait_for_room(&self, user: &UserId, bytes: usize) -> Result<(), Error> {
        if bytes <= Self::SMALL_BYTES {
            return Ok(());
        }
        loop {
            let released = self.0.released.notified();
            let Some(due) = self.0.state.lock().make_room(user)? else { return Ok(()) };
            let _ = Box::pin(timeout_at(due, released)).await;
        }
    }

    /// Counts a response of `size` bytes until all of it has been sent, or its connection ends.
    pub(crate) fn hold(
        &self,
        user: &UserId,
        size: usize,
        pieces: impl Iterator<Item = Bytes> + Send + 'static,
    ) -> UnreadResponse {
        let response = Arc::new(HeldResponse {
            size,
            due: Mutex::new(Instant::now() + GRACE),
            unsent: Mutex::new(Some((Bytes::new(), Box::new(pieces)))),
        });
        let mut state = self.0.state.lock();
        while state.total >= MAX_BYTES
            && let Some((_, owner, index)) = state.next_to_drop()
        {
            state.drop_response(&owner, index);
        }
        state.total += size;
        let account = state.users.entry(user.clone()).or_default();
        account.held += size;
        account.responses.push(response.clone());
        UnreadResponse(Arc::new(ResponseGuard {
            backpressure: self.clone(),
            user: user.clone(),
            response,
        }))
    }
}

impl State {
    /// Returns `None` if there is room now, or else the time at which to check again.
    fn make_room(&mut self, user: &UserId) -> Result<Option<Instant>, Error> {
        let now = Instant::now();
        if let Some(own) = self.users.get(user).filter(|own| own.held + own.dropped >= USER_BYTES) {
            let due = own.responses.iter().map(|response| *response.due.lock()).min();
            return due.filter(|due| *due > now && own.dropped == 0).map(Some).ok_or_else(|| {
                let message = format!(
                    "this user has {} MiB of replies that their client has yet to read",
                    USER_BYTES >> 20
                );
                Error::new(ErrorCode::UpstreamUnavailable, message)
            });
        }
        while self.total >= TOTAL_BYTES
            && let Some((due, owner, index)) = self.next_to_drop()
        {
            if due > now {
                return Ok(Some(due));
            }
            self.drop_response(&owner, index);
        }
        Ok(None)
    }

    /// Picks the response whose client is furthest behind. It skips users who hold far less than
    /// the average: their client may be slow, but it is not what fills the memory.
    fn next_to_drop(&self) -> Option<(Instant, UserId, usize)> {
        let mean = self.total / self.users.values().filter(|it| it.held > 0).count().max(1);
        let heavy = self.users.iter().filter(|(_, account)| account.held >= mean / 2);
        let responses = heavy.flat_map(|(user, account)| {
            (account.responses.iter().enumerate())
                .map(move |(index, response)| (*response.due.lock(), user, index))
        });
        responses.min().map(|(due, user, index)| (due, user.clone(), index))
    }

    fn drop_response(&mut self, user: &UserId, index: usize) {
        let account = self.users.get_mut(user).expect("every reply has an account");
        let response = account.responses.swap_remove(index);
        *response.unsent.lock() = None;
        account.held -= response.size;
        account.dropped += response.size;
        self.total -= response.size;
    }
}

/// Iterates over the chunks of a counted response, and yields an error if that is dropped.
pub(crate) struct UnreadResponse(Arc<ResponseGuard>);

impl Iterator for UnreadResponse {
    type Item = io::Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        let response = &self.0.response;
        let mut unsent = response.unsent.lock();
        let Some((piece, later)) = &mut *unsent else {
            return Some(Err(io::Error::other("the reply was dropped, since it was not read")));
        };
        let mut is_whole = false;
        while piece.is_empty() {
            *piece = later.next()?;
            is_whole = piece.len() <= CHUNK_BYTES;
        }
        let bytes = if is_whole {
            std::mem::take(piece)
        } else {
            // Copy the bytes, because a slice would keep the whole piece in memory.
            let copy = Bytes::copy_from_slice(&piece[..piece.len().min(CHUNK_BYTES / 2)]);
            piece.advance(copy.len());
            copy
        };
        let earned = READ_TIME.mul_f64(bytes.len() as f64 / response.size.max(1) as f64);
        let mut due = response.due.lock();
        *due = (*due + earned).min(Instant::now() + GRACE);
        Some(Ok(Chunk { bytes, _guard: self.0.clone() }))
    }
}

/// A chunk keeps its response counted, since the HTTP server may buffer all chunks at once.
pub(crate) struct Chunk {
    bytes: Bytes,
    _guard: Arc<ResponseGuard>,
}

impl AsRef<[u8]> for Chunk {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

struct ResponseGuard {
    backpressure: ResponseBackpressure,
    user: UserId,
    response: Arc<HeldResponse>,
}

impl Drop for ResponseGuard {
    fn drop(&mut self) {
        let Shared { state, released } = &*self.backpressure.0;
        let State { total, users } = &mut *state.lock();
        let Some(account) = users.get_mut(&self.user) else { return };
        match account.responses.iter().position(|response| Arc::ptr_eq(response, &self.response)) {
            Some(index) => {
                account.responses.swap_remove(index);
                account.held -= self.response.size;
                *total -= self.response.size;
            }
            None => account.dropped -= self.response.size,
        }
        if account.responses.is_empty() && account.dropped == 0 {
            users.remove(&self.user);
        }
        released.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use std::iter::once;
    use std::time::Duration;

    use bytes::Bytes;
    use tokio::time::{Instant, sleep};

    use super::{GRACE, MAX_BYTES, ResponseBackpressure, TOTAL_BYTES, USER_BYTES, UnreadResponse};
    use crate::caller::UserId;

    const MIB: usize = 1 << 20;

    fn user(name: impl ToString) -> UserId {
        UserId::new("issuer", "acme", &name.to_string())
    }

    fn hold(
        backpressure: &ResponseBackpressure,
        name: impl ToString,
        size: usize,
    ) -> UnreadResponse {
        backpressure.hold(&user(name), size, once(Bytes::from(vec![0; size])))
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_waits_for_a_client_that_reads_and_is_refused_for_one_that_does_not() {
        let (backpressure, li, began) =
            (ResponseBackpressure::default(), user("li"), Instant::now());
        let response = hold(&backpressure, "li", USER_BYTES);
        let reading = async {
            for _ in response {
                sleep(Duration::from_millis(10)).await;
            }
        };
        let (room, ()) = tokio::join!(backpressure.wait_for_room(&li, MIB), reading);
        assert!(room.is_ok() && began.elapsed() > GRACE * 2);

        let (_unread, began) = (hold(&backpressure, "li", USER_BYTES), Instant::now());
        assert!(backpressure.wait_for_room(&li, MIB).await.unwrap_err().is_retryable());
        backpressure.wait_for_room(&li, ResponseBackpressure::SMALL_BYTES).await.unwrap();
        backpressure.wait_for_room(&user("wang"), MIB).await.unwrap();
        assert_eq!(began.elapsed(), GRACE);
    }

    #[tokio::test(start_paused = true)]
    async fn full_memory_drops_a_heavy_users_reply_and_goes_on_counting_it_against_them() {
        let backpressure = ResponseBackpressure::default();
        let mut light = hold(&backpressure, "light", MIB);
        let mut heavy = Vec::new();
        for name in 0..TOTAL_BYTES / USER_BYTES {
            sleep(GRACE).await;
            heavy.push(hold(&backpressure, name, USER_BYTES));
        }
        let began = Instant::now();
        backpressure.wait_for_room(&user("wang"), MIB).await.unwrap();
        assert_eq!(began.elapsed(), Duration::ZERO);
        assert!(light.all(|chunk| chunk.is_ok()));
        let dropped: Vec<_> = heavy.iter_mut().map(|it| it.next().unwrap().is_err()).collect();
        assert_eq!(dropped, [true, false, false, false]);

        backpressure.wait_for_room(&user(0), MIB).await.unwrap_err();
        drop((light, heavy));
        backpressure.wait_for_room(&user(0), MIB).await.unwrap();
        assert!(backpressure.0.state.lock().users.is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn replies_that_never_waited_are_bounded_too() {
        let backpressure = ResponseBackpressure::default();
        let _unread: Vec<_> = (0..300).map(|_| hold(&backpressure, "li", MIB)).collect();
        assert_eq!(backpressure.0.state.lock().total, MAX_BYTES);
    }
}
