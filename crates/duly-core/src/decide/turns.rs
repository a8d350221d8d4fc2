//! Taking turns. A job whose owner has had more than others, or is over a cap on floods, goes to the
//! rear of its class for this pass. From there the least served is called first, one job at a time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::pass::{Extra, Pass};
use crate::shape::{Scope, Shape};
use crate::site::Class;
use crate::state::Rank;
use crate::{Fact, Holder, Name, PartitionId, Slot, Tab};

/// The least served first.
type Contenders = BTreeSet<(u64, Holder)>;

/// Whether it is over a cap, and then what it holds or else what it has used lately.
type Served = (bool, u64);

#[derive(Default)]
pub(super) struct Rear {
    waiting: BinaryHeap<Reverse<(Reverse<Class>, Served, Extra)>>,
    /// The class whose rear the walk has reached.
    reached: Option<Class>,
    /// What this pass's starts and slots add to the books.
    held: BTreeMap<Holder, u64>,
    used: BTreeMap<Tab, u64>,
    /// For each class and rule, what each holder that waits had used before this pass.
    contenders: Option<BTreeMap<(Class, Name), Contenders>>,
    has_rival: BTreeMap<(Holder, PartitionId, Class, Option<usize>), bool>,
}

impl Rear {
    /// A rival that has started since may have been the last.
    pub fn needs_another_pass(&self, facts: &[Fact]) -> bool {
        self.has_rival.values().any(|it| *it)
            && facts.iter().any(|it| matches!(it, Fact::Started(_)))
    }
}

impl Pass<'_> {
    fn rear(&mut self) -> &mut Rear {
        self.rear.get_or_insert_default()
    }

    /// Counts a start or a slot in, or out again.
    pub fn count_turn(&mut self, shape: &Shape, slot: &Slot, is_taken: bool) {
        let Some(turns) = shape.turns() else { return };
        let (amounts, rear) = (self.plan.site.amounts_of(&slot.allocation), self.rear());
        let change = |sum: &mut u64, amount| {
            *sum = if is_taken { sum.saturating_add(amount) } else { sum.saturating_sub(amount) }
        };
        if let Some(cap) = &turns.cap {
            change(rear.held.entry(cap.holder.clone()).or_default(), cap.quota.asked(&amounts));
        }
        if let Some((tab, gauge)) = &turns.equal {
            let most = gauge.reading(&amounts, shape.request.time_limit());
            change(rear.used.entry(tab.clone()).or_default(), most);
        }
    }

    fn served(&mut self, shape: &Shape) -> Served {
        let (state, now, rear) = (self.state, self.plan.now, self.rear());
        let Some(turns) = shape.turns() else { return (false, 0) };
        let taken = turns.cap.as_ref().and_then(|cap| rear.held.get(&cap.holder));
        if let Some(breach) = state.over_cap(shape, taken.copied().unwrap_or(0)) {
            return (true, breach.used);
        }
        let used = turns.equal.as_ref().map_or(0, |(tab, _)| {
            let taken = rear.used.get(tab).copied().unwrap_or(0);
            state.books.used_lately(tab, now).saturating_add(taken)
        });
        (false, used)
    }

    /// Whether the job may not be placed at this point of the walk.
    #[inline]
    pub fn must_give_way(&mut self, turn: Rank, shape: &Shape) -> bool {
        shape.turns().is_some() && self.is_behind(turn.class(), shape)
    }

    fn is_behind(&mut self, class: Class, shape: &Shape) -> bool {
        let served = self.served(shape);
        let rear = self.rear();
        if rear.reached != Some(class) {
            return served.0 || self.least_of_others(class, shape).is_some_and(|it| it < served.1);
        }
        let next = rear.waiting.peek().filter(|Reverse(it)| it.0.0 == class);
        next.is_some_and(|Reverse(it)| it.1 < served) || self.is_capped(class, shape)
    }

    fn least_of_others(&mut self, class: Class, shape: &Shape) -> Option<u64> {
        let (state, now, (own, gauge)) =
            (self.state, self.plan.now, shape.turns()?.equal.as_ref()?);
        let contenders = self.rear().contenders.get_or_insert_with(|| {
            let mut all = BTreeMap::<_, BTreeSet<_>>::new();
            for (_, other) in state.contenders(now) {
                let Some((tab, gauge)) = other.turns().and_then(|it| it.equal.as_ref()) else {
                    continue;
                };
                for scope in &other.scopes {
                    let holders =
                        all.entry((scope.class, gauge.counting.rule.clone())).or_default();
                    holders.insert((state.books.used_lately(tab, now), tab.holder.clone()));
                }
            }
            all
        });
        let holders = contenders.get(&(class, gauge.counting.rule.clone()))?;
        holders.iter().find(|(_, holder)| *holder != own.holder).map(|(used, _)| *used)
    }

    /// Whether it is over a cap on floods while others wait.
    pub fn is_capped(&mut self, class: Class, shape: &Shape) -> bool {
        let Some(cap) = shape.turns().and_then(|it| it.cap.as_ref()) else { return false };
        if !self.served(shape).0 {
            return false;
        }
        let (state, now, facts) = (self.state, self.plan.now, &self.facts);
        let known = &mut self.rear.get_or_insert_default().has_rival;
        let has_rival = |scope: &Scope| {
            let key = (cap.holder.clone(), scope.partition, class, shape.reservation);
            *known.entry(key).or_insert_with(|| {
                let started = facts.iter().filter_map(|fact| match fact {
                    Fact::Started(started) => Some(started.job),
                    _ => None,
                });
                let started: BTreeSet<_> = started.collect();
                state.has_rival(now, (shape, scope), |job| started.contains(&job))
            })
        };
        shape.scopes.iter().filter(|scope| scope.class == class).any(has_rival)
    }

    /// For a job that `must_give_way`. Returns false if its cap leaves it no turn in this class.
    pub fn send_to_rear(&mut self, extra: Extra, shape: &Shape) -> bool {
        let class = extra.turn.class();
        if self.rear().reached == Some(class) && self.is_capped(class, shape) {
            return false;
        }
        let served = self.served(shape);
        self.rear().waiting.push(Reverse((Reverse(class), served, extra)));
        self.extras.push(Reverse(Extra { turn: Rank::rear_of(class), leads_twins: false }));
        true
    }

    /// The walk has met the mark that `send_to_rear` left.
    pub fn call_from_rear(&mut self) {
        if let Some(Reverse((Reverse(class), _, extra))) = self.rear().waiting.pop() {
            self.rear().reached = Some(class);
            self.extras.push(Reverse(extra));
        }
    }
}
