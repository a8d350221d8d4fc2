//! One job in one step: what it wants, what it gets, and how fast it therefore goes.

use duly_core::{Job, Labels, NodeId, Share, Span, State, Time};

use super::noise::Noise;
use super::{Attempt, Profile, World};

/// Positions in `demands` and `rations`.
pub const NETWORK: usize = 0;
pub const STORAGE: usize = 1;
pub const DISK: usize = 2;
pub const MEMORY: usize = 3;
const CHANNELS: usize = 4;
/// A job that moves so many bytes a second on each node spends half of its time on that.
const HALF_BOUND: [f64; CHANNELS] = [100e6, 100e6, 100e6, 10e9];
const CHECKPOINT: Span = Span::minutes(2);
/// What is left of its computing and talking while it loads or saves, and how its I/O rises then.
const LULL: f64 = 0.15;
const LULL_IO: f64 = 3.0;
const SHORTEST_PHASE: Span = Span::minutes(15);
const LONGEST_PHASE: Span = Span::minutes(45);
/// No fault stops a job dead.
const SLOWEST: f64 = 1e-3;

pub struct Runner<'a> {
    pub attempt: Attempt,
    pub profile: Profile,
    pub shares: &'a [Share],
    pub noise: Noise,
    pub done: Span,
    /// Its length, beside that of its siblings.
    pub size: f64,
    /// Of its usual computing.
    pub effort: f64,
    pub uses_gpus: bool,
    /// For each share and each rank there: the part of a CPU that it gets, and the speed of that.
    pub ranks: Vec<Vec<(f64, f64)>>,
    /// That of its slowest rank.
    speed: f64,
    /// In bytes a second on each node, at full pace.
    pub demands: [f64; CHANNELS],
    /// Its network traffic stays on a loopback of its own.
    pub is_isolated: bool,
    /// The part of their usual speed at which its transfers go.
    rations: [f64; CHANNELS],
}

impl<'a> Runner<'a> {
    pub fn of(world: &World, state: &State, job: &'a Job, now: Time) -> Option<Self> {
        let &(profile, runs) = world.profiles.get(&job.origin())?;
        let run = job.run.as_deref().filter(|run| run.suspension.is_none())?;
        let (attempt, noise) = ((job.id, run.attempt), world.noise.of(job.id.0));
        let done = world.done.get(&attempt).copied();
        let done = done.unwrap_or(now - (run.started + run.suspended_for));
        let halfway = Span(runs.0 / 2);
        let saves = profile.checkpoints > CHECKPOINT
            && done.0 % profile.checkpoints.0 >= profile.checkpoints.0 - CHECKPOINT.0;
        let is_in_lull =
            done < profile.warm_up || (halfway..halfway + profile.pause).contains(&done) || saves;
        let (effort, io) = if is_in_lull { (LULL, LULL_IO) } else { (1.0, 1.0) };

        let extra = (LONGEST_PHASE.0 - SHORTEST_PHASE.0) as f64 * noise.of(1).uniform();
        let phase = noise.of(2).of((done.0 / (SHORTEST_PHASE.0 + extra as i64)) as u64);
        let drift =
            |of: usize| phase.of(of as u64).factor(f64::from(profile.drift_percent) / 100.0);

        let mut next_rank = 0;
        let mut ranks_of = |share: &Share| {
            let name = &state.cluster().nodes[share.node.index()].name;
            let part = |found: Option<&f64>| found.map_or(1.0, |it| it.max(SLOWEST));
            let cpu = part(world.node_cpus.get(name)) * part(world.job_cpus.get(&(attempt, None)));
            let (clock, first) = (part(world.node_clocks.get(name)), next_rank);
            next_rank += share.tasks.max(1);
            let rank = |rank| (cpu * part(world.job_cpus.get(&(attempt, Some(rank)))), clock);
            Vec::from_iter((first..next_rank).map(rank))
        };
        let ranks: Vec<_> = run.allocation.shares.iter().map(&mut ranks_of).collect();
        Some(Self {
            attempt,
            profile,
            shares: &run.allocation.shares,
            noise,
            done,
            size: noise.of(3).factor(f64::from(profile.spread_percent) / 100.0),
            effort,
            uses_gpus: done >= profile.before_gpus
                && (profile.after_gpus == Span::ZERO || done + profile.after_gpus < runs),
            speed: ranks.iter().flatten().map(|(cpu, clock)| cpu * clock).fold(1.0, f64::min),
            ranks,
            demands: [
                profile.network_bytes_per_s as f64 * effort * drift(NETWORK),
                profile.storage_bytes_per_s as f64 * io * drift(STORAGE),
                profile.disk_bytes_per_s as f64 * io * drift(DISK),
                profile.memory_bytes_per_s as f64 * effort * drift(MEMORY),
            ],
            is_isolated: job.spec.labels.get(Labels::ISOLATE_NETWORK).is_some(),
            rations: [1.0; CHANNELS],
        })
    }

    pub fn nodes(&self) -> Vec<NodeId> {
        self.shares.iter().map(|it| it.node).collect()
    }

    /// The time that it waits in addition, for each unit of its usual time.
    fn delay(&self, of: usize, ration: f64) -> f64 {
        let weight = |of: usize| self.demands[of] / HALF_BOUND[of];
        let part = weight(of) / (1.0 + (0..CHANNELS).map(weight).sum::<f64>());
        part * (1.0 / self.rations[of].min(ration) - 1.0)
    }

    fn pace_with(&self, of: usize, ration: f64) -> f64 {
        let delay = |it: usize| self.delay(it, if it == of { ration } else { 1.0 });
        self.speed / (1.0 + (0..CHANNELS).map(delay).sum::<f64>())
    }

    /// 1 is undisturbed.
    pub fn pace(&self) -> f64 {
        self.pace_with(NETWORK, 1.0)
    }

    /// The part of its time that it waits for a crowded file system or disk.
    pub fn io_stall(&self) -> f64 {
        (self.delay(STORAGE, 1.0) + self.delay(DISK, 1.0)) * self.pace() / self.speed
    }
}

/// Slows all transfers through one thing alike, until they fit it. Each user comes with how many
/// of its nodes send through it.
pub fn ration(users: Vec<(&mut Runner, usize)>, of: usize, capacity: f64) {
    let total = |ration| -> f64 {
        let flows = users
            .iter()
            .map(|(it, nodes)| it.demands[of] * *nodes as f64 * it.pace_with(of, ration));
        flows.sum()
    };
    if total(1.0) <= capacity {
        return;
    }
    let (mut fits, mut overflows) = (SLOWEST, 1.0);
    for _ in 0..16 {
        let middle = f64::midpoint(fits, overflows);
        *(if total(middle) <= capacity { &mut fits } else { &mut overflows }) = middle;
    }
    for (user, _) in users {
        user.rations[of] = user.rations[of].min(fits);
    }
}
