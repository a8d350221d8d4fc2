//! Who may ask what. Something private gets the answer that something unknown does.

use duly_core::{Private, Sight};
use duly_slurm::report::Named;

use super::{Inquiry, InquiryError};
use crate::{AuditRequest, Audited, Chronicle, find_job, reservation_lives};

pub(super) fn check(
    inquiry: &Inquiry,
    chronicle: &dyn Chronicle,
    sight: &Sight,
) -> Result<(), InquiryError> {
    let (is_denied, what) = match inquiry {
        Inquiry::Card(job)
        | Inquiry::Why(job)
        | Inquiry::Advice(job)
        | Inquiry::Audit(AuditRequest { subject: Audited::Job(job), .. }) => {
            return check_job(chronicle, sight, job);
        }
        Inquiry::ReservationCard(name)
        | Inquiry::Audit(AuditRequest { subject: Audited::Reservation(name), .. }) => {
            return check_reservation(chronicle, sight, name);
        }
        Inquiry::GpuFootprint { job, .. } => return check_job(chronicle, sight, &job.to_string()),
        // These leave out, row by row, what is private.
        Inquiry::Ledger(_) | Inquiry::Claims(_) | Inquiry::Usage(_) => return Ok(()),
        // They have checks of their own.
        Inquiry::Policy(_) | Inquiry::Findings(_) | Inquiry::Cost(_) => return Ok(()),
        Inquiry::Manifest(_) => return Ok(()),
        // Pages call these directly, so their checks are their own.
        Inquiry::AdviceOnDraft(_) | Inquiry::Avail | Inquiry::Fairness(_) | Inquiry::Drift => {
            return Ok(());
        }
        Inquiry::Review(_) => (
            sight.hides_any(&[Private::Jobs, Private::Reservations, Private::Accounts]),
            "review everybody's promises",
        ),
        // It shows everybody's jobs, and takes the controller's cores.
        Inquiry::Experiment(_) => {
            (!sight.caller.is_operator(), "try policies on the cluster's history")
        }
        // It leaves out what is private.
        Inquiry::Top(_) => return Ok(()),
        Inquiry::Trail(query) if query.is_of_nodes => {
            (sight.hides_any(&[Private::Events, Private::Nodes]), "list the nodes' events")
        }
        Inquiry::Trail(_) => (!sight.caller.is_operator(), "list the administrative acts"),
    };
    match is_denied {
        true => Err(InquiryError::Denied(format!("only an operator may {what}"))),
        false => Ok(()),
    }
}

fn check_job(chronicle: &dyn Chronicle, sight: &Sight, job: &str) -> Result<(), InquiryError> {
    if !sight.hides(Private::Jobs) || sight.sees_job(&find_job(chronicle, job)?.0.spec) {
        return Ok(());
    }
    let name = Named::parse(job).map_or_else(|_| job.to_owned(), |it| it.spell());
    Err(InquiryError::NotFound(format!("there is no job {name}")))
}

fn check_reservation(
    chronicle: &dyn Chronicle,
    sight: &Sight,
    name: &str,
) -> Result<(), InquiryError> {
    let is_seen = !sight.hides(Private::Reservations)
        || reservation_lives(chronicle, &name.into())?
            .last()
            .is_some_and(|it| it.pledge.is_seen(sight));
    let unknown =
        || InquiryError::NotFound(format!("there is no reservation {}", name.escape_debug()));
    is_seen.then_some(()).ok_or_else(unknown)
}
