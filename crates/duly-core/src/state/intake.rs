//! Taking in a whole queue at once, from a snapshot or after a change of the site.
//!
//! It comes to what adding each job would. But what many jobs have in common is worked out once, a
//! record that is still right is shared, and each index is built in order.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{ApplyError, Rank, Record, Standing, State, Waiting};
use crate::paged::Paged;
use crate::shape::{Shape, ShapeKey};
use crate::site::Grant;
use crate::{Berth, Job, JobId, Name, Request, Slot};

/// Equal things are nearly always one in memory. Where they are not, the work is only done again.
type Address = usize;

fn address<T: ?Sized>(shared: &Arc<T>) -> Address {
    Arc::as_ptr(shared).cast::<()>().addr()
}

/// What the state has already, from before a change that could not alter it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Kept {
    #[default]
    Nothing,
    /// With the index of running jobs.
    Loads,
    /// And the books' tallies, but for those of rules.
    LoadsAndTallies,
}

/// The maps only find places in the lists, and are never read in their own order.
#[derive(Default)]
struct Intake {
    kept: Kept,
    /// Each is kept, so that no other can come to have its address.
    requests: FxHashMap<Address, (Arc<Request>, usize)>,
    partitions: FxHashMap<Vec<Name>, usize>,
    /// By owner, account, QOS and partitions.
    kin_places: FxHashMap<([Address; 3], usize), usize>,
    kin: Vec<Kin>,
    grants: FxHashMap<Option<Grant>, usize>,
    /// By request and grant.
    plain_lanes: FxHashMap<(Address, usize), usize>,
    lane_places: std::collections::BTreeMap<ShapeKey, usize>,
    lanes: Vec<Lane>,
}

/// The jobs that the books count alike.
struct Kin {
    sample: Job,
    grant: usize,
    tasks: i128,
}

struct Lane {
    shape: Arc<Shape>,
    /// The last that a record came with, and whether it is the same.
    old: Option<(Arc<Shape>, bool)>,
    users: u64,
    members: Vec<Rank>,
    queued_tasks: i128,
}

impl Intake {
    /// Counts the job for the books. Returns its grant's number, unless rules bear on it.
    fn count(&mut self, state: &mut State, job: &Job) -> Result<Option<usize>, ApplyError> {
        let partitions = match self.requests.get(&address(&job.request)) {
            Some((_, partitions)) => *partitions,
            None => {
                job.request.check().map_err(|it| ApplyError(format!("job {}: {it}", job.id)))?;
                let next = self.partitions.len();
                let own = *self.partitions.entry(job.request.partitions.clone()).or_insert(next);
                self.requests.insert(address(&job.request), (Arc::clone(&job.request), own));
                own
            }
        };
        let spec = &job.spec;
        let has_tallies = self.kept == Kept::LoadsAndTallies;
        if has_tallies && spec.treatment.is_some() {
            state.books.count_by_rules(&state.site, job);
        }
        if spec.fair_terms().is_some() || (spec.treatment.is_some() && state.site.policy.has_pools)
        {
            if !has_tallies {
                state.books.count_submitted(&state.site, job, 1);
            }
            return Ok(None);
        }
        let names = [Some(&spec.owner.name), spec.account.as_ref(), spec.qos.as_ref()];
        let key = (names.map(|name| name.map_or(0, address)), partitions);
        let place = *self.kin_places.entry(key).or_insert_with(|| {
            let next = self.grants.len();
            let grant = state.site.grant(spec, &job.request.partitions);
            let grant = *self.grants.entry(grant).or_insert(next);
            self.kin.push(Kin { sample: job.clone(), grant, tasks: 0 });
            self.kin.len() - 1
        });
        self.kin[place].tasks += i128::from(job.count());
        Ok(Some(self.kin[place].grant))
    }

    fn lane(&mut self, state: &State, job: &Job, grant: Option<usize>) -> &mut Lane {
        let company = state.company_of(job);
        let plain = grant.filter(|_| company.is_none() && job.spec.part.is_none());
        let plain = plain.map(|grant| (address(&job.request), grant));
        let place =
            plain.and_then(|key| self.plain_lanes.get(&key).copied()).unwrap_or_else(|| {
                let key =
                    ShapeKey::of(Arc::clone(&job.request), &job.spec, &state.site).keeping(company);
                let place = *self.lane_places.entry(key).or_insert_with_key(|key| {
                    let (shape, members) = (state.site.shape(key.clone()), Vec::new());
                    self.lanes.push(Lane { shape, old: None, users: 0, members, queued_tasks: 0 });
                    self.lanes.len() - 1
                });
                self.plain_lanes.extend(plain.map(|key| (key, place)));
                place
            });
        &mut self.lanes[place]
    }
}

