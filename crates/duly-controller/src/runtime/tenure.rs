//! How sure a controller is that it leads. Safety never rests on this, but on the store's check of
//! each write. It only sends agents to look for the true leader.

use tokio::sync::watch;

use super::stepper::Mailbox;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hold {
    Sure,
    /// Its lease could not be renewed in time, so another may have taken it.
    Lapsed,
    Lost,
}

/// The cluster's other controllers.
#[derive(Clone, Default)]
pub(super) struct Rivals {
    /// Where hosts reach them.
    pub addresses: Vec<String>,
    /// One of them is alive, and hosts reach it by another way than this controller.
    pub has_standby_elsewhere: bool,
}

#[derive(Clone)]
pub(super) struct Tenure(Option<(watch::Receiver<Hold>, watch::Receiver<Rivals>)>);

impl Tenure {
    /// For a store that admits one controller.
    pub fn unrivalled() -> Self {
        Self(None)
    }

    pub fn leased(holds: watch::Receiver<Hold>, rivals: watch::Receiver<Rivals>) -> Self {
        Self(Some((holds, rivals)))
    }

    pub fn has_rivals(&self) -> bool {
        self.0.is_some()
    }

    pub fn rivals(&self) -> Rivals {
        self.0.as_ref().map(|(_, rivals)| rivals.borrow().clone()).unwrap_or_default()
    }

    pub fn is_sure(&self) -> bool {
        self.0.as_ref().is_none_or(|(hold, _)| *hold.borrow() == Hold::Sure)
    }

    /// Hangs up on the agents whenever the lease lapses. Ready once the lead is lost.
    pub async fn watch_over(&self, mailbox: &Mailbox) {
        let Some((mut holds, _)) = self.0.clone() else { return std::future::pending().await };
        loop {
            let hold = *holds.borrow_and_update();
            match hold {
                Hold::Sure => {}
                Hold::Lapsed => mailbox.hang_up(),
                Hold::Lost => return,
            }
            if holds.changed().await.is_err() {
                return;
            }
        }
    }
}
