use std::sync::Arc;

use duly_core::{ArrayView, GpuSet, JobView, RunView, ShareView, Size, Time};

use super::{Decoded, Wire};
use crate::pb;

impl Wire for JobView {
    type Message = pb::Job;

    fn to_wire(&self) -> pb::Job {
        encode_after(None, self)
    }

    fn from_wire(message: pb::Job) -> Decoded<Self> {
        decode_after(None, message)
    }
}

/// Leaves out what the job has in common with the one before it, as an array's tasks do.
pub(super) fn encode_after(previous: Option<&JobView>, job: &JobView) -> pb::Job {
    pb::Job {
        id: job.id.0,
        spec: unless_repeated(&job.spec, previous.map(|it| &it.spec)),
        request: unless_repeated(&job.request, previous.map(|it| &it.request)),
        size: Some(job.size.to_wire()),
        submitted: job.submitted.0,
        eligible: job.eligible.map(|time| time.0),
        array: job.array.to_wire(),
        dependency: job.dependency.to_wire(),
        run: job.run.to_wire(),
        phase: Some(job.phase.to_wire()),
    }
}

pub(super) fn decode_after(previous: Option<&JobView>, message: pb::Job) -> Decoded<JobView> {
    Ok(JobView {
        id: Wire::from_wire(message.id)?,
        spec: or_repeated(message.spec, previous.map(|it| &it.spec), "job's description")?,
        request: or_repeated(message.request, previous.map(|it| &it.request), "job's request")?,
        size: Wire::required(message.size, "job's size")?,
        submitted: Time(message.submitted),
        eligible: message.eligible.map(Time),
        array: Wire::from_wire(message.array)?,
        dependency: Wire::from_wire(message.dependency)?,
        run: Wire::from_wire(message.run)?,
        phase: Wire::required(message.phase, "job's state")?,
    })
}

fn unless_repeated<T: Wire + Eq>(value: &Arc<T>, previous: Option<&Arc<T>>) -> Option<T::Message> {
    (previous != Some(value)).then(|| T::to_wire(value))
}

fn or_repeated<T: Wire>(
    message: Option<T::Message>,
    previous: Option<&Arc<T>>,
    what: &str,
) -> Decoded<Arc<T>> {
    match (message, previous) {
        (None, Some(previous)) => Ok(Arc::clone(previous)),
        (message, _) => T::required(message, what).map(Arc::new),
    }
}

impl Wire for Size {
    type Message = pb::Size;

    fn to_wire(&self) -> pb::Size {
        let Self { nodes, tasks, cpus, memory_mib, gpus } = *self;
        pb::Size { nodes, tasks, cpus, memory_mib, gpus }
    }

    fn from_wire(message: pb::Size) -> Decoded<Self> {
        let pb::Size { nodes, tasks, cpus, memory_mib, gpus } = message;
        Ok(Self { nodes, tasks, cpus, memory_mib, gpus })
    }
}

impl Wire for ArrayView {
    type Message = pb::ArrayPart;

    fn to_wire(&self) -> pb::ArrayPart {
        let Self { id, ref indexes, throttle, count, min, max, step } = *self;
        let indexes = Some(indexes.to_wire());
        pb::ArrayPart { id: id.0, indexes, throttle, count, min, max, step }
    }

    fn from_wire(message: pb::ArrayPart) -> Decoded<Self> {
        let pb::ArrayPart { id, indexes, throttle, count, min, max, step } = message;
        let indexes = Wire::required(indexes, "set of array indexes")?;
        Ok(Self { id: Wire::from_wire(id)?, indexes, throttle, count, min, max, step })
    }
}

impl Wire for RunView {
    type Message = pb::Run;

    fn to_wire(&self) -> pb::Run {
        pb::Run {
            attempt: self.attempt,
            started: self.started.0,
            partition: self.partition.to_wire(),
            shares: self.shares.to_wire(),
        }
    }

    fn from_wire(message: pb::Run) -> Decoded<Self> {
        Ok(Self {
            attempt: message.attempt,
            started: Time(message.started),
            partition: message.partition.into(),
            shares: Wire::from_wire(message.shares)?,
        })
    }
}

impl Wire for ShareView {
    type Message = pb::Share;

    fn to_wire(&self) -> pb::Share {
        pb::Share {
            node: self.node.to_wire(),
            tasks: self.tasks,
            cpus: self.cpus,
            memory_mib: self.memory_mib,
            pools: self.pools.to_wire(),
            gpus: self.gpus.0,
        }
    }

    fn from_wire(message: pb::Share) -> Decoded<Self> {
        Ok(Self {
            node: message.node.into(),
            tasks: message.tasks,
            cpus: message.cpus,
            memory_mib: message.memory_mib,
            pools: Wire::from_wire(message.pools)?,
            gpus: GpuSet(message.gpus),
        })
    }
}
