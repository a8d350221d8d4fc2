//! Users' names. A directory service can be slow, so they are looked up away from the engine.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use duly_core::{Name, Uid};
use nix::unistd::User;

const KEPT_FOR: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Names(Mutex<HashMap<Uid, (Name, Instant)>>);

impl Names {
    /// A user with no entry goes by number.
    pub async fn of(&self, uid: Uid) -> Name {
        if let Some((name, _)) = self.known().get(&uid).filter(|(_, at)| at.elapsed() < KEPT_FOR) {
            return name.clone();
        }
        match tokio::task::spawn_blocking(move || User::from_uid(uid.0.into())).await {
            Ok(Ok(Some(user))) => {
                let name = Name::from(user.name);
                self.known().insert(uid, (name.clone(), Instant::now()));
                name
            }
            _ => uid.0.to_string().into(),
        }
    }

    fn known(&self) -> MutexGuard<'_, HashMap<Uid, (Name, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
