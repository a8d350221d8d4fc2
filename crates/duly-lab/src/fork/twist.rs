//! What a fork does otherwise than the record.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use duly_core::{
    Account, Canary, Cluster, Dependency, Edit, Fact, JobId, JobSpec, Limit, Margins, Name,
    PartitionState, Policy, Qos, ROOT_ACCOUNT, Registry, Request, Reservation, Span, State,
    Subject, Target, TaskSet, Terms, Time, Uid, Verdict, Waiver,
};

use super::{Tape, Task};

/// The default changes nothing. Jobs go by their recorded origins.
#[derive(Clone, Debug, Default)]
pub(crate) struct Twist {
    /// The tasks that are not there. A plain job is the task 0.
    pub absent: BTreeMap<JobId, TaskSet>,
    pub limits: Limits,
    pub lifted: Option<(JobId, Vec<Constraint>)>,
    /// No reservation and no promise exists but these.
    pub only: Option<Vec<Subject>>,
    pub has_no_faults: bool,
    /// No limit bears on such a job in these partitions.
    pub unlimited: Option<(Arc<JobSpec>, Vec<Name>)>,
    pub has_no_guaranteed_runtimes: bool,
    /// It has no dependency, hold or begin time.
    pub released: Option<JobId>,
    /// Nothing on the tape is forced, and these earlier acts are undone.
    pub undone: Option<Vec<Undo>>,
    /// This user does not cancel this job.
    pub uncancelled: Option<(JobId, Uid)>,
    pub setting: Option<Setting>,
    /// The tape's changes of policy do not happen, and each job is admitted afresh.
    pub has_own_policy: bool,
}

/// Whose limits equal their real run times.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Limits {
    #[default]
    AsAsked,
    AllTrue,
    TrueFor(BTreeSet<JobId>),
}