impl Lane {
    /// Whether nothing has changed in a shape, so that records can keep it.
    fn has_shape(&mut self, old: &Arc<Shape>) -> bool {
        if self.old.as_ref().is_none_or(|(known, _)| !Arc::ptr_eq(known, old)) {
            self.old = Some((Arc::clone(old), **old == *self.shape));
        }
        self.old.as_ref().is_some_and(|(_, is_same)| *is_same)
    }
}

impl State {
    /// The records are ascending. The state has no jobs, but has their arrays, and the indexes that no
    /// site bears on: namesakes, named jobs, components and dependents.
    pub(super) fn take_in(
        &mut self,
        records: impl Iterator<Item = Result<Arc<Record>, ApplyError>>,
        slots: Vec<(JobId, Slot)>,
        berths: Vec<(JobId, Berth)>,
        kept: Kept,
    ) -> Result<(), ApplyError> {
        let (mut intake, mut outcome, mut tasks) =
            (Intake { kept, ..Intake::default() }, Ok(()), Vec::new());
        let settled = records.map_while(|record| {
            let settled = record.and_then(|record| self.take_in_one(&mut intake, record));
            let record = settled.map_err(|error| outcome = Err(error)).ok()?;
            tasks.extend(record.waiting.as_ref().and(record.job.tasks.as_ref()).map(|it| it.array));
            Some((record.job.id, record))
        });
        let jobs = Paged::from_ascending(settled);
        self.jobs = outcome.map(|()| jobs)?;
        for Kin { sample, tasks, .. } in intake.kin.iter().filter(|_| kept != Kept::LoadsAndTallies)
        {
            self.books.count_like(&self.site, sample, *tasks);
        }
        for Lane { shape, users, members, queued_tasks, .. } in intake.lanes {
            if queued_tasks > 0 {
                self.count_in_backlog(&shape, Standing::Queued, queued_tasks);
            }
            self.queue.add_lane(&shape, users, members);
        }
        // A throttle counts running tasks that came later in the list.
        tasks.sort_unstable();
        tasks.dedup();
        tasks.into_iter().for_each(|array| self.reassess_throttled(array));
        slots.iter().try_for_each(|(id, slot)| self.hold_slot(*id, slot))?;
        for (id, berth) in berths {
            if self.jobs.contains_key(&id) {
                self.keep_berth(id, berth)?;
            }
        }
        self.parts.clone().into_iter().for_each(|id| self.note_if_orphaned(id));
        Ok(())
    }

    fn reassess_throttled(&mut self, array: JobId) {
        let full = self.arrays.get(&array).filter(|it| it.headroom() == 0);
        let (waiting, was_loose) = (full.map(|it| it.waiting.clone()), self.plan_is_loose);
        waiting.into_iter().flatten().for_each(|id| self.reassess_at(id, None));
        self.plan_is_loose = was_loose;
    }

    fn take_in_run(&mut self, mut record: Arc<Record>) -> Result<Arc<Record>, ApplyError> {
        let (company, Record { job, .. }) =
            (self.company_of(&record.job), Arc::make_mut(&mut record));
        job.run.iter_mut().for_each(|run| run.allocation.note_company(company.as_ref()));
        if let Some(run) = &job.run {
            self.check_allocation(job.id, &run.allocation)?;
            self.take_up(job, run, None)?;
        }
        Ok(record)
    }

    fn take_in_one(
        &mut self,
        intake: &mut Intake,
        mut record: Arc<Record>,
    ) -> Result<Arc<Record>, ApplyError> {
        let job = &record.job;
        let grant = intake.count(self, job)?;
        if let Some(run) = &job.run {
            self.array_mut(job).map(|array| array.running.insert(job.id));
            if intake.kept == Kept::Nothing {
                return self.take_in_run(record);
            }
            if intake.kept == Kept::Loads {
                self.books.count_running(&self.site, job, run, 1, None);
            }
            self.classify_run(job, run);
            return Ok(record);
        }
        let lane = intake.lane(self, job, grant);
        let (standing, eligible) = self.assess(job, &lane.shape, None);
        let rank = Rank::of(job, lane.shape.class);
        let is_right = record.waiting.as_ref().is_some_and(|old| {
            (old.rank, old.standing, job.eligible) == (rank, standing, eligible)
                && lane.has_shape(&old.shape)
        });
        lane.users += 1;
        self.note_terms(job);
        match standing {
            Standing::Queued => {
                lane.members.push(rank);
                lane.queued_tasks += i128::from(job.count());
            }
            _ => self.count_in_backlog(&lane.shape, standing, job.count().into()),
        }
        if !is_right {
            let Record { job, waiting } = Arc::make_mut(&mut record);
            if !Arc::ptr_eq(&job.request, &lane.shape.request) {
                job.request = Arc::clone(&lane.shape.request);
            }
            job.eligible = eligible;
            *waiting = Some(Waiting { shape: Arc::clone(&lane.shape), rank, standing });
        }
        record.waiting.iter().for_each(|waiting| self.list_beside_lane(waiting, eligible));
        Ok(record)
    }
}
