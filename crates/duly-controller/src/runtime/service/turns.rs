//! Shares the engine and the readers between users.
//!
//! Each lane is first come, first served, and one user may hold only a small part of it. So the
//! rest of a flood waits behind its own calls, and nobody else's do. Most of a lane is kept for each
//! user's first call, so a few users together cannot fill it either.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use duly_core::{Caller, Role, Uid};
use duly_wire::Fault;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::runtime::lock;

/// How many calls one user may have in a lane or before it.
const BACKLOG: usize = 4096;
/// A call counts once more for each so many bytes that it carries.
const BYTES_A_CALL: usize = 64 << 10;
/// Calls beyond each user's first get one place in so many.
const PLACES_FOR_EACH_FURTHER: usize = 4;

pub(super) struct Lane {
    places: Arc<Semaphore>,
    /// The right to one of the places, for a user who has another already.
    further: Arc<Semaphore>,
    places_each: usize,
    /// By role too, so that a host that is not trusted cannot use up the turns of root or an operator.
    users: Mutex<HashMap<(Uid, Role), Weak<Share>>>,
}

struct Share {
    backlog: Arc<Semaphore>,
    /// The same right, for one call at a time.
    first: Arc<Semaphore>,
    places: Arc<Semaphore>,
}

/// It must last as long as the work does, though the caller may leave.
pub(super) struct Turn {
    _place: Option<[OwnedSemaphorePermit; 2]>,
    _permits: [OwnedSemaphorePermit; 2],
    _share: Arc<Share>,
}

impl Lane {
    pub fn new(places: usize, places_each: usize) -> Self {
        let further = Semaphore::new(places.div_ceil(PLACES_FOR_EACH_FURTHER)).into();
        Self {
            places: Semaphore::new(places).into(),
            further,
            places_each,
            users: Mutex::default(),
        }
    }

    pub async fn turn(&self, caller: &Caller, bytes: usize) -> Result<Turn, Fault> {
        let user = caller.uid;
        let busy =
            || Fault::Unavailable(format!("user {} has too many requests under way", user.0));
        let (share, weight) = (self.share_of((user, caller.role)), 1 + bytes / BYTES_A_CALL);
        let backlog = Arc::clone(&share.backlog).try_acquire_many_owned(weight as u32);
        let backlog = backlog.map_err(|_| busy())?;
        let own = Arc::clone(&share.places).acquire_owned().await.map_err(|_| busy())?;
        // Many users together can fill a lane, and operators must still get in to stop them.
        let place = match caller.is_operator() {
            true => None,
            false => Some(self.place_for(&share).await.ok_or_else(busy)?),
        };
        Ok(Turn { _place: place, _permits: [own, backlog], _share: share })
    }

    async fn place_for(&self, share: &Share) -> Option<[OwnedSemaphorePermit; 2]> {
        let right = tokio::select! {
            biased;
            right = Arc::clone(&share.first).acquire_owned() => right.ok()?,
            right = Arc::clone(&self.further).acquire_owned() => right.ok()?,
        };
        Some([Arc::clone(&self.places).acquire_owned().await.ok()?, right])
    }

    fn share_of(&self, user: (Uid, Role)) -> Arc<Share> {
        let mut users = lock(&self.users);
        users.get(&user).and_then(Weak::upgrade).unwrap_or_else(|| {
            if users.len() == users.capacity() {
                users.retain(|_, share| share.strong_count() > 0);
            }
            let [backlog, first, places] =
                [BACKLOG, 1, self.places_each].map(|it| Arc::new(Semaphore::new(it)));
            let share = Arc::new(Share { backlog, first, places });
            users.insert(user, Arc::downgrade(&share));
            share
        })
    }
}

#[cfg(test)]
mod tests {
    use std::pin::Pin;
    use std::task::{Context, Poll, Waker};

    use super::*;

    const FLOODER: &Caller = &Caller::user(Uid(1000));
    const OTHER: &Caller = &Caller::user(Uid(1001));

    fn poll<T>(call: &mut Pin<Box<impl Future<Output = T>>>) -> Option<T> {
        match call.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(value) => Some(value),
            Poll::Pending => None,
        }
    }

    #[test]
    fn an_operator_gets_into_a_lane_that_users_have_filled() {
        let (lane, root) = (Lane::new(1, 1), Caller::owner(Uid(0)));
        let _held = poll(&mut Box::pin(lane.turn(FLOODER, 0))).unwrap();
        assert!(poll(&mut Box::pin(lane.turn(OTHER, 0))).is_none());
        assert!(poll(&mut Box::pin(lane.turn(&root, 0))).is_some());
    }

    #[test]
    fn a_flood_waits_behind_itself_and_is_refused_past_its_bound() {
        let lane = Lane::new(8, 2);
        let mut flood: Vec<_> = (0..BACKLOG).map(|_| Box::pin(lane.turn(FLOODER, 0))).collect();
        let served: Vec<_> = flood.iter_mut().filter_map(poll).collect();
        assert!(served.len() == 2 && served.iter().all(Result::is_ok));
        let refusal = poll(&mut Box::pin(lane.turn(FLOODER, 0)));
        assert!(matches!(refusal, Some(Err(Fault::Unavailable(_)))));
        assert!(matches!(poll(&mut Box::pin(lane.turn(OTHER, 0))), Some(Ok(_))));
    }

    #[test]
    fn in_a_full_lane_another_user_comes_before_the_rest_of_a_flood() {
        let lane = Lane::new(2, 2);
        let mut flood: Vec<_> = (0..100).map(|_| Box::pin(lane.turn(FLOODER, 0))).collect();
        let mut served: Vec<_> = flood.iter_mut().filter_map(poll).collect();
        let mut other = Box::pin(lane.turn(OTHER, 0));
        assert!(poll(&mut other).is_none());
        served.pop();
        assert_eq!(flood[2..].iter_mut().filter_map(poll).count(), 0);
        assert!(matches!(poll(&mut other), Some(Ok(_))));
    }

    #[test]
    fn several_floods_leave_room_for_another_user_and_all_are_served_in_the_end() {
        let (lane, users) = (Lane::new(48, 6), (2000..2020).map(Uid).map(Caller::user));
        let users: Vec<_> = users.collect();
        let calls = users.iter().flat_map(|user| [user; 10]);
        let mut flood: Vec<_> = calls.map(|user| Box::pin(lane.turn(user, 0))).collect();
        let mut serve = || {
            let mut turns = Vec::new();
            flood.retain_mut(|call| poll(call).map(|turn| turns.push(turn.unwrap())).is_none());
            turns
        };
        let served = serve();
        assert_eq!(served.len(), 20 + 12);
        assert!(matches!(poll(&mut Box::pin(lane.turn(OTHER, 0))), Some(Ok(_))));
        drop(served);
        assert_eq!((0..200).map(|_| serve().len()).sum::<usize>(), 200 - 32);
    }

    #[test]
    fn large_calls_fill_the_backlog_sooner() {
        let lane = Lane::new(400, 100);
        let mut calls: Vec<_> = (0..100).map(|_| Box::pin(lane.turn(FLOODER, 8 << 20))).collect();
        let turns: Vec<_> = calls.iter_mut().filter_map(poll).flatten().collect();
        assert_eq!(turns.len(), 31);
    }
}
