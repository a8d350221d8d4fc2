//! A simulation, as the controller that Slurm's commands talk to.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io;
use std::path::Path;

use duly_core::{
    AccountsView, Caller, Change, Cluster, ClusterView, Control, Dependency, Fact, JobFilter,
    JobId, JobQuery, JobView, NodeId, Policy, PrioritiesView, Problem, Receipt, Refusal, Sight,
    Span, Submission, Time, Trial, admit,
};
use duly_slurm::Failure;
use duly_slurm::report::{
    Backend, GpuFootprint, TrailQuery, TrailRow, UsageQuery, UsageReport, acts_in,
};

use super::past::Past;
use crate::world::World;
use crate::{
    Inquiry, InquiryError, MemoryChronicle, SimError, Simulation, audit_if_missed, failure,
};

/// Reads the configuration, or says why it cannot.
pub type Configure<'a> = &'a dyn Fn() -> Result<(Cluster, Policy), String>;

pub struct Controller<'a> {
    pub simulation: Simulation<Past<'a>>,
    pub configure: Configure<'a>,
    /// Of the command at hand.
    pub caller: Caller,
    /// Ends the run. A command can only pass on that it failed.
    pub fatal: Option<SimError>,
    /// When a rollout's guards last looked.
    pub looked: Time,
    pub world: World,
}

/// Job ids count from 1 in a scenario, whatever the configuration says.
pub fn counting_from_one(mut cluster: Cluster) -> Cluster {
    cluster.settings.first_job_id = JobId(1);
    cluster
}

impl Controller<'_> {
    pub fn submit(
        &mut self,
        submission: Submission,
        runs: Span,
    ) -> Result<Result<JobId, Refusal>, Failure> {
        let past = self.past_targets(submission.dependency.as_deref());
        let verdict = self.simulation.submit(&self.caller, submission, &past, runs);
        self.unless_fatal(verdict)
    }

    pub fn chronicle(&self) -> MemoryChronicle<'_> {
        let simulation = &self.simulation;
        simulation.recorder().memory.chronicle(simulation.state().as_of(simulation.now()))
    }

    pub fn trial(&self, submission: Submission) -> Result<Trial, Refusal> {
        let (simulation, past) =
            (&self.simulation, self.past_targets(submission.dependency.as_deref()));
        admit::trial(simulation.state(), simulation.now(), &self.caller, submission, &past)
    }

    fn past_targets(&self, dependency: Option<&Dependency>) -> Vec<JobView> {
        self.finished(&admit::past_targets(self.simulation.state(), dependency))
    }

    fn finished(&self, targets: &BTreeSet<JobId>) -> Vec<JobView> {
        let query = JobQuery {
            ended_since: (!targets.is_empty()).then_some(Time::MIN),
            filter: JobFilter {
                jobs: targets.iter().map(|id| (*id).into()).collect(),
                ..JobFilter::default()
            },
            ..JobQuery::default()
        };
        self.simulation.recorder().memory.select(self.simulation.state(), &query)
    }

    /// Stores the audit of each promise that has been settled as missed.
    pub fn audit_misses(&mut self) -> Result<(), SimError> {
        for subject in self.simulation.recorder().docket.take() {
            match audit_if_missed(&self.chronicle(), &subject) {
                Ok(Some(finding)) => self.simulation.note(Fact::Audited(Box::new(finding)))?,
                Err(InquiryError::Store(error)) => return Err(error.into()),
                Ok(None) | Err(_) => {}
            }
        }
        Ok(())
    }

    fn sight(&self) -> Sight<'_> {
        self.simulation.state().sight(&self.caller)
    }

    fn record_act(&mut self, facts: Vec<Fact>) -> Result<(), Failure> {
        let acts = acts_in(self.simulation.state(), &self.caller, &facts);
        self.record(facts)?;
        let noted = acts.into_iter().try_for_each(|act| self.simulation.note(act));
        self.unless_fatal(noted)
    }

    fn record(&mut self, facts: Vec<Fact>) -> Result<(), Failure> {
        let recorded = self.simulation.input(facts);
        self.unless_fatal(recorded)
    }

    fn unless_fatal<T>(&mut self, result: Result<T, SimError>) -> Result<T, Failure> {
        result.map_err(|error| failure(self.fatal.insert(error)))
    }
}

