//! Admitting a step: laying its tasks out within what its job holds.

use std::collections::BTreeMap;

use crate::{
    Caller, Ending, Fact, GpuSet, JobId, JobView, Labels, Memory, Name, Per, Phase, ShareView,
    State, Step, StepShare, Steps, Time,
};

/// The most steps in one attempt.
pub const MAX_STEPS: u32 = 40_000;
/// The most tasks of one step on one node.
pub const MAX_TASKS_PER_NODE: u32 = 512;
/// A longer name is cut.
const MAX_NAME_CHARS: usize = 256;
const MAX_LABEL_BYTES: usize = 512;

/// What is asked of a running job's allocation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StepRequest {
    pub job: JobId,
    /// Unless it is 0, a repeat of the request gets the same step.
    pub key: u64,
    pub name: Name,
    /// Without it: `tasks_per_node`, or one, on each node.
    pub tasks: Option<u32>,
    /// It gets the fewest nodes in this range that hold its tasks.
    pub min_nodes: u32,
    pub max_nodes: Option<u32>,
    /// With `tasks`, the most on any one node.
    pub tasks_per_node: Option<u32>,
    /// Tasks are dealt to the nodes in turn, this many at a time.
    pub tasks_a_turn: u32,
    pub cpus_per_task: u32,
    /// Without it, all that the job has on the step's nodes. `Per::Job` counts for the whole step.
    pub gpus: Option<(u32, Per)>,
    /// `Unspecified` is its CPUs' part of the job's memory. `All` takes none from other steps.
    pub memory: Memory,
    /// If any is named twice, each gets one task for every time that it is named.
    pub required_nodes: Vec<Name>,
    pub excluded_nodes: Vec<Name>,
    /// It takes only its tasks' CPUs, and not all that the job has on its nodes.
    pub exact: bool,
    /// It neither waits for other steps nor holds them up.
    pub overlap: bool,
    /// Its tasks may outnumber its CPUs.
    pub overcommit: bool,
    /// The controller keeps the request until the answer is something other than `Busy`.
    pub wait: bool,
    /// Left out of the step if they take more than a few hundred bytes.
    pub labels: Labels,
}

