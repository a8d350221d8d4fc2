//! What a job asked for beyond its amounts, and how far its slices have got it.

use duly_core::{Course, GpuShare, Name, Outcome, Span, StopCause};

use super::JobRow;
use super::getters::getters;
use crate::lost_slice_cause;
use crate::report::Context;
use crate::report::engine::Value;
use crate::syntax::flows_text;

// Each is left out for a job that did not ask for it.
getters! {
    hardware(row, _) => names(&row.job.request.wants().hardware);
    gpu_memory(row, _) => row.job.request.wants().gpu_memory_mib.map_or(Value::Omitted, Value::Mib);
    gpu_share(row, _) => {
        row.share_by_memory().map_or(Value::Omitted, |it| format!("{}/{}", it.shards, it.of).into())
    };
    gpu_share_memory(row, _) => {
        row.share_by_memory().and_then(|it| it.memory_mib).map_or(Value::Omitted, Value::Mib)
    };
    datasets(row, _) => names(&row.job.request.wants().data);
    /// Those that not all of its nodes held.
    datasets_to_fetch(row, _) => {
        let uses = row.job.run.iter().flat_map(|run| &run.provenance.datasets);
        names(&Vec::from_iter(uses.filter(|it| it.transfer > Span::ZERO).map(|it| it.name.clone())))
    };
    bandwidth(row, _) => {
        let text = flows_text(row.job.request.wants().bandwidth.iter().filter(|it| !it.is_inferred));
        if text.is_empty() { Value::Omitted } else { Value::Typed(text.into()) }
    };
    max_cost(row, _) => {
        row.job.request.wants().max_cost.map_or(Value::Omitted, |it| it.to_string().into())
    };
    seeks_cheapest(row, _) => Value::from("YES").when(row.job.request.wants().seeks_cheapest);
    checkpointable(row, _) => Value::from("YES").when(row.job.request.checkpointing().is_some());
    least_slice(row, _) => {
        let least = row.job.request.checkpointing().and_then(|it| it.least_slice);
        least.map_or(Value::Omitted, Value::from)
    };
    has_lost_slice(row, _) => Value::from("YES").when(row.job.request.course().has_lost_slice);
    whole_limit(row, _) => row.of_course(|it| it.whole.map_or(Value::Omitted, Value::from));
    uncut_limit(row, _) => row.of_course(|_| row.job.request.uncut_limit().into());
    saves(row, _) => row.of_course(|it| Value::number(it.saves));
    saved_time(row, _) => row.of_course(|it| it.saved.into());
    /// When a job in a slice is told to save.
    save_time(row, _) => match (&row.job.run, row.job.request.save_after()) {
        (Some(run), Some(after)) => Value::Time(Some(run.started + run.suspended_for + after)),
        _ => Value::Omitted,
    };
}

fn names(names: &[Name]) -> Value<'static> {
    if names.is_empty() { Value::Omitted } else { Value::Typed(names.join(",").into()) }
}

impl JobRow {
    /// What `--gpu-mem` got it on its first node.
    fn share_by_memory(&self) -> Option<GpuShare> {
        self.job.request.wants().gpu_memory_mib.and(self.shares().first()?.gpu_share)
    }

    /// For a job that has been sliced or moved.
    fn of_course(&self, get: impl FnOnce(Course) -> Value<'static>) -> Value<'static> {
        let course = self.job.request.course();
        if course.whole.is_some() { get(course) } else { Value::Omitted }
    }

    /// Why the attempt ended, if a slice or a move was the cause.
    pub(super) fn interruption(&self) -> Option<String> {
        match self.job.ending()?.outcome {
            Outcome::Requeued(StopCause::SliceEnded) => Some("slice ended".into()),
            Outcome::Requeued(StopCause::SliceLost) => {
                Some(format!("slice lost: {}", lost_slice_cause(&self.job)))
            }
            Outcome::Requeued(StopCause::Moved { .. }) => {
                Some("moved to make way for another job".into())
            }
            _ => None,
        }
    }
}
