//! Bounds on connections. Nobody knows whose one is until it shows a token, so those that have
//! shown none make way for each other, oldest first, and can never shut a user out.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use duly_core::{Name, Uid};
use duly_wire::{Peer, Quota};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use crate::lock;
use crate::problem::{Code, Problem};

const MAX_WITHOUT_A_TOKEN: usize = 256;
const MAX_OF_A_USER: usize = 64;
const MAX_OF_ALL_USERS: usize = 4096;
/// Further bodies of that user wait unread.
const MAX_BODY_BYTES_OF_A_USER: usize = 32 << 20;

/// As one host vouches for them, so that no host can use up a user's share on another.
type User = (Uid, Option<Name>);

pub(super) struct Seats {
    taken: AtomicU64,
    strangers: Mutex<BTreeMap<u64, Arc<Notify>>>,
    of_each: Quota<User>,
    of_all: Arc<Semaphore>,
    bodies: Quota<User>,
}

/// One connection's place.
pub(crate) struct Seat {
    seats: Arc<Seats>,
    number: u64,
    lost: Arc<Notify>,
    permits: Mutex<Option<[OwnedSemaphorePermit; 2]>>,
}

fn user(peer: &Peer) -> User {
    (peer.uid, peer.via.as_ref().map(|host| host.name.clone()))
}

impl Default for Seats {
    fn default() -> Self {
        Self {
            taken: AtomicU64::new(0),
            strangers: Mutex::default(),
            of_each: Quota::new(MAX_OF_A_USER),
            of_all: Arc::new(Semaphore::new(MAX_OF_ALL_USERS)),
            bodies: Quota::new(MAX_BODY_BYTES_OF_A_USER),
        }
    }
}

impl Seats {
    pub fn take(self: &Arc<Self>) -> Arc<Seat> {
        let (number, lost) = (self.taken.fetch_add(1, Ordering::Relaxed), Arc::new(Notify::new()));
        let mut strangers = lock(&self.strangers);
        strangers.insert(number, Arc::clone(&lost));
        if strangers.len() > MAX_WITHOUT_A_TOKEN
            && let Some((_, oldest)) = strangers.pop_first()
        {
            oldest.notify_one();
        }
        Arc::new(Seat { seats: Arc::clone(self), number, lost, permits: Mutex::default() })
    }
}

impl Seat {
    pub async fn lost(&self) {
        self.lost.notified().await;
    }

    /// It counts for the first user who shows a token on it.
    pub fn give_to(&self, peer: &Peer) -> Result<(), Problem> {
        let mut permits = lock(&self.permits);
        if permits.is_some() {
            return Ok(());
        }
        let too_many =
            |whose, most| Code::TooMany.because(format!("{whose} {most} connections open"));
        let own = self.seats.of_each.try_take(user(peer));
        let own = own.ok_or_else(|| too_many("this user has", MAX_OF_A_USER))?;
        let common = Arc::clone(&self.seats.of_all).try_acquire_owned();
        *permits = Some([own, common.map_err(|_| too_many("users have", MAX_OF_ALL_USERS))?]);
        lock(&self.seats.strangers).remove(&self.number);
        Ok(())
    }

    /// Waits until the user may have so many more bytes in memory.
    pub async fn room_for(&self, peer: &Peer, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let share = self.seats.bodies.share(user(peer));
        share.acquire_many_owned(bytes.min(MAX_BODY_BYTES_OF_A_USER) as u32).await.ok()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        lock(&self.seats.strangers).remove(&self.number);
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Waker};

    use super::*;

    fn is_lost(seat: &Seat) -> bool {
        std::pin::pin!(seat.lost()).poll(&mut Context::from_waker(Waker::noop())).is_ready()
    }

    #[test]
    fn strangers_displace_only_each_other_and_each_user_has_a_bound() {
        let (seats, peer) =
            (Arc::new(Seats::default()), |uid| Peer { uid: Uid(uid), gid: 0, via: None });
        let mut own: Vec<_> = (0..MAX_OF_A_USER).map(|_| seats.take()).collect();
        assert!(own.iter().all(|seat| seat.give_to(&peer(1)).is_ok()));
        let flood: Vec<_> = (0..MAX_WITHOUT_A_TOKEN + 2).map(|_| seats.take()).collect();
        assert!(!own.iter().any(|seat| is_lost(seat)));
        assert_eq!([0, 1, 2].map(|at| is_lost(&flood[at])), [true, true, false]);

        assert_eq!(seats.take().give_to(&peer(1)).unwrap_err().code, Code::TooMany);
        assert!(seats.take().give_to(&peer(2)).is_ok());
        own.pop();
        assert!(seats.take().give_to(&peer(1)).is_ok());
    }
}