impl Limits {
    pub fn covers(&self, origin: JobId) -> bool {
        match self {
            Self::AsAsked => false,
            Self::AllTrue => true,
            Self::TrueFor(jobs) => jobs.contains(&origin),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Constraint {
    Switches,
    NodeList,
    Excluded,
    Features,
    /// The zones of its data are no constraint of its own, and nothing lifts them.
    Hardware,
    ApartFrom,
    /// What rules, and other jobs, ask of who runs beside it.
    Colocation,
}

impl Constraint {
    pub fn of(request: &Request) -> Vec<Self> {
        let all = [
            (Self::Switches, request.switches.is_some()),
            (Self::NodeList, !request.required_nodes.is_empty()),
            (Self::Excluded, !request.excluded_nodes.is_empty()),
            (Self::Features, !request.features.0.is_empty()),
            (Self::Hardware, !request.wants().hardware.is_empty()),
            (Self::ApartFrom, request.neighbours.iter().any(|it| !it.apart_from.is_empty())),
        ];
        all.into_iter().filter_map(|(it, is_set)| is_set.then_some(it)).collect()
    }

    pub fn lift(self, request: &mut Request) {
        match self {
            Self::Switches => request.switches = None,
            Self::NodeList => {
                request.min_nodes = request.min_nodes.max(request.required_nodes.len() as u32);
                request.required_nodes.clear();
            }
            Self::Excluded => request.excluded_nodes.clear(),
            Self::Features => request.features.0.clear(),
            Self::Hardware => request.change_wants(|wants| wants.hardware.clear()),
            Self::ApartFrom => request.neighbours.iter_mut().for_each(|it| it.apart_from.clear()),
            Self::Colocation => request.neighbours.get_or_insert_default().is_exempt = true,
        }
    }

    pub fn option(self) -> &'static str {
        match self {
            Self::Switches => "--switches",
            Self::NodeList => "--nodelist",
            Self::Excluded => "--exclude",
            Self::Features => "--constraint",
            Self::Hardware => "--hardware",
            Self::ApartFrom => "--apart-from",
            Self::Colocation => "the co-location that rules or other jobs put on it",
        }
    }
}

/// What a forced act replaced.
#[derive(Clone, Debug)]
pub(crate) enum Undo {
    Reservation(Name, Option<Arc<Reservation>>),
    Limit(JobId, Limit),
    /// An operator suspended the job.
    Suspension(JobId),
}

/// A change to how the cluster keeps room for what waits.
#[derive(Clone, Debug)]
pub(crate) enum Setting {
    Slots(u32),
    Margins(Margins),
    /// Only promised jobs, and those that cannot do without, may use these nodes.
    Headroom(Vec<Name>),
    NoBackfill,
}

/// The parts of a job or of a submission that a twist may alter.
pub(super) struct Wish<'a> {
    pub origin: JobId,
    pub indexes: Option<&'a TaskSet>,
    pub spec: &'a mut Arc<JobSpec>,
    pub request: &'a mut Arc<Request>,
    pub dependency: &'a mut Option<Box<Dependency>>,
    pub is_running: bool,
}

impl Twist {
    pub fn keeps_promise_of(&self, origin: JobId) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(&Subject::Job(origin)))
    }

    pub fn keeps_reservation(&self, name: &Name) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(&Subject::Reservation(name.clone())))
    }

    fn waiver(&self) -> Waiver {
        Waiver {
            quotas_of: self.unlimited.as_ref().map(|(spec, _)| spec.owner.name.clone()),
            guaranteed_runtimes: self.has_no_guaranteed_runtimes,
        }
    }

    pub(super) fn alter(&self, wish: Wish, tape: &Tape, state: &State, now: Time) {
        let Wish { origin, indexes, spec, request, dependency, is_running } = wish;
        if let Some(recorded) = spec.fair_terms() {
            let mut terms = recorded.clone();
            self.waiver().apply(&spec.owner.name, &mut terms);
            if terms != *recorded
                && let Some(treatment) = &mut Arc::make_mut(spec).treatment
            {
                Arc::make_mut(treatment).fair = terms;
            }
        }
        if self.limits.covers(origin) {
            let limit = tape.fates.true_limit(origin, indexes, request.uncut_limit());
            if limit != request.uncut_limit() {
                Arc::make_mut(request).set_limit(limit);
            }
        }
        if let Some((_, constraints)) = self.lifted.as_ref().filter(|(job, _)| *job == origin) {
            constraints.iter().for_each(|it| it.lift(Arc::make_mut(request)));
        }
        // A job whose reservation is not there still wants to run, from the same time on.
        if let Some(name) = request.reservation.clone().filter(|it| !self.keeps_reservation(it)) {
            let occurrence = tape.reservations.get(&name).and_then(|it| it.occurrence_after(now));
            Arc::make_mut(request).reservation = None;
            Arc::make_mut(spec).begin = spec.begin.max(occurrence.map(|(start, _)| start));
        }
        if self.released == Some(origin) {
            (*dependency, Arc::make_mut(spec).begin) = (None, None);
        }
        if let Some(whole) = dependency {
            for term in &mut whole.terms {
                let task = match term.target {
                    Target::Job(id) => {
                        tape.split.get(&id).copied().unwrap_or(Task { origin: id, index: 0 })
                    }
                    Target::Task(origin, index) => Task { origin, index },
                    Target::Array(_) => continue,
                };
                if self.absent.get(&task.origin).is_some_and(|absent| absent.contains(task.index)) {
                    // No job has this id, so the term is never judged again.
                    (term.target, term.verdict) = (Target::Job(JobId::MIN), Verdict::Met(now));
                }
            }
        }
        if let Some(Setting::Headroom(spare)) = &self.setting
            && !is_running
            && !tape.promised.contains(&origin)
            && request.reservation.is_none()
        {
            let mut kept_off = Request::clone(request);
            let unnamed = spare.iter().filter(|node| !request.required_nodes.contains(node));
            kept_off.excluded_nodes.extend(unnamed.cloned());
            if state.could_hold(spec, &kept_off) {
                *request = Arc::new(kept_off);
            }
        }
    }

    /// `None` if it does not happen.
    pub(super) fn site_fact(&self, fact: &Fact, state: &State) -> Option<Fact> {
        Some(match fact {
            Fact::NodeLost(_) | Fact::NodeClosed { .. } if self.has_no_faults => return None,
            Fact::Noticed(_) if self.has_no_faults => return None,
            Fact::Reserved { reservation, .. } if !self.keeps_reservation(&reservation.name) => {
                return None;
            }
            Fact::Configured(cluster) => Fact::Configured(self.cluster(cluster)),
            Fact::PolicyActivated(_) if self.has_own_policy => return None,
            Fact::PolicyActivated(policy) => Fact::PolicyActivated(self.policy(policy)),
            Fact::RegistryEdited { edits, by } => {
                let more = self.edits(&state.registry().edited(edits), state.cluster());
                Fact::RegistryEdited { edits: [&edits[..], &more].concat(), by: *by }
            }
            fact => fact.clone(),
        })
    }

    /// Whether it alters the cluster, the policy or the accounts of this state.
    pub fn alters_site(&self, state: &State) -> bool {
        self.cluster(state.cluster()) != *state.cluster()
            || self.policy(state.policy()) != *state.policy()
            || !self.edits(state.registry(), state.cluster()).is_empty()
    }

    pub(super) fn cluster(&self, recorded: &Arc<Cluster>) -> Arc<Cluster> {
        let mut cluster = Arc::clone(recorded);
        if self.has_no_faults {
            let Cluster { nodes, partitions, .. } = Arc::make_mut(&mut cluster);
            nodes.iter_mut().for_each(|node| node.declared_closed = None);
            partitions.iter_mut().for_each(|partition| partition.state = PartitionState::Up);
        }
        if self.has_no_guaranteed_runtimes {
            Arc::make_mut(&mut cluster).settings.preemption.guaranteed_runtime = Span::ZERO;
        }
        if let Some(Setting::Margins(margins)) = self.setting {
            Arc::make_mut(&mut cluster).settings.margins = margins;
        }
        cluster
    }

    pub(super) fn policy(&self, recorded: &Arc<Policy>) -> Arc<Policy> {
        let mut policy = Arc::clone(recorded);
        if let Some(book) = recorded.book.waiving(self.waiver()) {
            Arc::make_mut(&mut policy).book = Arc::new(book);
        }
        match self.setting {
            Some(Setting::Slots(slots)) => Arc::make_mut(&mut policy).slots = slots,
            // Jobs that hold slots pass each other, so only the first may have one.
            Some(Setting::NoBackfill) => {
                let policy = Arc::make_mut(&mut policy);
                (policy.backfill, policy.slots) = (false, 1);
            }
            _ if self.unlimited.is_some() => Arc::make_mut(&mut policy).has_pools = false,
            _ => {}
        }
        if let Some(canary) = &recorded.canary {
            let candidate = self.policy(&canary.candidate);
            if candidate != canary.candidate {
                let canary = Canary { candidate, ..Canary::clone(canary) };
                Arc::make_mut(&mut policy).canary = Some(Arc::new(canary));
            }
        }
        policy
    }

    /// What must be edited in the registry for the twist to hold.
    pub(super) fn edits(&self, registry: &Registry, cluster: &Cluster) -> Vec<Edit> {
        let mut edits = Vec::new();
        let mut unlimited_qos = BTreeSet::new();
        if let Some((spec, partitions)) = &self.unlimited {
            let named = cluster.partitions.iter().filter(|it| partitions.contains(&it.name));
            unlimited_qos.extend(named.filter_map(|it| it.qos.as_ref()).chain(&spec.qos));
            let account = spec.account.clone().unwrap_or_else(|| ROOT_ACCOUNT.into());
            let lifted = |terms: &Terms| {
                let limits = Default::default();
                (!terms.limits.is_empty()).then(|| Terms { limits, ..terms.clone() })
            };
            edits.extend(registry.lineage(&account).filter_map(|(name, it)| {
                let terms = lifted(&it.terms)?;
                Some(Edit::Account(name.clone(), Some(Account { terms, ..it.clone() })))
            }));
            let user = spec.owner.name.clone();
            let terms = registry.members.get(&(account.clone(), user.clone())).and_then(lifted);
            edits.extend(terms.is_some().then_some(Edit::Member { account, user, terms }));
        }
        for (name, old) in &registry.qos {
            let mut new = Qos::clone(old);
            if unlimited_qos.contains(name) {
                new.limits.clear();
            }
            new.guaranteed_runtime
                .take_if(|it| self.has_no_guaranteed_runtimes && *it > Span::ZERO);
            edits.extend((new != *old).then(|| Edit::Qos(name.clone(), Some(new))));
        }
        edits
    }
}
