//! Stopping the cluster in order.

use std::time::Duration;

use duly_core::Caller;
use duly_wire::Fault;

use super::Front;
use crate::Call;

/// How long a stop waits, beyond the grace time, for jobs to be gone.
const STOP_PATIENCE: Duration = Duration::from_secs(30);

impl Front {
    /// Ready once the cluster has been stopped in order.
    pub async fn stopped(&self) {
        self.stop.notified().await;
    }

    pub(super) async fn stop_cluster(&self, caller: Caller) -> Result<(), Fault> {
        if let Err(fault) = self.stop_jobs(caller.clone()).await {
            _ = self.call(caller, Call::Resume).await;
            return Err(fault);
        }
        self.stop.notify_one();
        Ok(())
    }

    async fn stop_jobs(&self, caller: Caller) -> Result<(), Fault> {
        self.call(caller, Call::Halt).await?;
        let grace = self.state().cluster().settings.margins.grace;
        let patience = Duration::from_millis(grace.0.unsigned_abs()) + STOP_PATIENCE;
        let idle = self.published_once(|published| published.state.running_jobs().next().is_none());
        if tokio::time::timeout(patience, idle).await.is_err() {
            let state = self.state();
            let jobs: Vec<_> =
                state.running_jobs().take(10).map(|job| job.id.to_string()).collect();
            let cause = format!("these jobs have not ended yet: {}", jobs.join(", "));
            return Err(Fault::Unavailable(cause));
        }
        Ok(())
    }
}
