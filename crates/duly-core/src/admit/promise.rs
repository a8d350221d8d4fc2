//! Admitting promises: who may ask, what the plan can hold, and the words when it cannot.

use crate::decide::{Unbounded, quote};
use crate::site::Site;
use crate::{
    Ask, Basis, Caller, Fact, Job, JobId, JobSpec, Promise, PromiseKind, PromiseTerms, Reason,
    Refusal, RefusalKind, Slot, Span, State, Time,
};

const MAX_CONTRACT_BYTES: usize = 256;
/// A far slot keeps longer jobs off idle nodes until then, so only an operator may have one.
pub(super) const HORIZON: Span = Span::days(7);
/// A quote leaves this long to act on it.
const TIME_TO_ACT: Span = Span::minutes(1);

pub(super) fn terms(site: &Site, spec: &JobSpec) -> PromiseTerms {
    let start_within = spec.treatment.as_ref().and_then(|it| it.start_within);
    let by_rule = PromiseTerms { may_ask: None, start_within };
    if !site.keeps_books {
        return by_rule;
    }
    let of_account = site.registry.terms_of(&site.charged_account(spec), &spec.owner.name);
    let all = site.qos(spec.qos.as_ref()).map(|qos| qos.promises).into_iter();
    all.chain(of_account.map(|terms| terms.promises)).fold(by_rule, |near, far| PromiseTerms {
        may_ask: near.may_ask.or(far.may_ask),
        start_within: near.start_within.or(far.start_within),
    })
}

/// Works out promises for one job, which waits and has none.
pub(super) struct Planner<'a> {
    pub state: &'a State,
    pub now: Time,
    pub caller: &'a Caller,
    pub job: &'a Job,
}

