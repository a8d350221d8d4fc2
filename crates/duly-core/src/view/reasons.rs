//! Why a job that may start does not. Each answer comes from the code that the pass uses.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use crate::admit::{Crowding, crowding, why_never};
use crate::books::{Asking, Pledges};
use crate::plan::{FIRST_POOL, Plan, Reach, Search, Wish, licence_node};
use crate::shape::{Shape, ShapeKey};
use crate::state::{Rank, Record, Standing, Waiting};
use crate::{
    Breach, Detail, Job, JobId, NodeId, PartitionId, Reason, Reservation, Slot, Span, State, Time,
};

const MOST_NODES_NAMED: usize = 100;

type Finding = (Reason, Option<Detail>);

/// Remembers what many jobs' reasons have in common.
pub(crate) struct Reasons<'s> {
    state: &'s State,
    /// For each partition, the best job that holds a slot there.
    first_holders: OnceCell<BTreeMap<PartitionId, Rank>>,
    pledges: OnceCell<Pledges>,
    obstacles: RefCell<BTreeMap<&'s ShapeKey, Option<Finding>>>,
    misfits: RefCell<BTreeMap<&'s ShapeKey, Detail>>,
    floods: RefCell<BTreeMap<&'s ShapeKey, bool>>,
    lodged: OnceCell<Vec<NodeId>>,
    neighbours: RefCell<BTreeMap<&'s ShapeKey, Option<Detail>>>,
    /// By leader.
    crowded: RefCell<BTreeMap<JobId, Option<Finding>>>,
}

impl<'s> Reasons<'s> {
    pub fn new(state: &'s State) -> Self {
        Self {
            state,
            first_holders: OnceCell::new(),
            pledges: OnceCell::new(),
            obstacles: RefCell::default(),
            misfits: RefCell::default(),
            floods: RefCell::default(),
            lodged: OnceCell::new(),
            neighbours: RefCell::default(),
            crowded: RefCell::default(),
        }
    }

    pub fn of(&self, record: &Record, waiting: &'s Waiting, slot: Option<&Slot>) -> Finding {
        let shape = &*waiting.shape;
        let reason = match waiting.standing {
            Standing::KeptBack(Reason::OverLimit) => {
                return (Reason::OverLimit, shape.breach.as_deref().cloned().map(Detail::Breach));
            }
            Standing::KeptBack(reason @ (Reason::TooLong | Reason::TooWide | Reason::Held(_)))
                if matches!(shape.obstacle, Some(Reason::TooLong | Reason::TooWide)) =>
            {
                let explain = || Detail::NeverFits(why_never(shape, &self.state.site).into());
                let mut known = self.misfits.borrow_mut();
                return (reason, Some(known.entry(&shape.key).or_insert_with(explain).clone()));
            }
            Standing::KeptBack(reason) => reason,
            Standing::Doomed => Reason::DependencyFailed,
            Standing::Timed(time) if record.job.spec.begin == Some(time) => Reason::BeginTime,
            Standing::Timed(_) => Reason::Dependency,
            Standing::Queued => {
                let obstacle = || {
                    self.obstacles
                        .borrow_mut()
                        .entry(&shape.key)
                        .or_insert_with(|| self.obstacle(waiting))
                        .clone()
                };
                let unplanned = || {
                    self.crowded(&record.job)
                        .or_else(|| self.over_limit(shape))
                        .or_else(|| self.flood(shape))
                };
                if let Some(finding) = slot.is_none().then(unplanned).flatten().or_else(obstacle) {
                    return finding;
                }
                let is_next = slot.is_some_and(|slot| self.is_first_holder(waiting.rank, slot));
                let reason = if is_next { Reason::Resources } else { Reason::Priority };
                return (reason, self.switches(shape).or_else(|| self.neighbours(shape)));
            }
        };
        (reason, None)
    }

    /// For a heterogeneous job whose components no longer fit at once.
    fn crowded(&self, job: &Job) -> Option<Finding> {
        let leader = job.spec.part?.leader(job.id);
        let is_whole = || self.state.components(job).all(|it| it.run.is_none());
        let judge = || {
            let breach = match is_whole().then(|| crowding(self.state, self.state.now, job.id))? {
                None => self.over_limit_together(job)?,
                Some(Crowding::AtTimes(breach)) => breach,
                Some(Crowding::Always(cause)) => {
                    return Some((Reason::TooWide, Some(Detail::NeverFits(cause.into()))));
                }
            };
            Some((Reason::OverLimit, Some(Detail::Breach(breach))))
        };
        self.crowded.borrow_mut().entry(leader).or_insert_with(judge).clone()
    }

