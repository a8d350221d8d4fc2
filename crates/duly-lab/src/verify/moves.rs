//! The rules for moving a running job.

use duly_core::{Allocation, JobId, MoveCharge, MoveOrder, Proportion, Span, Stop, StopCause};

use super::slices::{check_can_save, lead, least_length, terms};
use super::{Books, Broken, Rule};

/// The budget is for any stretch of this length.
const DAY: Span = Span::days(1);

impl Books {
    pub(super) fn order_move(&mut self, order: &MoveOrder) -> Result<(), Broken> {
        let MoveOrder { job: id, ref berth, lost_cpu_s } = *order;
        self.running(id)?;
        self.hold_berth(id, &berth.slot, berth.until, true)?;
        let now = self.now;
        self.moves.retain(|it| it.at + DAY > now);
        if let Err(cause) = self.check_mover(order).and_then(|()| self.check_budget(lost_cpu_s)) {
            self.broken.push((Rule::Move, format!("job {id} is moved, but {cause}")));
        }
        self.moves.push(MoveCharge { at: now, lost_cpu_s });
        self.pass.moved.push(id);
        Ok(())
    }

    fn check_mover(&self, order: &MoveOrder) -> Result<(), String> {
        let (job, run) = self.running(order.job).map_err(|(_, message)| message)?;
        let (site, terms, ran) = (&self.site, check_can_save(job)?, run.ran_by(self.now));
        let (economy, guaranteed) = (&site.policy.economy, site.guaranteed_runtime(job));
        let cpus: u64 = run.allocation.shares.iter().map(|it| u64::from(it.cpus)).sum();
        let pause = lead(terms) + economy.slices.restore.0;
        let cause = if !economy.packing.moves {
            "the policy has moves off"
        } else if run.suspension.is_some() || run.is_leaving {
            "it is suspended, or is ending already"
        } else if ran < guaranteed {
            "it is inside its guaranteed runtime"
        } else if ran < least_length(site, terms) {
            "it has run for less than the least slice"
        } else if order.lost_cpu_s < cpus.saturating_mul(pause.as_seconds() as u64) {
            "the budget is charged less than saving and restoring take"
        } else if order.berth.makes_way_for.is_none_or(|it| self.rank_of_holder(it).is_none()) {
            "it makes way for no job that holds a slot"
        } else {
            return Ok(());
        };
        Err(cause.to_owned())
    }

    fn check_budget(&self, lost_cpu_s: u64) -> Result<(), String> {
        let packing = self.site.policy.economy.packing;
        let cpus: u128 = self.site.cluster.nodes.iter().map(|it| u128::from(it.cpus)).sum();
        let budget = cpus * DAY.as_seconds() as u128 * u128::from(packing.move_budget.0)
            / u128::from(Proportion::WHOLE.0);
        let charges = self.moves.iter().map(|it| it.lost_cpu_s).chain([lost_cpu_s]);
        let spent: u128 = charges.map(u128::from).sum();
        let last_round = self.moves.last().filter(|_| self.pass.moved.is_empty());
        if let Some(last) = last_round.filter(|it| it.at + packing.move_every.0 > self.now) {
            let ago = (self.now - last.at).as_seconds();
            Err(format!("the last round of moves was only {ago} s ago"))
        } else if spent > budget {
            Err(format!("that makes {spent} CPU seconds in a day, and the budget is {budget}"))
        } else {
            Ok(())
        }
    }

    /// For any order to stop.
    pub(super) fn note_move(&mut self, id: JobId, stop: &Stop) -> Result<(), Broken> {
        let (job, run) = self.running(id)?;
        let is_move = matches!(stop.cause, StopCause::Moved { .. });
        let told_to_move = is_move.then(|| run.ran_by(self.now));
        let can_save = terms(&job.request).is_some_and(|it| stop.grace >= lead(it)) && stop.requeue;
        if is_move && !self.pass.moved.contains(&id) {
            self.broken.push((Rule::Move, format!("job {id} is told to move, and has no berth")));
        } else if is_move && !can_save {
            self.broken.push((Rule::Move, format!("job {id} is moved, with no time to save")));
        }
        self.alter_run(id, |run| run.told_to_move = told_to_move)
    }

    pub(super) fn check_moved_are_told(&mut self) {
        for id in std::mem::take(&mut self.pass.moved) {
            if !self.running(id).is_ok_and(|(_, run)| run.is_leaving) {
                self.broken.push((Rule::Move, format!("job {id} is moved, and is not told")));
            }
        }
    }

    /// For a job that is said to go on where it was moved to.
    pub(super) fn check_in_berth(&self, id: JobId, held: &Allocation) -> Result<(), String> {
        let nodes = |it: &Allocation| Vec::from_iter(it.shares.iter().map(|share| share.node));
        match self.berths.get(&id).filter(|it| it.is_for_move) {
            Some(berth) if nodes(&berth.slot.allocation) == nodes(held) => Ok(()),
            _ => Err("it was not moved to those nodes".to_owned()),
        }
    }
}