impl Planner<'_> {
    /// The facts for a guarantee of this time or, with none, of the earliest.
    pub fn guarantee(&self, ask: &Ask, basis: Basis) -> Result<Vec<Fact>, Refusal> {
        let slot = self.slot()?;
        let earliest = round_up(slot.start + self.launch(), Span::seconds(1));
        match ask.by {
            Some(by) if by < slot.start + self.launch() => Err(Refusal::new(
                RefusalKind::CannotPromise,
                format!(
                    "a start by {by} cannot be guaranteed; the earliest that can is {}",
                    self.quoted(&slot)
                ),
            )),
            by => Ok(self.facts(
                by.unwrap_or(earliest),
                PromiseKind::Guaranteed,
                basis,
                ask,
                Some(slot),
            )),
        }
    }

    /// It keeps its place in the queue if that is in time. If not, the pass finds it the earliest.
    pub fn external(&self, by: Time, ask: &Ask, basis: Basis) -> Vec<Fact> {
        let slot = quote(self.state, self.now, self.job.id).ok();
        let slot = slot.filter(|slot| slot.start + self.launch() <= by);
        self.facts(by, PromiseKind::External, basis, ask, slot)
    }

    pub fn asked(&self, ask: &Ask) -> Result<Vec<Fact>, Refusal> {
        match check(self.caller, ask)? {
            Some(by) => Ok(self.external(by, ask, Basis::Asked)),
            None => self.check_right().and_then(|()| self.guarantee(ask, Basis::Asked)),
        }
    }

    pub fn quote(&self) -> Result<Time, Refusal> {
        self.check_right()?;
        Ok(self.quoted(&self.slot()?))
    }

    pub fn check_right(&self) -> Result<(), Refusal> {
        let site = &self.state.site;
        let may_ask = terms(site, &self.job.spec).may_ask;
        let may_ask = may_ask.unwrap_or(site.cluster.settings.promises.are_open_to_all);
        if !may_ask && !self.caller.is_operator() && !site.policy.promises_all {
            let message = "only an operator may ask for a guarantee here, until the job's QOS or \
                           account is granted that with `sacctmgr modify ... set MayPromise=yes`";
            return Err(Refusal::new(RefusalKind::NotPermitted, message));
        }
        if self.caller.is_operator() { Ok(()) } else { self.check_quota() }
    }

    pub fn begins_far_off(&self) -> bool {
        !self.caller.is_operator() && self.job.spec.begin.is_some_and(|it| it > self.now + HORIZON)
    }

    pub fn check_quota(&self) -> Result<(), Refusal> {
        let (state, owner) = (self.state, &self.job.spec.owner);
        let most = state.cluster().settings.promises.most_open as usize;
        let promised = state.promised.iter().filter_map(|id| state.job(*id));
        let own = promised.filter(|job| job.spec.owner.uid == owner.uid);
        if state.site.policy.promises_all || own.take(most).count() < most {
            return Ok(());
        }
        let message = format!(
            "user {} has {most} promises open, which is the most; waiting will help, as they start",
            owner.name
        );
        Err(Refusal::new(RefusalKind::CannotPromise, message))
    }

    fn slot(&self) -> Result<Slot, Refusal> {
        let (site, job) = (&self.state.site, self.job);
        let mut partitions = job.request.partitions.iter().filter_map(|it| site.partition_id(it));
        let slot = match partitions.all(|it| site.preemptible(&job.spec, it).is_some()) {
            true => Err(Unbounded::Guest),
            false => quote(self.state, self.now, job.id),
        };
        let is_owner = |it: &Slot| site.preemptible(&job.spec, it.allocation.partition).is_none();
        let slot = slot
            .and_then(|slot| is_owner(&slot).then_some(slot).ok_or(Unbounded::Guest))
            .map_err(refusal)?;
        let slot = super::foresight::within_rules(self.state, self.now, job, slot)?;
        if !is_owner(&slot) {
            return Err(refusal(Unbounded::Guest));
        }
        let cause = if job.last_start().is_some_and(|last| last < slot.start + self.launch()) {
            format!("its earliest slot, at {}, would take it past its deadline", slot.start)
        } else if self.begins_far_off() {
            format!("its begin time is more than {} days away", HORIZON.0 / Span::days(1).0)
        } else {
            return Ok(slot);
        };
        Err(Refusal::new(
            RefusalKind::CannotPromise,
            format!("no start can be guaranteed: {cause}"),
        ))
    }

    /// A start that is as soon as can be moves on with the clock, so its quote leaves time to act.
    fn quoted(&self, slot: &Slot) -> Time {
        let is_near = slot.start <= self.now + self.state.site.imminence();
        let lead = if is_near { TIME_TO_ACT } else { Span::ZERO };
        round_up(slot.start + self.launch() + lead, Span::minutes(1))
    }

    fn launch(&self) -> Span {
        self.state.cluster().settings.margins.launch
    }

    fn facts(
        &self,
        by: Time,
        kind: PromiseKind,
        basis: Basis,
        ask: &Ask,
        slot: Option<Slot>,
    ) -> Vec<Fact> {
        let job = self.job.id;
        let promise = Box::new(Promise { kind, basis, ..external(by, ask, self.now, self.caller) });
        let held = slot.map(|slot| Fact::SlotHeld { job, slot });
        [Fact::Promised { job, promise }].into_iter().chain(held).collect()
    }
}

fn external(by: Time, ask: &Ask, made: Time, caller: &Caller) -> Promise {
    let (kind, basis, contract) = (PromiseKind::External, Basis::Asked, ask.contract.clone());
    Promise { by, kind, basis, made, made_by: caller.uid, contract, is_at_risk: false }
}

/// Returns the time of an external promise.
fn check(caller: &Caller, ask: &Ask) -> Result<Option<Time>, Refusal> {
    if ask.contract.as_ref().is_some_and(|it| it.len() > MAX_CONTRACT_BYTES) {
        let message = format!("a contract reference may have at most {MAX_CONTRACT_BYTES} bytes");
        return Err(Refusal::new(RefusalKind::Malformed, message));
    }
    match (ask.is_external, ask.by) {
        (false, _) => Ok(None),
        _ if !caller.is_operator() => Err(Refusal::new(
            RefusalKind::NotPermitted,
            "only an operator may record an external promise",
        )),
        (true, None) => {
            Err(Refusal::new(RefusalKind::Malformed, "an external promise needs its time"))
        }
        (true, by) => Ok(by),
    }
}

