//! The end of a scenario: its clock runs on until each promise is settled.

use std::collections::BTreeMap;

use duly_core::{Fact, Finding, Span, Subject, Time};

use super::controller::Controller;
use crate::ledger::{Scope, each_pledge};
use crate::{
    AuditRequest, Audited, InquiryError, Pledge, READY_WITHIN, SimError, Standing, Work, audit,
};

/// A later promise stays open, since every pass on the way to it would have to be played.
const LONGEST_WAIT: Span = Span::days(366);

impl Controller<'_> {
    pub fn end(&mut self) -> Result<(), SimError> {
        self.see_rollout_out()?;
        self.see_world_out()?;
        self.simulation.play_while_busy()?;
        let settled = self.time_to_settle()?;
        self.simulation.advance_to(settled)?;
        self.audit_misses()?;
        // Months of idle passes may follow, which an audit would have to replay to no end.
        let mut early = BTreeMap::new();
        for pledge in self.pledges(lacks_audit)? {
            early.extend(self.audit(&pledge)?.map(|it| (pledge.subject, it)));
        }

        self.simulation.play_out()?;
        // Playing out sets the clock back to the last fact.
        self.simulation.advance_to(settled)?;
        self.audit_misses()?;
        // A live cluster would wait for these starts. Their audits carry the clock into the journal.
        for pledge in self.pledges(lacks_audit)? {
            let finding = match early.remove(&pledge.subject) {
                Some(finding) if finding.by == pledge.binding().promise.by => Some(finding),
                _ => self.audit(&pledge)?,
            };
            if let Some(finding) = finding {
                self.simulation.note(Fact::Audited(Box::new(finding)))?;
            }
        }
        Ok(())
    }

    /// Just past the last open promise, or else the present.
    fn time_to_settle(&self) -> Result<Time, SimError> {
        let now = self.simulation.now();
        let open = self.pledges(|it| matches!(it.standing(), Standing::Open | Standing::AtRisk))?;
        let due = open.iter().map(|pledge| match pledge.subject {
            Subject::Job(_) => pledge.binding().promise.by,
            Subject::Reservation(_) => pledge.binding().promise.by + READY_WITHIN,
        });
        let last = due.filter(|due| *due <= now + LONGEST_WAIT).max();
        Ok(last.map_or(now, |last| last + Span::seconds(1)))
    }

    fn audit(&self, pledge: &Pledge) -> Result<Option<Finding>, SimError> {
        let subject = match &pledge.subject {
            Subject::Job(id) => Audited::Job(id.to_string()),
            Subject::Reservation(name) => Audited::Reservation(name.to_string()),
        };
        let request = AuditRequest { subject, by: None, account: None };
        match audit(&self.chronicle(), &request, &Work::default()) {
            Ok(report) => Ok(Some(Finding {
                subject: pledge.subject.clone(),
                by: pledge.binding().promise.by,
                planner: report.planner.as_str().into(),
                report: report.json().into(),
            })),
            Err(InquiryError::Store(error)) => Err(error.into()),
            Err(_) => Ok(None),
        }
    }

    fn pledges(&self, is_wanted: impl Fn(&Pledge) -> bool) -> Result<Vec<Pledge>, SimError> {
        let mut found = Vec::new();
        let keep = |pledge| found.extend(Some(pledge).filter(&is_wanted));
        match each_pledge(&self.chronicle(), &Scope::default(), keep) {
            Err(InquiryError::Store(error)) => Err(error.into()),
            _ => Ok(found),
        }
    }
}

fn lacks_audit(pledge: &Pledge) -> bool {
    pledge.standing() == Standing::Missed && pledge.binding().finding.is_none()
}
