//! How sure a controller is that it leads. Safety never rests on this, but on the store's check of
//! each write. It only sends agents to look for the true leader.

use std::time::Duration;

use duly_core::{NodeId, Span, State};
use tokio::sync::watch;

use super::stepper::{Mailbox, Published};

/// How long a leader goes without any node before it gives way, at least and at most.
const SOLITUDE: (Span, Span) = (Span::seconds(5), Span::seconds(30));
const BETWEEN_LOOKS: Span = Span(500);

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

    /// Ready once every node is lost and has stayed so, and a standby might do better.
    ///
    /// Only a leader that `had_nodes` as it began, or has had one since, gives way. So the lead
    /// moves once when the nodes really are down, and does not go round for ever.
    pub async fn await_solitude(&self, published: watch::Receiver<Published>, mut had_nodes: bool) {
        if !self.has_rivals() {
            return std::future::pending().await;
        }
        // Looks are counted, so that time spent paused is not.
        let mut alone_for = Span::ZERO;
        loop {
            tokio::time::sleep(Duration::from_millis(BETWEEN_LOOKS.0.unsigned_abs())).await;
            let Published { state, is_in_doubt, .. } = published.borrow().clone();
            let has_nodes = has_a_ready_node(&state);
            had_nodes |= has_nodes;
            let is_alone = had_nodes && !has_nodes && !is_in_doubt && self.is_sure();
            alone_for = if is_alone { alone_for + BETWEEN_LOOKS } else { Span::ZERO };
            // Well before the nodes would be set down, and their jobs given up.
            let silence = state.cluster().settings.on_nodes.health.silence;
            let patience =
                silence.map_or(SOLITUDE.1, |it| Span(it.0 / 2).clamp(SOLITUDE.0, SOLITUDE.1));
            if alone_for >= patience && self.rivals().has_standby_elsewhere {
                return;
            }
        }
    }
}

pub(super) fn has_a_ready_node(state: &State) -> bool {
    (0..).map(NodeId).take(state.cluster().nodes.len()).any(|node| state.is_ready(node))
}
