//! Users' names and groups, from NSS. A directory service can be slow or away, so it is asked on
//! threads of its own, and nobody waits long for it.

use std::collections::HashMap;
use std::ffi::CString;
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use duly_core::{Name, Uid};
use duly_wire::Fault;
use nix::errno::Errno;
use nix::unistd::{Gid, Group, User, getgrouplist};
use tokio::sync::{Semaphore, watch};

use super::lock;

const KEPT_FOR: Duration = Duration::from_secs(60);
/// A submission may need three answers, within the 8 s that a client gives it.
const PATIENCE: Duration = Duration::from_secs(2);
const MAX_THREADS: usize = 16;
const MAX_KEYS: usize = 1 << 17;

/// A group's number, and its name or else the number again.
pub(super) type Groups = Vec<(u32, Name)>;

#[derive(Default)]
pub(super) struct Names {
    users: Cache<Uid, Name>,
    memberships: Cache<Uid, Groups>,
    groups: Cache<u32, Name>,
}

impl Names {
    /// A user with no entry goes by number.
    pub async fn of(&self, uid: Uid) -> Result<Name, Fault> {
        let name =
            |uid: Uid| Some(user(uid)?.map_or_else(|| uid.0.to_string(), |it| it.name).into());
        self.users.get(uid, name).await.ok_or_else(away)
    }

    /// Those that the directory lists for the user.
    pub async fn groups_of(&self, uid: Uid) -> Result<Groups, Fault> {
        self.memberships.get(uid, memberships).await.ok_or_else(away)
    }

    pub async fn of_group(&self, gid: u32) -> Result<Name, Fault> {
        self.groups.get(gid, group).await.ok_or_else(away)
    }
}

/// To go by number instead would let a job past the limits that are set on its owner's name.
fn away() -> Fault {
    Fault::Unavailable("the controller's directory of users does not answer".into())
}

/// `None` if the directory fails. Name services differ in how they say that there is no entry.
fn entry<T>(answer: nix::Result<Option<T>>) -> Option<Option<T>> {
    answer.or_else(|it| matches!(it, Errno::ENOENT | Errno::ESRCH).then_some(None).ok_or(it)).ok()
}

fn user(uid: Uid) -> Option<Option<User>> {
    entry(User::from_uid(uid.0.into()))
}

fn group(gid: u32) -> Option<Name> {
    Some(entry(Group::from_gid(gid.into()))?.map_or_else(|| gid.to_string(), |it| it.name).into())
}

fn memberships(uid: Uid) -> Option<Groups> {
    let Some(user) = user(uid)? else { return Some(Vec::new()) };
    let ids = getgrouplist(&CString::new(user.name).ok()?, user.gid).ok()?;
    ids.into_iter().map(Gid::as_raw).map(|gid| Some((gid, group(gid)?))).collect()
}

struct Cache<K, V> {
    entries: Arc<Mutex<HashMap<K, Entry<V>>>>,
    threads: Arc<Semaphore>,
    kept_for: Duration,
    patience: Duration,
}

struct Entry<V> {
    /// It outlasts its time while the directory fails.
    last: Option<(V, Instant)>,
    /// A lookup that is under way: when it began, and what closes when it ends.
    flight: Option<(Instant, watch::Receiver<()>)>,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        let threads = Arc::new(Semaphore::new(MAX_THREADS));
        Self { entries: Arc::default(), threads, kept_for: KEPT_FOR, patience: PATIENCE }
    }
}

impl<K: Copy + Eq + Hash + Send + 'static, V: Clone + Send + 'static> Cache<K, V> {
    async fn get(
        &self,
        key: K,
        look_up: impl FnOnce(K) -> Option<V> + Send + 'static,
    ) -> Option<V> {
        let (began, mut flight) = {
            let mut entries = lock(&self.entries);
            if entries.len() >= MAX_KEYS && !entries.contains_key(&key) {
                entries.retain(|_, it| it.flight.is_some());
            }
            let entry = entries.entry(key).or_insert(Entry { last: None, flight: None });
            if let Some((value, _)) =
                entry.last.as_ref().filter(|it| it.1.elapsed() < self.kept_for)
            {
                return Some(value.clone());
            }
            entry.flight.get_or_insert_with(|| (Instant::now(), self.begin(key, look_up))).clone()
        };
        _ = tokio::time::timeout_at((began + self.patience).into(), flight.changed()).await;
        lock(&self.entries).get(&key)?.last.as_ref().map(|(value, _)| value.clone())
    }

    fn begin(
        &self,
        key: K,
        look_up: impl FnOnce(K) -> Option<V> + Send + 'static,
    ) -> watch::Receiver<()> {
        let (entries, threads) = (Arc::clone(&self.entries), Arc::clone(&self.threads));
        let ((over, flight), patience) = (watch::channel(()), self.patience);
        tokio::spawn(async move {
            let (answer, answered) = tokio::sync::oneshot::channel();
            let turn = tokio::time::timeout(patience, threads.acquire_owned()).await.ok();
            let work = turn.map(|turn| move || drop((answer.send(look_up(key)), turn)));
            let is_begun = work
                .is_some_and(|it| thread::Builder::new().name("names".into()).spawn(it).is_ok());
            let value = if is_begun { answered.await.ok().flatten() } else { None };
            if let Some(entry) = lock(&entries).get_mut(&key) {
                entry.last = value.map(|it| (it, Instant::now())).or(entry.last.take());
                entry.flight = None;
            }
            drop(over);
        });
        flight
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    const EVER: Duration = Duration::from_secs(600);

    #[tokio::test]
    async fn an_answer_is_kept_and_a_failure_is_not() {
        let cache = Cache { patience: EVER, ..Cache::default() };
        assert_eq!(cache.get(1, |_| None).await, None);
        assert_eq!(cache.get(1, |_| Some("ada")).await, Some("ada"));
        assert_eq!(cache.get(1, |_| Some("asked again")).await, Some("ada"));
    }

    #[tokio::test]
    async fn a_directory_that_hangs_is_asked_once_and_its_last_answer_stands() {
        let mut cache = Cache { kept_for: Duration::ZERO, patience: EVER, ..Cache::default() };
        assert_eq!(cache.get(1, |_| Some("ada")).await, Some("ada"));
        assert_eq!(cache.get(1, |_| None).await, Some("ada"));

        cache.patience = Duration::from_millis(10);
        let (release, released) = mpsc::channel();
        assert_eq!(cache.get(1, move |_| released.recv().ok()).await, Some("ada"));
        assert_eq!(cache.get(1, |_| Some("asked again")).await, Some("ada"));

        cache.patience = EVER;
        assert_eq!(cache.get(2, |_| Some("bob")).await, Some("bob"));
        release.send("renamed").unwrap();
        assert_eq!(cache.get(1, |_| Some("renamed")).await, Some("renamed"));
    }
}
