//! Submitting a job to a copy of the state, as its owner would.

use duly_core::{
    Action, ArraySpec, Caller, Control, Fact, JobFilter, JobRef, JobSpec, JobView, Name, Refusal,
    RefusalKind, Request, Size, Span, State, Status, Submission, TaskSet, admit, decide, forecast,
};
use duly_slurm::labels;

use super::lines::GpuForm;
use super::past::Past;

/// A job, apart from what holds it back by its owner's choice.
pub(super) struct Wish {
    pub spec: JobSpec,
    /// With the site's defaults, unless it is refused.
    pub request: Request,
    pub size: Size,
    pub array_tasks: Option<u64>,
    /// How long before its limit its `--signal` comes.
    pub signal_lead: Span,
    pub gpu_form: GpuForm,
    /// Those that its owner is sure to be in. The rest are not on record.
    pub groups: Vec<Name>,
    /// The request goes without `--cheapest`, which holds a job back and needs its deadline.
    pub sought_cheapest: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Tryout<'a> {
    pub state: &'a State,
    pub wish: &'a Wish,
}

pub(super) struct Admitted {
    state: State,
    pub job: JobView,
}

pub(super) fn signal_lead_s(spec: &JobSpec) -> u16 {
    spec.warning.as_ref().map_or(0, |it| it.lead_s)
}

impl Wish {
    pub fn of(job: &JobView, state: &State) -> Self {
        let spec = JobSpec {
            account: job.spec.account.clone(),
            qos: job.spec.qos.clone(),
            nice: job.spec.nice.max(0),
            requeue: job.spec.requeue,
            is_interactive: job.spec.is_interactive,
            program: job.spec.program.clone(),
            ..JobSpec::new(job.spec.owner.clone(), job.spec.name.clone())
        };
        let mut request = Request { neighbours: None, ..job.request.as_submitted() };
        let sought_cheapest = request.wants().seeks_cheapest;
        if sought_cheapest {
            request = labels::with_own_places(&job.spec, &request).unwrap_or(request);
            request.change_wants(|wants| wants.seeks_cheapest = false);
        }
        request.reservation.take_if(|name| state.reservation(name).is_none());
        let array_tasks = job.array.as_ref().map(|array| array.count.into());
        let mut wish = Self {
            spec,
            request,
            size: job.size,
            array_tasks,
            signal_lead: Span::seconds(signal_lead_s(&job.spec).into()),
            gpu_form: GpuForm::of(&job.spec),
            groups: Vec::new(),
            sought_cheapest,
        };
        job.request.partitions.iter().for_each(|name| wish.add_group_of(name, state));
        wish
    }

    pub fn add_groups_of(&mut self, past: &Past, state: &State) {
        past.runs.iter().for_each(|run| self.add_group_of(&run.partition, state));
    }

    /// Whoever got into a partition that admits one group is in that group.
    fn add_group_of(&mut self, partition: &Name, state: &State) {
        let own = state.cluster().partitions.iter().find(|it| it.name == *partition);
        if let Some([group]) = own.map(|it| &it.access.allowed_groups[..])
            && !self.groups.contains(group)
        {
            self.groups.push(group.clone());
        }
    }
}

fn after(state: &State, facts: &[Fact]) -> Option<State> {
    let mut changed = state.clone();
    facts.iter().try_for_each(|fact| changed.apply(state.now(), fact).map(drop)).ok()?;
    Some(changed)
}

/// The state once a job that waits has been withdrawn, so that it does not wait behind itself.
pub(super) fn without(state: &State, job: &JobView) -> Option<State> {
    (job.status() == Status::Waiting).then_some(())?;
    let tasks = state.job(job.id)?.tasks.as_ref().map(|tasks| tasks.indexes.clone());
    let jobs = vec![JobRef { id: job.origin(), tasks }];
    let filter = JobFilter { jobs, ..JobFilter::default() };
    let control = Control { action: Action::Cancel, filter, is_forced: false };
    let done = admit::control(state, state.now(), &Caller::user(job.spec.owner.uid), &control);
    after(state, &done.facts).filter(|_| done.problems.is_empty())
}

impl Tryout<'_> {
    pub fn admit(&self, request: &Request) -> Result<Admitted, Refusal> {
        let Self { state, wish } = *self;
        let most = u64::from(state.cluster().settings.max_array_size);
        let array = |count: u64| {
            let mut indexes = TaskSet::new();
            indexes.insert_range(0..count.min(most) as u32);
            Box::new(ArraySpec { indexes, throttle: None })
        };
        // Its owner has the say on a partition that they chose themselves.
        let own =
            state.cluster().partitions.iter().filter(|it| match &wish.request.partitions[..] {
                _ if request.partitions != wish.request.partitions => false,
                [] => it.is_default,
                named => named.contains(&it.name),
            });
        let groups = own.flat_map(|it| &it.access.allowed_groups).chain(&wish.groups);
        let submission = Submission {
            array: wish.array_tasks.map(array),
            groups: groups.cloned().collect(),
            ..Submission::new(wish.spec.clone(), request.clone())
        };
        let owner =
            &Caller::named(wish.spec.owner.uid, wish.spec.owner.name.clone(), state.registry());
        let enqueued = admit::enqueue(state, state.now(), owner, submission, &[])?;
        let admitted = after(state, &enqueued.facts)
            .and_then(|state| Some(Admitted { job: state.view(enqueued.job)?, state }));
        let admitted = admitted
            .ok_or_else(|| Refusal::new(RefusalKind::Malformed, "the job would not wait"))?;
        // Some sites accept such a job, and let it wait for ever.
        match admitted.state.could_hold(&admitted.job.spec, &admitted.job.request)
            || admitted.may_start()
        {
            true => Ok(admitted),
            false => {
                Err(Refusal::new(RefusalKind::NoSuchNodes, "it could not start as things are"))
            }
        }
    }

    /// The likely one. There is none if it is refused, or waits until somebody acts.
    pub fn wait(&self, request: &Request) -> Option<Span> {
        self.admit(request).ok()?.wait()
    }
}

impl Admitted {
    fn may_start(&self) -> bool {
        matches!(&self.job.phase, duly_core::Phase::Waiting { reason, detail, .. }
            if !forecast::is_unbounded(*reason, detail.as_deref()))
    }

    pub fn wait(&self) -> Option<Span> {
        let now = self.state.now();
        Some(forecast::for_job(&self.state, now, self.job.id)?.p50 - now)
    }

    /// It costs one pass.
    pub fn starts_now(&self) -> bool {
        let facts = decide(&self.state, self.state.now()).facts;
        after(&self.state, &facts)
            .is_some_and(|state| state.records_of(self.job.id).any(|it| it.run.is_some()))
    }
}