impl StepRequest {
    /// One task on one node.
    pub fn new(job: JobId, name: Name) -> Self {
        Self {
            job,
            key: 0,
            name,
            tasks: None,
            min_nodes: 1,
            max_nodes: None,
            tasks_per_node: None,
            tasks_a_turn: 1,
            cpus_per_task: 1,
            gpus: None,
            memory: Memory::Unspecified,
            required_nodes: Vec::new(),
            excluded_nodes: Vec::new(),
            exact: false,
            overlap: false,
            overcommit: false,
            wait: false,
            labels: Labels::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StepRefusal {
    #[error("there is no such job")]
    UnknownJob,
    #[error("the job has ended, or is being stopped")]
    Finished,
    #[error("the job is somebody else's")]
    NotPermitted,
    #[error("the job has not started")]
    NotRunning,
    /// The job could not hold it even with no other step.
    #[error("the step needs {asked} {what}, and its job can give it {held}")]
    TooLarge { what: StepAmount, asked: u64, held: u64 },
    #[error("{0} is not one of the job's nodes, or is excluded")]
    ForeignNode(Name),
    #[error("other steps are using what it needs, or the job is suspended")]
    Busy,
    #[error("a job runs at most {MAX_STEPS} steps")]
    TooManySteps,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepAmount {
    Nodes,
    Tasks,
    Cpus,
    MemoryMib,
    Gpus,
}

impl std::fmt::Display for StepAmount {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Nodes => "nodes",
            Self::Tasks => "tasks",
            Self::Cpus => "CPUs",
            Self::MemoryMib => "MiB of memory",
            Self::Gpus => "GPUs",
        })
    }
}

/// The step to record as `Fact::StepStarted`, unless the request is a repeat and the job has it.
pub fn start_step(
    state: &State,
    now: Time,
    caller: &Caller,
    request: &StepRequest,
) -> Result<Step, StepRefusal> {
    match state.view(request.job) {
        Some(job) if !caller.is_owner() && !caller.owns(&job.spec) => {
            Err(StepRefusal::NotPermitted)
        }
        Some(job) => {
            let mut steps = job.run.iter().flat_map(|run| run.steps.iter().rev());
            let known = steps.find(|step| request.key != 0 && step.key == request.key);
            known.cloned().map_or_else(|| lay_out(&job, now, request), Ok)
        }
        None if state.has_issued(request.job) => Err(StepRefusal::Finished),
        None => Err(StepRefusal::UnknownJob),
    }
}

/// None if the step is not running, or is not the caller's to end.
pub fn end_step(
    state: &State,
    caller: &Caller,
    job: JobId,
    attempt: u32,
    number: u32,
    ending: Ending,
) -> Option<Fact> {
    let record = state.job(job).filter(|it| caller.is_owner() || caller.owns(&it.spec))?;
    let run = record.run.as_ref().filter(|run| run.attempt == attempt)?;
    let step = run.steps.get(number as usize).filter(|step| step.ending.is_none())?;
    let ending = Ending { at: ending.at.max(step.started), ..ending };
    Some(Fact::StepEnded { job, number, ending })
}

/// The next step of this job.
pub fn lay_out(job: &JobView, now: Time, request: &StepRequest) -> Result<Step, StepRefusal> {
    let run = match (&job.phase, &job.run) {
        (Phase::Running, Some(run)) => run,
        (Phase::Stopping { .. } | Phase::Ended(_), _) => return Err(StepRefusal::Finished),
        (Phase::Suspended(_), _) => return Err(StepRefusal::Busy),
        _ => return Err(StepRefusal::NotRunning),
    };
    let number = u32::try_from(run.steps.len()).unwrap_or(MAX_STEPS);
    if number >= MAX_STEPS {
        return Err(StepRefusal::TooManySteps);
    }
    let mut rooms = rooms(&run.shares, request)?;
    let mut shares = request.place(&rooms).ok_or_else(|| request.shortfall(&rooms))?;
    if !request.overlap && take_running(&mut rooms, &run.steps) {
        shares = request.place(&rooms).ok_or(StepRefusal::Busy)?;
    }
    let name = request.name.chars().take(MAX_NAME_CHARS).collect::<String>().as_str().into();
    Ok(Step {
        number,
        key: request.key,
        name,
        started: now,
        shares,
        overlaps: request.overlap,
        labels: Some(&request.labels)
            .filter(|it| it.bytes() <= MAX_LABEL_BYTES)
            .cloned()
            .unwrap_or_default(),
        ending: None,
    })
}

/// What a step could have of one of the job's nodes.
struct Room<'a> {
    whole: &'a ShareView,
    is_required: bool,
    /// The count of tasks that it is to have, if the request lists them.
    listed: Option<u32>,
    cpus: u32,
    memory_mib: u64,
    gpus: GpuSet,
}

fn rooms<'a>(shares: &'a [ShareView], request: &StepRequest) -> Result<Vec<Room<'a>>, StepRefusal> {
    let mut mentions: BTreeMap<&Name, u32> = shares.iter().map(|it| (&it.node, 0)).collect();
    for node in &request.excluded_nodes {
        mentions.remove(node);
    }
    for node in &request.required_nodes {
        *mentions.get_mut(node).ok_or_else(|| StepRefusal::ForeignNode(node.clone()))? += 1;
    }
    let lists_tasks = mentions.values().any(|times| *times > 1);
    let room = |whole: &'a ShareView| {
        let (ShareView { cpus, memory_mib, gpus, .. }, times) =
            (whole, *mentions.get(&whole.node)?);
        let (is_required, listed) = (times > 0, lists_tasks.then_some(times));
        Some(Room { whole, is_required, listed, cpus: *cpus, memory_mib: *memory_mib, gpus: *gpus })
    };
    Ok(shares.iter().filter_map(room).collect())
}

/// Takes away what running steps hold. False if they hold nothing.
fn take_running(rooms: &mut [Room], steps: &Steps) -> bool {
    let mut by_node: BTreeMap<_, _> =
        rooms.iter_mut().map(|it| (it.whole.node.clone(), it)).collect();
    let mut has_taken = false;
    let running = steps.iter().filter(|step| step.ending.is_none() && !step.overlaps);
    for share in running.flat_map(|step| &step.shares) {
        let Some(room) = by_node.get_mut(&share.node) else { continue };
        room.cpus = room.cpus.saturating_sub(share.cpus);
        room.memory_mib = room.memory_mib.saturating_sub(share.memory_mib);
        // Steps share a GPU that their job shares.
        if room.whole.pools.iter().all(|pool| *pool.name != *crate::SHARD) {
            room.gpus.0 &= !share.gpus.0;
        }
        has_taken = true;
    }
    has_taken
}