    /// What is left under a limit may do for each component, and not for all.
    fn over_limit_together(&self, job: &Job) -> Option<Breach> {
        let State { site, books, now, jobs, .. } = self.state;
        let mut siblings = Pledges::default();
        for component in self.state.components(job) {
            let shape = &jobs.get(&component.id)?.waiting.as_ref()?.shape;
            let end = *now + shape.window;
            let judge =
                |it| Asking::breach_beside(&it, Some(&siblings), books, self.pledges(), *now, end);
            let askings = || {
                shape
                    .scopes
                    .iter()
                    .filter_map(|it| shape.asking(site, it.partition, &shape.amounts))
            };
            if let Some(asking) = askings().find(|it| judge(*it).is_none()) {
                siblings.add(asking, *now);
            } else if let Some(breach) = askings().find_map(judge) {
                return Some(breach);
            }
        }
        None
    }

    fn pledges(&self) -> &Pledges {
        self.pledges.get_or_init(|| {
            let (State { site, slots, .. }, mut pledges) = (self.state, Pledges::default());
            slots.values().for_each(|held| pledges.add_slot(site, &held.shape, &held.slot));
            pledges
        })
    }

    fn switches(&self, shape: &Shape) -> Option<Detail> {
        let (asked, cluster) = (shape.request.switches?, self.state.cluster());
        let longest = cluster.settings.max_switch_wait;
        let wait = asked.max_wait.map_or(longest, |own| own.min(longest));
        (!cluster.switches.is_empty() && shape.spread.max_nodes > asked.count)
            .then_some(Detail::Switches { most: asked.count, wait })
    }

    fn neighbours(&self, shape: &'s Shape) -> Option<Detail> {
        let lodged = self.lodged.get_or_init(|| {
            let nodes = (0..).map(NodeId).zip(self.state.loads.iter());
            nodes.filter(|(_, load)| load.has_lodgers()).map(|(node, _)| node).collect()
        });
        if lodged.is_empty() && shape.key.company.is_none() {
            return None;
        }
        let explain = || super::neighbours::in_the_way(self.state, shape, lodged);
        self.neighbours.borrow_mut().entry(&shape.key).or_insert_with(explain).clone()
    }

    fn is_first_holder(&self, rank: Rank, slot: &Slot) -> bool {
        let first_holders = self.first_holders.get_or_init(|| {
            let worst_first = self.state.slots.iter().rev();
            worst_first.map(|(rank, held)| (held.slot.allocation.partition, *rank)).collect()
        });
        first_holders.get(&slot.allocation.partition) == Some(&rank)
    }

    /// If it is over a limit in every partition, the first of those.
    fn over_limit(&self, shape: &Shape) -> Option<Finding> {
        let State { site, books, now, .. } = self.state;
        let mut first = None;
        for scope in &shape.scopes {
            let asking = shape.asking(site, scope.partition, &shape.amounts)?;
            first.get_or_insert(asking.breach_on_starting(
                books,
                self.pledges(),
                *now,
                *now + shape.window,
            )?);
        }
        Some((Reason::OverLimit, first.map(Detail::Breach)))
    }

    /// If it is over a cap on floods, while others wait in each of its tiers.
    fn flood(&self, shape: &'s Shape) -> Option<Finding> {
        let (state, breach) = (self.state, self.state.over_cap(shape, 0)?);
        let is_capped = || {
            shape.scopes.iter().all(|own| {
                let mut of_class = shape.scopes.iter().filter(|it| it.class == own.class);
                of_class.any(|scope| state.has_rival(state.now, (shape, scope), |_| false))
            })
        };
        let is_capped = *self.floods.borrow_mut().entry(&shape.key).or_insert_with(is_capped);
        is_capped.then_some((Reason::OverLimit, Some(Detail::Breach(breach))))
    }

