//! Where a cluster's records are read: through its controller, or from a saved simulation.

use duly_store::{History, StoreError};
use duly_wire::{Client, Layout};

use crate::error::{Error, Result};

pub enum Records {
    Live(Box<Client>),
    Saved(Box<History>),
}

impl Records {
    /// The store is looked at only when no controller answers.
    pub fn open(layout: &Layout) -> Result<Self> {
        let unreached = match Client::connect(layout) {
            Ok(client) => return Ok(Self::Live(Box::new(client))),
            Err(error) => error,
        };
        match History::open(&layout.store()) {
            Ok(history) if history.kind().is_saved() => Ok(Self::Saved(Box::new(history))),
            Err(error @ (StoreError::Damaged { .. } | StoreError::Newer { .. })) => {
                Err(error.into())
            }
            _ if unreached.may_be_at_standby() => Err(crate::standby::explain(unreached)),
            _ => Err(Error::new(unreached).hint(
                "start the cluster with `duly up`, or name a running one or a saved run with --dir",
            )),
        }
    }
}
