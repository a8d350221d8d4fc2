use std::sync::Arc;

use duly_core::{ArrayView, JobView, RunView, ShareView, Size, Step, StepShare, Steps, Time};

use super::{Decoded, Wire};
use crate::pb;

record!(Size, Size { nodes, tasks, cpus, memory_mib, gpus, billing });
record!(ArrayView, ArrayPart { id, throttle, count, min, max, step }
    required { indexes: "set of array indexes" });
record!(RunView, Run { attempt, started, partition, shares, stop, steps, cost }
    renamed { suspended_for: suspended_for_ms } later { provenance });
record!(ShareView, Share { node, tasks, cpus, memory_mib, pools, gpus, gpu_share });
record!(Step, Step { number, key, name, started, shares, overlaps, labels, ending });
record!(StepShare, StepShare { node, tasks, cpus, memory_mib, gpus });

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
        restarts: job.restarts,
        preemptible: job.preemptible.to_wire(),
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
        restarts: message.restarts,
        preemptible: Wire::from_wire(message.preemptible)?,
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

impl Wire for Steps {
    type Message = Vec<pb::Step>;

    fn to_wire(&self) -> Self::Message {
        self.iter().map(Step::to_wire).collect()
    }

    fn from_wire(message: Self::Message) -> Decoded<Self> {
        message.into_iter().map(Step::from_wire).collect()
    }
}
