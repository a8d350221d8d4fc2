//! Recent history under the policy in force and under a new one: who gains, and who loses.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use duly_core::{
    Caller, Change, Fact, JobId, Manoeuvre, Policy, RefusalKind, Span, State, Steer, Time, Uid,
    admit,
};
use serde::{Deserialize, Serialize};

use crate::prose::{Page, counted};
use crate::trial::{
    By, Fate, Figures, JobResult, Objective, Results, Workload, groups, objectives, play_all,
};
use crate::{Chronicle, InquiryError, Stamp, job_label, rough_length};

const MOST_JOBS: usize = 200_000;
/// Of those who gain, and of those who lose.
const MOST_SHOWN: usize = 8;
const MOST_LISTED: usize = 1000;
/// A smaller change of a mean wait is none.
const LEAST_CHANGE_S: f64 = 1.0;

#[derive(Serialize, Deserialize)]
pub(crate) struct Preview {
    pub policy: String,
    /// The version that it was held against, and that one's name.
    pub baseline_version: u32,
    pub baseline: String,
    pub is_in_force: bool,
    /// Why it could not be applied now.
    pub refusal: Option<String>,
    pub warnings: Vec<String>,
    pub replay: Option<Replayed>,
    pub stranded: Stranded,
}

/// The jobs that wait now, and that only under the new policy could not start in the coming week.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Stranded {
    count: usize,
    /// The first of them.
    jobs: Vec<StrandedJob>,
}

#[derive(Serialize, Deserialize)]
struct StrandedJob {
    job: String,
    user: String,
    cause: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Replayed {
    since: Stamp,
    until: Stamp,
    before: Figures,
    after: Figures,
    /// The new policy's.
    objectives: Vec<Objective>,
    /// The greatest change in total wait first, as in `losers`.
    gainers: Vec<Shift>,
    losers: Vec<Shift>,
    /// By user, the jobs that started before and would not have.
    shut_out: BTreeMap<String, usize>,
}

#[derive(Serialize, Deserialize)]
struct Shift {
    /// `user`, `account` or `size`.
    kind: String,
    name: String,
    jobs: u64,
    mean_wait_before_s: f64,
    mean_wait_after_s: f64,
}

impl Shift {
    fn loss_s(&self) -> f64 {
        self.mean_wait_after_s - self.mean_wait_before_s
    }
}

impl Preview {
    /// Without `history_s`, nothing is replayed.
    pub fn of(
        chronicle: &dyn Chronicle,
        policy: Policy,
        history_s: Option<i64>,
    ) -> Result<Self, InquiryError> {
        let state = chronicle.state();
        let (now, version) = (state.now(), state.policy_version());
        let shared = Arc::new(policy.clone());
        let stranded = Stranded::of(state, &shared)?;
        let manoeuvre = Manoeuvre::Apply(shared);
        let steer = Steer { version, judged: None, reason: "A trial.".into(), manoeuvre };
        let change = Change::Steer(Box::new(steer));
        let refusal = admit::change(state, now, &Caller::owner(Uid(0)), change).err();
        let is_in_force = refusal.as_ref().is_some_and(|it| it.kind == RefusalKind::Duplicate);
        let warnings = policy.warnings(now, Some((state.cluster(), state.registry())));
        let fits = policy.mistakes(state.cluster(), state.registry()).is_empty();
        let history = history_s.filter(|_| fits && !is_in_force).map(Span::seconds);
        Ok(Self {
            policy: policy.name.to_string(),
            baseline_version: version,
            baseline: state.policy().name.to_string(),
            is_in_force,
            refusal: refusal.filter(|_| !is_in_force).map(|it| it.message),
            warnings: warnings.into_iter().map(|it| it.message).collect(),
            replay: history.map(|it| Replayed::of(chronicle, policy, it)).transpose()?,
            stranded,
        })
    }

