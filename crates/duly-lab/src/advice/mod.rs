//! What a job should ask for, going by its owner's like jobs, and what is free for it.

mod amounts;
mod avail;
mod draft;
mod draft_wants;
mod idle;
mod lines;
mod memory;
mod past;
mod places;
mod stages;
mod text;
mod tryout;

pub use avail::{Avail, Free, FreeGpus, PartitionAvail};
pub use draft::Draft;
use duly_core::{Caller, Private, Request, Sight, Span, State};
use duly_slurm::report::Named;
pub(crate) use idle::idle_note;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use stages::{Chain, Stage};

use self::amounts::Sizer;
use self::lines::{Edit, lines};
use self::past::{FEWEST_RUNS, Past};
use self::tryout::{Tryout, Wish};
use crate::{Chronicle, InquiryError, Stamp, find_job};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Advice {
    /// A script has none.
    pub job: Option<String>,
    pub name: String,
    pub user: String,
    pub as_of: Stamp,
    /// The runs of like jobs, and how many of those completed.
    pub runs: usize,
    pub completed_runs: usize,
    /// Without it, nothing is lowered.
    pub has_enough_history: bool,
    /// Its likely wait, were it submitted now as it is.
    pub wait_s: Option<i64>,
    /// Each can be followed alone.
    pub suggestions: Vec<Tip>,
    /// For all of the suggestions together.
    pub lines: Vec<String>,
    #[serde(flatten)]
    pub saving: Saving,
    /// For a job that holds GPUs through long work without them. It takes the place of `lines`.
    pub chain: Option<Chain>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tip {
    pub topic: Topic,
    /// As in `#SBATCH --time=0:30:00`.
    pub lines: Vec<String>,
    pub evidence: String,
    #[serde(flatten)]
    pub saving: Saving,
}

/// Of the likely wait. It is negative where more is asked for and takes longer to get.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Saving {
    /// Were it submitted now.
    pub saves_s: Option<i64>,
    /// For a job that has started: in the queue as that was when it was submitted.
    pub would_have_saved_s: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Time,
    Memory,
    Cpus,
    Gpus,
    Partition,
    Hardware,
}

/// A suggestion that admission has yet to see.
struct Idea {
    topic: Topic,
    /// The first of these that is accepted is given.
    choices: Vec<Vec<Edit>>,
    evidence: String,
}

impl Advice {
    /// For `JOB`, or the array task `JOB_INDEX`.
    pub fn of(chronicle: &dyn Chronicle, caller: &Caller, job: &str) -> Result<Self, InquiryError> {
        let (state, (view, _)) = (chronicle.state(), find_job(chronicle, job)?);
        let sight = &state.sight(caller);
        if !sight.sees_job(&view.spec) {
            return Err(InquiryError::NotFound(format!("there is no job {}", view.id)));
        }
        if sight.hides(Private::Usage) && !caller.may_control(state.registry(), &view.spec) {
            let cause = "this site keeps usage private, so advice is for a job's owner";
            return Err(InquiryError::Denied(cause.to_owned()));
        }
        if view.spec.part.is_some() {
            return Err(heterogeneous());
        }
        let mut wish = Wish::of(&view, state);
        let past = Past::read(chronicle, sight, &wish, view.submitted)?;
        wish.add_groups_of(&past, state);
        let is_recorded = chronicle.horizon()?.is_none_or(|it| it.since <= view.submitted);
        let then = match view.run.is_some() && is_recorded {
            true => Some(chronicle.state_after(chronicle.length_before(view.submitted)?)?),
            false => None,
        };
        let then = then.map(|state| state.as_of(view.submitted));
        let present = tryout::without(state, &view).unwrap_or_else(|| state.clone());
        let advice = advise(sight, &wish, &past, &present, then.as_ref());
        Ok(Self { job: Some(Named::of(&view).spell()), ..advice })
    }

    /// For a script that has not been submitted.
    pub fn of_draft(
        chronicle: &dyn Chronicle,
        caller: &Caller,
        draft: &Draft,
    ) -> Result<Self, InquiryError> {
        let (state, mut wish) = (chronicle.state(), draft.wish(chronicle, caller)?);
        let sight = &state.sight(caller);
        if let Ok(admitted) = (Tryout { state, wish: &wish }).admit(&wish.request) {
            (wish.request, wish.size) = ((*admitted.job.request).clone(), admitted.job.size);
        }
        let past = Past::read(chronicle, sight, &wish, state.now())?;
        wish.add_groups_of(&past, state);
        Ok(advise(sight, &wish, &past, state, None))
    }
}

