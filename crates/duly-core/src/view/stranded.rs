//! Jobs that wait for something that no other job's end will bring.

use std::iter::successors;
use std::sync::Arc;

use crate::admit::why_never;
use crate::{Job, JobSpec, Reason, Span, State, Time};

/// Rules that go by days and hours have all had their turn in this time.
const LOOK_AHEAD: Span = Span::days(7);
const MOST_CHANGES: usize = 256;

impl State {
    /// Why the job could not start in the coming week even on an idle cluster, if that is so. It
    /// is matched against the rules anew, so this holds right after a change of policy too.
    pub fn why_stranded(&self, now: Time, job: &Job) -> Option<String> {
        if job.run.is_some() || job.promise.is_some() {
            return None;
        }
        let site = &self.site;
        let blocked_at = |time| {
            let treatment =
                site.judge(time, &job.spec, &job.request, self.array_size(job)).treatment;
            let spec = JobSpec { treatment, ..JobSpec::clone(&job.spec) };
            let shape = self.queue.shape(Arc::clone(&job.request), &spec, site);
            matches!(shape.obstacle?, Reason::OverLimit | Reason::TooWide | Reason::TooLong)
                .then_some(shape)
        };
        let shape = blocked_at(now)?;
        let changes = successors(site.next_rule_change(now), |it| site.next_rule_change(*it));
        let mut changes = changes.take_while(|it| *it <= now + LOOK_AHEAD).take(MOST_CHANGES);
        changes.all(|time| blocked_at(time).is_some()).then(|| match &shape.breach {
            Some(breach) => {
                crate::Breach { waiting_helps: false, ..(**breach).clone() }.to_string()
            }
            None => why_never(&shape, site),
        })
    }
}