    pub fn write(&self, page: &mut Page) {
        self.replay.iter().for_each(|it| it.write(page, &self.baseline, &self.policy));
        self.stranded.write(page);
        page.list("Warnings", self.warnings.iter().cloned());
    }
}

impl Stranded {
    fn of(state: &State, policy: &Arc<Policy>) -> Result<Self, InquiryError> {
        let (now, mut after, mut all) = (state.now(), state.clone(), Self::default());
        let activated = after.apply(now, &Fact::PolicyActivated(Arc::clone(policy)));
        activated.map_err(|error| InquiryError::Invalid(error.to_string()))?;
        for (job, _) in state.jobs_from(JobId::MIN) {
            if let Some(cause) = after.why_stranded(now, job)
                && state.why_stranded(now, job).is_none()
            {
                all.count += 1;
                let listed = (all.count <= MOST_LISTED).then(|| state.view(job.id)).flatten();
                let user = job.spec.owner.name.to_string();
                all.jobs.extend(listed.map(|it| StrandedJob { job: job_label(&it), user, cause }));
            }
        }
        Ok(all)
    }

    pub fn write(&self, page: &mut Page) {
        let words = |StrandedJob { job, user, cause }: &_| format!("job {job} of {user}: {cause}");
        let heading = "Jobs that wait now, and under it cannot start within a week";
        page.list(heading, self.jobs.iter().take(MOST_SHOWN).map(words));
        if self.count > MOST_SHOWN {
            page.note(&format!("and {} more, which --json lists", self.count - MOST_SHOWN));
        }
    }
}

impl Replayed {
    fn of(chronicle: &dyn Chronicle, new: Policy, history: Span) -> Result<Self, InquiryError> {
        let state = chronicle.state();
        let first = match chronicle.horizon()? {
            Some(horizon) => Some(horizon.since),
            None => chronicle.entries(1, 1)?.first().map(|entry| entry.at),
        };
        let (until, policies) = (state.now(), [Policy::clone(state.policy()), new]);
        let since = first.unwrap_or(Time::MIN).max(until - history);
        let workload = Workload::of_history_within(chronicle, Some(since), None, MOST_JOBS)
            .map_err(|error| match error {
                InquiryError::Invalid(cause) => InquiryError::Invalid(
                    cause.replace("--since", "--history, or give --no-replay"),
                ),
                error => error,
            })?;
        let mut played = play_all(&workload, &policies, &|_| chronicle.is_wanted())
            .map_err(|error| InquiryError::Invalid(error.to_string()))?;
        let [old, new] = &mut played[..] else { unreachable!("two policies were played") };
        let (before, after) = (Figures::of(old), Figures::of(new));
        let objectives = objectives(&policies[1], &after, &groups(new, By::Rule));
        let shut_out = keep_those_that_start_in_both(old, new);
        let kinds = [("account", By::Account), ("user", By::User), ("size", By::Size)];
        let mut all: Vec<_> = kinds.into_iter().flat_map(|it| shifts(old, new, it)).collect();
        let weight = |it: &Shift| it.loss_s().abs() * it.jobs as f64;
        all.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        let (mut losers, mut gainers): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| it.loss_s() > 0.0);
        losers.truncate(MOST_LISTED);
        gainers.truncate(MOST_LISTED);
        let (since, until) = (Stamp(since), Stamp(until));
        Ok(Self { since, until, before, after, objectives, gainers, losers, shut_out })
    }