impl Backend for Controller<'_> {
    fn jobs(&mut self, query: &JobQuery) -> Result<Vec<JobView>, Failure> {
        let finished = self.simulation.recorder().memory.select(self.simulation.state(), query);
        let state = self.simulation.state().as_of(self.simulation.now());
        let sight = state.sight(&self.caller);
        Ok(state.views(query).chain(finished).filter_map(|it| sight.job(it)).collect())
    }

    fn cluster(&mut self) -> Result<ClusterView, Failure> {
        Ok(self.sight().cluster())
    }

    fn control(&mut self, control: &Control) -> Result<Vec<Problem>, Failure> {
        let (state, now) = (self.simulation.state(), self.simulation.now());
        let Ok(past) =
            admit::past_for(state, control, |ids| Ok::<_, Infallible>(self.finished(ids)));
        let controlled = admit::control_with_past(state, now, &self.caller, control, &past);
        self.record_act(controlled.facts)?;
        Ok(controlled.problems)
    }

    fn script(&mut self, _: JobId) -> Result<Vec<u8>, Failure> {
        Err(failure("the jobs of a simulation have no scripts"))
    }

    fn change(&mut self, change: &Change) -> Result<Result<Receipt, Refusal>, Failure> {
        let (state, now) = (self.simulation.state(), self.simulation.now());
        let mut change = change.clone();
        if let Some(amendment) = change.amendment_mut() {
            amendment.past = self.past_targets(amendment.dependency.as_deref());
        }
        match admit::change(state, now, &self.caller, change) {
            Ok(changed) => self.record_act(changed.facts).map(|()| Ok(changed.receipt)),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    fn accounts(&mut self) -> Result<AccountsView, Failure> {
        Ok(self.sight().accounts(self.simulation.state().accounts_view(self.simulation.now())))
    }

    fn priorities(&mut self, filter: &JobFilter) -> Result<PrioritiesView, Failure> {
        let view = self.simulation.state().priorities_view(self.simulation.now(), filter);
        Ok(self.sight().priorities(view))
    }

    fn usage(&mut self, query: &UsageQuery) -> Result<UsageReport, Failure> {
        crate::usage::report(&self.chronicle(), &self.caller, query).map_err(failure)
    }

    fn gpu_footprint(&mut self, job: JobId, attempt: u32) -> Result<GpuFootprint, Failure> {
        let inquiry = Inquiry::GpuFootprint { job: job.0, attempt };
        let json = inquiry.answer(&self.chronicle(), &self.caller);
        serde_json::from_slice(&json.map_err(failure)?).map_err(failure)
    }

    fn trail(&mut self, query: &TrailQuery) -> Result<Vec<TrailRow>, Failure> {
        let json = Inquiry::Trail(query.clone()).answer(&self.chronicle(), &self.caller);
        serde_json::from_slice(&json.map_err(failure)?).map_err(failure)
    }

    /// Whoever wrote the command into a scenario means it.
    fn confirm(&mut self, _: &str) -> bool {
        true
    }

    fn reconfigure(&mut self, is_forced: bool) -> Result<Receipt, Failure> {
        let (cluster, policy) = (self.configure)().map_err(failure)?;
        let (cluster, policy) = (Box::new(counting_from_one(cluster)), Box::new(policy));
        let change = Change::Configure { cluster, policy };
        let change = if is_forced { Change::Forced(Box::new(change)) } else { change };
        let receipt = self.change(&change)?.map_err(failure)?;
        let state = self.simulation.state();
        let nodes = (0..).map(NodeId).take(state.cluster().nodes.len());
        self.record(nodes.filter(|node| !state.is_ready(*node)).map(Fact::NodeReady).collect())?;
        Ok(receipt)
    }

    fn read_file(&mut self, _: &Path, _: u64) -> io::Result<Vec<u8>> {
        Err(io::Error::other("Slurm's commands read no files in a scenario"))
    }

    fn write_file(&mut self, _: &Path, _: &[u8]) -> io::Result<()> {
        Err(io::Error::other("the commands of a scenario write no files"))
    }
}
