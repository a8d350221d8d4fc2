//! `sacct`: reports on a live cluster, or on a run that `duly sim` saved.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::process::ExitCode;

use duly_core::{Caller, JobQuery, JobView, Uid};
use duly_lab::{Inquiry, StoredChronicle, failure};
use duly_slurm::Failure;
use duly_slurm::options::Stop;
use duly_slurm::report::{Report, Sacct, SavedRun};
use duly_store::{History, Recovered, StoreError};
use duly_wire::{Client, Layout};

use super::{report, session};

pub fn run(arguments: Vec<OsString>) -> ExitCode {
    session::finish(account(&arguments))
}

/// The store is looked at only when no controller answers.
fn account(arguments: &[OsString]) -> Result<ExitCode, Stop> {
    let (asked, mut context) = report::read::<Sacct>(arguments)?;
    let layout = Layout::find(asked.dir.as_deref());
    let unreached = match Client::connect(&layout) {
        Ok(client) => return report::show(asked, context, Some(client)),
        Err(error) => session::client_failure(asked.report.trouble_prefix(), error),
    };
    match History::open(&layout.store()) {
        Ok(history) if history.kind().is_saved() => {
            let run = Saved(history);
            report::print(&asked.notes, |out| asked.report.print_saved(&run, &mut context, out))
        }
        Err(error @ (StoreError::Damaged { .. } | StoreError::Newer { .. })) => {
            Err(unreadable(error).into())
        }
        Err(error @ StoreError::Io { .. }) => Err(unreached.because(error).into()),
        _ => Err(unreached.into()),
    }
}

/// Answers from the files of a saved run.
pub fn inquire(layout: &Layout, inquiry: &Inquiry) -> Result<Vec<u8>, Failure> {
    let history = &History::open(&layout.store()).map_err(failure)?;
    let Recovered { state, length, .. } = &history.present().map_err(failure)?;
    let chronicle = StoredChronicle { history, state, length: *length, is_wanted: &|| true };
    // Whoever can read the files can read all that is in them.
    inquiry.answer(&chronicle, &Caller::owner(Uid(0))).map_err(failure)
}

struct Saved(History);

impl SavedRun for Saved {
    fn each(
        &self,
        query: &JobQuery,
        visit: &mut dyn FnMut(JobView) -> ControlFlow<()>,
    ) -> Result<(), Failure> {
        // Jobs that the run left unfinished come last.
        let mut flow = ControlFlow::Continue(());
        let finished = self.0.each(query, |job| {
            flow = visit(job);
            flow
        });
        finished.map_err(unreadable)?;
        if flow.is_continue() {
            _ = self.0.state().map_err(unreadable)?.views(query).try_for_each(visit);
        }
        Ok(())
    }
}

fn unreadable(error: StoreError) -> Failure {
    Failure::error(1, "sacct", "the accounting records cannot be read").because(error)
}