    fn write(&self, page: &mut Page, old: &str, new: &str) {
        let (before, after) = (&self.before, &self.after);
        let length = rough_length(self.until.0 - self.since.0);
        let jobs =
            (before.jobs + before.refused + before.withdrawn + before.never_started) as usize;
        if jobs == 0 {
            return page.paragraph(&format!("The last {length} had no jobs to replay."));
        }
        let percent = |it: f64| format!("{:.1}%", it * 100.0);
        let row = |name: &str, of: &dyn Fn(&Figures) -> String| {
            vec![name.to_owned(), of(before), of(after)]
        };
        let mut rows = vec![
            vec![String::new(), old.to_owned(), new.to_owned()],
            row("mean wait", &|it| wait(it.mean_wait_s)),
            row("p90 wait", &|it| wait(it.p90_wait_s)),
            row("longest wait", &|it| wait(it.max_wait_s)),
            row("use of CPUs", &|it| percent(it.utilisation)),
        ];
        let rare = [
            row("use of GPUs", &|it| it.gpu_utilisation.map_or("0".to_owned(), percent)),
            row("refused", &|it| it.refused.to_string()),
            row("never started", &|it| it.never_started.to_string()),
            row("preemptions", &|it| it.preemptions.to_string()),
            row("promises missed", &|it| (it.promises - it.promises_kept).to_string()),
        ];
        rows.extend(rare.into_iter().filter(|row| row[1..].iter().any(|it| it != "0")));
        page.table(&format!("The last {length} again, with {}", counted(jobs, "job")), rows);
        let row = |it: &Shift| {
            let (before, after) = (wait(it.mean_wait_before_s), wait(it.mean_wait_after_s));
            let who = format!("{} {}", it.kind, it.name);
            vec![who, counted(it.jobs as usize, "job"), format!("{before} -> {after}")]
        };
        for (heading, all) in [("Who gains", &self.gainers), ("Who loses", &self.losers)] {
            page.table(&format!("{heading}, by mean wait"), all.iter().take(MOST_SHOWN).map(row));
            if all.len() > MOST_SHOWN {
                page.note(&format!("and {} more, which --json lists", all.len() - MOST_SHOWN));
            }
        }
        let mut shut_out = Vec::from_iter(&self.shut_out);
        shut_out.sort_by_key(|(_, jobs)| Reverse(**jobs));
        let row =
            |(user, jobs): &(&String, &usize)| vec![format!("user {user}"), counted(**jobs, "job")];
        page.table("Whose jobs would not have run", shut_out.iter().take(MOST_SHOWN).map(row));
        if self.gainers.is_empty() && self.losers.is_empty() && shut_out.is_empty() {
            page.paragraph("Nobody's mean wait would have changed.");
        }
        let missed = self.objectives.iter().filter(|it| !it.is_met);
        page.list("Objectives that it would have missed", missed.map(|it| it.name.clone()));
    }
}

fn wait(seconds: f64) -> String {
    rough_length(Span::seconds(seconds.round() as i64))
}

/// A job that is refused has no wait, and must not pass for a gain.
fn keep_those_that_start_in_both(old: &mut Results, new: &mut Results) -> BTreeMap<String, usize> {
    let mut shut_out = BTreeMap::new();
    let pairs = std::mem::take(&mut old.jobs).into_iter().zip(std::mem::take(&mut new.jobs));
    for (before, after) in pairs.filter(|(before, _)| before.wait().is_some()) {
        if after.wait().is_some() {
            // A rule can give it another account or size.
            new.jobs.push(JobResult { spec: Arc::clone(&before.spec), held: before.held, ..after });
            old.jobs.push(before);
        } else if after.fate != Fate::Withdrawn {
            *shut_out.entry(before.spec.owner.name.to_string()).or_default() += 1;
        }
    }
    shut_out
}

/// A kind with one group says nothing that the totals do not.
fn shifts(old: &Results, new: &Results, (kind, by): (&str, By)) -> Vec<Shift> {
    let before = groups(old, by);
    let after: BTreeMap<_, _> =
        groups(new, by).into_iter().map(|it| (it.name, it.mean_wait_s)).collect();
    let is_telling = before.len() > 1 || kind == "user";
    let shifts = before.into_iter().filter(|_| is_telling).filter_map(|it| {
        Some(Shift {
            kind: kind.to_owned(),
            jobs: it.jobs,
            mean_wait_before_s: it.mean_wait_s,
            mean_wait_after_s: *after.get(&it.name)?,
            name: it.name,
        })
    });
    shifts.filter(|it| it.loss_s().abs() >= LEAST_CHANGE_S).collect()
}