/// The facts for a promise on a job that exists, or did.
pub(super) fn add(
    state: &State,
    now: Time,
    caller: &Caller,
    id: JobId,
    ask: &Ask,
) -> Result<Vec<Fact>, Refusal> {
    let external_by = check(caller, ask)?;
    if !state.has_issued(id) || id < state.cluster().settings.first_job_id {
        return Err(Refusal::new(RefusalKind::UnknownJob, format!("there is no job {id}")));
    }
    if state.sight(caller).hides_live(id) {
        return Err(Refusal::new(RefusalKind::NotPermitted, format!("job {id} is not yours")));
    }
    let Some(job) = state.job(id).filter(|job| state.awaits_first_start(job)) else {
        let message = format!("job {id} has started or is over, so its start cannot be guaranteed");
        let by = external_by.ok_or_else(|| Refusal::new(RefusalKind::CannotPromise, message))?;
        return Ok(vec![Fact::Promised {
            job: id,
            promise: Box::new(external(by, ask, now, caller)),
        }]);
    };
    let old = job.promise.as_deref();
    let is_contract =
        old.is_some_and(|it| it.kind == PromiseKind::External || it.basis == Basis::Standing);
    if !caller.is_operator() && (!caller.owns(&job.spec) || is_contract) {
        let message = format!("job {id} is not yours, or its promise is for an operator to change");
        return Err(Refusal::new(RefusalKind::NotPermitted, message));
    }
    let ask =
        Ask { contract: ask.contract.clone().or_else(|| old?.contract.clone()), ..ask.clone() };
    let Some(old) = old else { return Planner { state, now, caller, job }.asked(&ask) };
    let held = state.jobs_from(id).next().and_then(|(_, slot)| slot.cloned());
    let mut without = state.clone();
    let voided = without.apply(now.max(state.now()), &Fact::PromiseVoided { job: id });
    voided.map_err(|error| Refusal::new(RefusalKind::Malformed, error.0))?;
    let planner = Planner { state: &without, now, caller, job };
    // Jobs that have come since must not take from it the slot that it has.
    match (ask.by, held.filter(|_| !old.is_at_risk)) {
        (Some(by), Some(slot)) if slot.start + planner.launch() <= by => {
            let kind =
                if ask.is_external { PromiseKind::External } else { PromiseKind::Guaranteed };
            let is_new_guarantee = kind == PromiseKind::Guaranteed && old.kind != kind;
            match is_new_guarantee {
                true => planner.asked(&ask),
                false => Ok(planner.facts(by, kind, Basis::Asked, &ask, Some(slot))),
            }
        }
        _ => planner.asked(&ask),
    }
}

fn round_up(time: Time, unit: Span) -> Time {
    time + Span((-time.0).rem_euclid(unit.0))
}

pub(super) fn refusal(cause: Unbounded) -> Refusal {
    let cause = match cause {
        Unbounded::KeptBack(Reason::Held(_)) => "the job is held".to_owned(),
        Unbounded::KeptBack(Reason::DependencyFailed) => "its dependency can never hold".to_owned(),
        Unbounded::KeptBack(Reason::OverLimit) => "it is over a limit even by itself".to_owned(),
        Unbounded::KeptBack(Reason::PartitionDown) => "its partition starts no jobs now".to_owned(),
        Unbounded::KeptBack(Reason::ReservationGone) => "its reservation is gone".to_owned(),
        Unbounded::KeptBack(_) => "its partition cannot hold it".to_owned(),
        Unbounded::Dependency(job) => format!(
            "it depends on job {job}, which must be a single job of the same owner that cannot be \
             preempted, and must run or have a promise"
        ),
        Unbounded::Namesake => "it waits for an earlier job of the same name".to_owned(),
        Unbounded::Guest => "it can be preempted, and the hardware's owners come first".to_owned(),
        Unbounded::Heterogeneous => "it is a heterogeneous job".to_owned(),
        Unbounded::Endless => {
            "a job with no time limit, or a suspended one, is in the way".to_owned()
        }
        Unbounded::NoPlace => {
            "the nodes in service, the reservations and its limits leave it no place".to_owned()
        }
    };
    Refusal::new(RefusalKind::CannotPromise, format!("no start can be guaranteed: {cause}"))
}