    /// What stands in the way of the job and its twins, apart from other jobs' nodes.
    fn obstacle(&self, waiting: &Waiting) -> Option<Finding> {
        let (state, site, shape) = (self.state, &self.state.site, &*waiting.shape);
        let takes_work = |node: NodeId| state.loads[node.index()].takes_work();
        if !self.fits_idle(shape, takes_work) {
            let nodes =
                shape.scopes.iter().flat_map(|scope| &site.partition(scope.partition).nodes);
            let only_required = !shape.required.iter().all(|node| takes_work(*node));
            let is_of_use = |node: NodeId| {
                shape.fit(site.class_of(node)).is_some()
                    && !shape.excludes(node)
                    && (!only_required || shape.requires(node))
            };
            let mut nodes: Vec<_> = nodes
                .filter(|it| !takes_work(**it) && is_of_use(**it))
                .take(MOST_NODES_NAMED)
                .collect();
            nodes.sort_unstable();
            nodes.dedup();
            let names = nodes.into_iter().map(|node| site.node(*node).name.clone());
            return Some((Reason::NodesUnavailable, Some(Detail::Nodes(names.collect()))));
        }
        let own = shape
            .reservation
            .and_then(|own| site.calendar.reservations[own].occurrence_after(state.now));
        if own.is_some_and(|(start, _)| start > state.now) {
            return Some((Reason::ReservationAhead, None));
        }
        let licences = &state.loads[licence_node(site).index()];
        if shape
            .licences
            .iter()
            .any(|it| licences.free_now(FIRST_POOL + it.pool as usize) < it.count)
        {
            return Some((Reason::Licences, None));
        }
        (!site.calendar.reservations.is_empty()).then(|| self.reserved(waiting)).flatten()
    }

    fn fits_idle(&self, shape: &Shape, usable: impl Fn(NodeId) -> bool) -> bool {
        shape
            .scopes
            .iter()
            .any(|it| shape.place_on_idle(&self.state.site, it.partition, &usable).is_some())
    }

    /// A reservation is the reason if the job would start now with a limit that ends before it, or
    /// could not start now even on idle nodes.
    fn reserved(&self, waiting: &Waiting) -> Option<Finding> {
        let (state, site, shape, now) =
            (self.state, &self.state.site, &*waiting.shape, self.state.now);
        let reach = shape.reach(None);
        let crossed = |node| site.calendar.crossed(node, shape.reservation, now, reach);
        let nodes = shape.scopes.iter().flat_map(|scope| &site.partition(scope.partition).nodes);
        let of_use = nodes
            .filter(|node| !shape.excludes(**node) && shape.fit(site.class_of(**node)).is_some());
        let in_the_way: BTreeMap<_, _> =
            of_use.filter_map(|node| crossed(*node)).map(|(it, (start, _))| (start, it)).collect();
        let has_gap = |node| site.calendar.next_start(node, None, now, reach).is_some();
        let finding = |reservation: &Reservation, start, longest_limit| {
            let reason =
                if reservation.is_maintenance { Reason::Maintenance } else { Reason::Reserved };
            (
                reason,
                Some(Detail::InTheWay {
                    reservation: reservation.name.clone(),
                    start,
                    longest_limit,
                    has_no_gap: shape.reservation.is_none() && !self.fits_idle(shape, has_gap),
                }),
            )
        };
        let (&first_start, &first) = in_the_way.first_key_value()?;

        let mut plan = Plan::of(state, now);
        state
            .slots
            .range(..waiting.rank)
            .for_each(|(_, held)| plan.reserve(&held.slot, held.shape.window));
        let (margins, mut search) = (site.cluster.settings.margins.total(), Search::default());
        let mut starts_now = |reach| {
            shape.scopes.iter().any(|&scope| {
                let wish = Wish::new(shape, scope, reach, now + Span(1));
                search.earliest(&plan, wish, &site.partition(scope.partition).nodes).is_some()
            })
        };
        let longest = |start: Time| {
            Span::minutes((start - now).0.saturating_sub(margins.0) / Span::minutes(1).0)
        };
        let mut limits = in_the_way.iter().rev().map(|(start, it)| (*it, *start, longest(*start)));
        match limits
            .find(|(.., limit)| *limit > Span::ZERO && starts_now(Reach::lasting(*limit + margins)))
        {
            Some((reservation, start, limit)) => Some(finding(reservation, start, Some(limit))),
            None => (!self.fits_idle(shape, |node| crossed(node).is_none()))
                .then(|| finding(first, first_start, None)),
        }
    }
}