fn heterogeneous() -> InquiryError {
    InquiryError::Invalid("there is no advice for a heterogeneous job".to_owned())
}

fn advise(sight: &Sight, wish: &Wish, past: &Past, state: &State, then: Option<&State>) -> Advice {
    let (now, then) = (Tryout { state, wish }, then.map(|state| Tryout { state, wish }));
    let waits =
        |request: &Request| [now.wait(request), then.as_ref().and_then(|it| it.wait(request))];
    let as_it_is = waits(&wish.request);
    let saving = |request: &Request| {
        let changed = waits(request);
        let [saves_s, would_have_saved_s] =
            [0, 1].map(|it| Some(as_it_is[it]?.as_seconds() - changed[it]?.as_seconds()));
        Saving { saves_s, would_have_saved_s }
    };
    let refusal = |request: &Request| now.admit(request).err().map(|it| sight.refusal(it).message);
    let mut advice = Advice {
        name: wish.spec.name.to_string(),
        user: wish.spec.owner.name.to_string(),
        as_of: Stamp(state.now()),
        runs: past.runs.len(),
        completed_runs: past.completed().count(),
        has_enough_history: past.completed().count() >= FEWEST_RUNS,
        wait_s: as_it_is[0].map(Span::as_seconds),
        ..Advice::default()
    };
    if !advice.has_enough_history {
        advice.notes.push(format!(
            "There is too little history to advise asking for less: it takes {FEWEST_RUNS} like \
             jobs that completed, and this has {}.",
            advice.completed_runs
        ));
    }
    if wish.sought_cheapest {
        let note = "It asks for the cheapest start. This advice is for the earliest, as without \
                    --cheapest and --deadline.";
        advice.notes.push(note.to_owned());
    }
    advice
        .notes
        .extend(refusal(&wish.request).map(|it| format!("As it is, it is refused now: {it}.")));

    let partitions = places::other_partitions(state, sight, &wish.request);
    let (notes, lacks) = (&mut advice.notes, Vec::new());
    let mut sizer = Sizer { wish, past, state, partitions: &partitions, notes, lacks };
    let ideas = [sizer.time(), sizer.memory(), sizer.cpus(), sizer.gpus()];
    let (mut together, raised, mut is_mended) = (wish.request.clone(), sizer.lacks, true);
    let mut offer = |together: &mut Request, Idea { topic, choices, evidence }: Idea| {
        let mut cause = None;
        for edits in choices {
            let [alone, joined] = [&wish.request, &*together].map(|it| Edit::all(&edits, it));
            // One that is refused alone may be what makes the others acceptable.
            match refusal(&joined) {
                None => {
                    let own = if refusal(&alone).is_none() { &alone } else { &joined };
                    let (lines, saving) = (lines(state, wish, own), saving(own));
                    advice.suggestions.push(Tip { topic, lines, evidence, saving });
                    *together = joined;
                    return true;
                }
                Some(refused) => _ = cause.get_or_insert(refused),
            }
        }
        let note = |cause| format!("{evidence} What follows from that would be refused: {cause}.");
        advice.notes.extend(cause.map(note));
        false
    };
    for idea in ideas.into_iter().flatten() {
        let is_needed = raised.contains(&idea.topic);
        is_mended &= offer(&mut together, idea) || !is_needed;
    }
    // A move's lines can repeat the limits, and must not repeat one that is too low.
    if is_mended
        && together.partitions == wish.request.partitions
        && let Some(idea) = places::partition(&now, past, &together, &partitions)
    {
        offer(&mut together, idea);
    }
    if let Some(idea) = places::hardware(&now, past, &together) {
        offer(&mut together, idea);
    }
    // No stage gets more than the job asks for, so that must be enough.
    if raised.is_empty() {
        advice.chain = stages::chain(&now, past, &partitions, as_it_is[0]);
    }
    let cuts_steps = |tip: &Tip| match tip.topic {
        Topic::Memory => !raised.contains(&Topic::Memory),
        Topic::Cpus | Topic::Gpus => true,
        _ => false,
    };
    if past.runs.iter().any(|run| run.has_steps) && advice.suggestions.iter().any(cuts_steps) {
        let note = "It runs steps. If its srun lines name amounts of their own, lower those too: \
                    a step that asks for more than its job has is refused.";
        advice.notes.push(note.to_owned());
    }
    (advice.lines, advice.saving) = match &advice.suggestions[..] {
        [] => Default::default(),
        [only] => (only.lines.clone(), only.saving),
        _ => (lines(state, wish, &together), saving(&together)),
    };
    advice
}
