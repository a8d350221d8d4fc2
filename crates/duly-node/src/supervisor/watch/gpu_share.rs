//! Acting on what a job holds of a shared GPU's memory.

use duly_wire::StopReason;

use super::{Stage, Watch};
use crate::control::GpuHolder;
use crate::launcher::{Job, runs_script};
use crate::supervisor::gpu_memory::Verdict;

impl<J: Job> Watch<'_, J> {
    /// A suspended job can free nothing, and one that is being stopped is about to free it all.
    pub(super) fn weigh_gpu_memory(&mut self, holders: &[GpuHolder]) {
        let is_running = self.stage == Stage::Running && !self.suspension.is_wanted();
        let Some(guard) = self.gpu_guard.as_mut().filter(|_| is_running) else { return };
        let pids = if holders.is_empty() { Vec::new() } else { self.job.pids() };
        let own = holders.iter().filter(|it| pids.contains(&it.pid.cast_signed()));
        let used_mib = own.map(|it| u64::from(it.mib)).sum();
        let (job, node) = (self.launch.job.id, self.launch.own_share().map_or("", |it| &it.node));
        match guard.judge(used_mib, self.limit.clock.shown()) {
            Some(Verdict::Warn(excess)) => {
                let outlook = guard.outlook();
                self.tell_owner(&format!(
                    "job {job} is over its share of GPU memory on {node}: {excess}; {outlook}"
                ));
            }
            Some(Verdict::Stop(excess)) => {
                self.tell_owner(&format!(
                    "job {job} ran out of GPU memory on {node}: {excess}; ask for more with --gpu-mem"
                ));
                self.gpu_excess = Some(excess);
                self.announce_and_terminate(StopReason::Over);
            }
            None => {}
        }
    }

    /// Where the job has no script, `srun` or `salloc` prints it.
    fn tell_owner(&mut self, text: &str) {
        match runs_script(self.launch) {
            true => self.job.announce(&format!("duly: {text}\n")),
            false => self.callers.tell(text),
        }
    }
}