impl StepRequest {
    fn fewest_nodes(&self, rooms: &[Room]) -> usize {
        let required = rooms.iter().filter(|room| room.is_required).count();
        required.max(self.min_nodes.max(1) as usize)
    }

    /// The GPUs that are to be spread over the step's nodes.
    fn spread_gpus(&self) -> u32 {
        self.gpus.filter(|(_, per)| *per == Per::Job).map_or(0, |(count, _)| count)
    }

    fn place(&self, rooms: &[Room]) -> Option<Vec<StepShare>> {
        let chosen = self.choose(rooms)?;
        let each = self.tasks_per_node.unwrap_or(1);
        let total = self.tasks.unwrap_or(each.saturating_mul(chosen.len() as u32));
        let tasks = deal(total, self.tasks_a_turn, chosen.iter().map(|(_, most)| *most));
        let gpus = deal(self.spread_gpus(), 1, chosen.iter().map(|(room, _)| room.gpus.len()));
        let parts = chosen.iter().zip(tasks).zip(gpus);
        parts.map(|(((room, _), tasks), gpus)| self.share(room, tasks, gpus)).collect()
    }

    /// The nodes to use, in the job's order, each with the most tasks that it can take.
    fn choose<'r, 'a>(&self, rooms: &'r [Room<'a>]) -> Option<Vec<(&'r Room<'a>, u32)>> {
        let mut offers: Vec<_> = rooms.iter().map(|room| self.capacity(room)).enumerate().collect();
        if offers.iter().any(|(at, most)| *most == 0 && rooms[*at].is_required) {
            return None;
        }
        offers.retain(|(_, most)| *most > 0);
        let most_nodes = self.max_nodes.into_iter().chain(self.tasks).min().unwrap_or(u32::MAX);
        let fewest = self.fewest_nodes(rooms);
        let enough = |offers: &[(usize, u32)]| {
            let (mut tasks, mut gpus) = (0_u32, 0_u32);
            let mut taken = offers.iter().take(most_nodes as usize).enumerate();
            taken.position(|(index, (at, most))| {
                tasks = tasks.saturating_add(*most);
                gpus = gpus.saturating_add(rooms[*at].gpus.len());
                index + 1 >= fewest
                    && tasks >= self.tasks.unwrap_or(0)
                    && gpus >= self.spread_gpus()
            })
        };
        // In the job's order if that will do, and otherwise the roomiest first.
        offers.sort_by_key(|(at, _)| !rooms[*at].is_required);
        let last = enough(&offers).or_else(|| {
            offers.sort_by_key(|(at, most)| {
                let gpus = rooms[*at].gpus.len().min(self.spread_gpus());
                std::cmp::Reverse((rooms[*at].is_required, gpus, *most))
            });
            enough(&offers)
        })?;
        offers.truncate(last + 1);
        offers.sort_unstable();
        Some(offers.into_iter().map(|(at, most)| (&rooms[at], most)).collect())
    }

    /// The most tasks that fit. Without a total it is a full node's count, or 0.
    fn capacity(&self, room: &Room) -> u32 {
        let fits = |tasks| self.share(room, tasks, self.spread_gpus().min(1)).is_some();
        let Some(total) = self.tasks.filter(|_| room.listed.is_none()) else {
            let each = room.listed.or(self.tasks_per_node).unwrap_or(1);
            return if each <= MAX_TASKS_PER_NODE && fits(each) { each } else { 0 };
        };
        let most = total.min(self.tasks_per_node.unwrap_or(total)).min(MAX_TASKS_PER_NODE);
        (1..=most).take_while(|tasks| fits(*tasks)).last().unwrap_or(0)
    }

    fn share(&self, room: &Room, tasks: u32, spread_gpus: u32) -> Option<StepShare> {
        let needed =
            self.cpus_per_task.max(1).saturating_mul(if self.overcommit { 1 } else { tasks });
        let cpus = if self.exact { needed } else { room.whole.cpus };
        let gpu_count = match self.gpus {
            None => room.whole.gpus.len(),
            Some((count, Per::Node)) => count,
            Some((count, Per::Task)) => count.saturating_mul(tasks),
            Some((_, Per::Job)) => spread_gpus,
        };
        let memory_mib = match self.memory {
            Memory::Unspecified => {
                let part = room.whole.memory_mib.saturating_mul(cpus.into());
                room.memory_mib.min(part / u64::from(room.whole.cpus.max(1)))
            }
            Memory::All => 0,
            Memory::PerNode(mib) => mib,
            Memory::PerCpu(mib) => mib.saturating_mul(cpus.into()),
            Memory::PerGpu(mib) => mib.saturating_mul(gpu_count.into()),
        };
        // A job that holds no memory has none to divide, and no bound on it.
        let memory_mib = if room.whole.memory_mib == 0 { 0 } else { memory_mib };
        let fits = needed.max(cpus) <= room.cpus
            && gpu_count <= room.gpus.len()
            && memory_mib <= room.memory_mib;
        fits.then(|| {
            let gpus = room.gpus.iter().take(gpu_count as usize).fold(0, |set, it| set | 1 << it);
            StepShare { node: room.whole.node.clone(), tasks, cpus, memory_mib, gpus: GpuSet(gpus) }
        })
    }

    /// Why it does not fit these idle rooms: the first amount without which it would.
    fn shortfall(&self, rooms: &[Room]) -> StepRefusal {
        let too_large = |what, asked, held| StepRefusal::TooLarge { what, asked, held };
        let nodes = self.fewest_nodes(rooms);
        let bounds = [self.max_nodes, self.tasks].into_iter().flatten();
        let usable = bounds.fold(rooms.len(), |usable, bound| usable.min(bound as usize));
        if nodes > usable {
            return too_large(StepAmount::Nodes, nodes as u64, usable as u64);
        }
        // Without a total, further nodes would only bring further tasks.
        let usable = if self.tasks.is_some() { usable } else { nodes };
        let held = |amount: fn(&Room) -> u64| {
            let mut amounts: Vec<_> = rooms.iter().map(|it| (it.is_required, amount(it))).collect();
            amounts.sort_unstable();
            amounts.iter().rev().take(usable).fold(0_u64, |sum, it| sum.saturating_add(it.1))
        };
        let each = u64::from(self.tasks_per_node.unwrap_or(1));
        let tasks = self.tasks.map_or(each * nodes as u64, u64::from);
        let without_memory = Self { memory: Memory::All, ..self.clone() };
        if let Some(shares) = without_memory.place(rooms) {
            let wanted = |share: &StepShare| match self.memory {
                Memory::PerNode(mib) => mib,
                Memory::PerCpu(mib) => mib.saturating_mul(share.cpus.into()),
                Memory::PerGpu(mib) => mib.saturating_mul(share.gpus.len().into()),
                Memory::Unspecified | Memory::All => 0,
            };
            let has = |share: &StepShare| {
                rooms.iter().find(|it| it.whole.node == share.node).map_or(0, |it| it.memory_mib)
            };
            let short = shares.iter().map(|it| (wanted(it), has(it))).find(|(it, has)| it > has);
            let (asked, held) = short.unwrap_or_default();
            return too_large(StepAmount::MemoryMib, asked, held);
        }
        if let Some((count, per)) = self.gpus
            && (Self { gpus: None, ..without_memory }).place(rooms).is_some()
        {
            let times = match per {
                Per::Node => nodes as u64,
                Per::Task => tasks,
                Per::Job => 1,
            };
            let asked = times.saturating_mul(count.into());
            return too_large(StepAmount::Gpus, asked, held(|room| room.gpus.len().into()));
        }
        let most_each = self.tasks_per_node.unwrap_or(u32::MAX).min(MAX_TASKS_PER_NODE);
        let most_tasks = u64::from(most_each) * usable as u64;
        if tasks > most_tasks {
            return too_large(StepAmount::Tasks, tasks, most_tasks);
        }
        let cpus = tasks.saturating_mul(self.cpus_per_task.into());
        too_large(StepAmount::Cpus, cpus, held(|room| room.cpus.into()))
    }
}

/// Deals `total` out in turn, up to `turn` at a time, to those that have not reached their most.
/// It keeps one back for each that has yet to have a turn.
fn deal(total: u32, turn: u32, most: impl Iterator<Item = u32>) -> Vec<u32> {
    let most: Vec<u32> = most.collect();
    let mut dealt = vec![0; most.len()];
    let mut left = total.min(most.iter().fold(0, |sum, it| sum.saturating_add(*it)));
    let mut unserved = most.iter().filter(|most| **most > 0).count() as u32;
    while left > 0 {
        for (count, most) in dealt.iter_mut().zip(&most).filter(|(count, most)| **count < **most) {
            unserved = unserved.saturating_sub(1);
            let given = turn.min(left.saturating_sub(unserved)).max(1).min(most - *count).min(left);
            (*count, left) = (*count + given, left - given);
        }
    }
    dealt
}
