//! Runs the commands about promises against a live cluster or a saved run.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::ExitCode;

use duly_core::{
    Caller, Change, ClusterView, JobId, JobQuery, JobView, Receipt, Refusal, Submission, Time,
    Trial, Uid, User,
};
use duly_lab::{Command, Contents, Desk, Inquiry, StoredChronicle, Submitter, failure};
use duly_slurm::Failure;
use duly_slurm::options::Stop;
use duly_store::{History, Recovered};
use duly_wire::{Client, Layout, SubmitRequest, fresh_key};
use jiff::tz::TimeZone;

use crate::config::Source;
use crate::error::{Error, OnFile};
use crate::records::Records;
use crate::slurm::{sbatch, session};

pub fn run(layout: Layout, command: Command) -> ExitCode {
    session::finish(command.run(&mut Terminal { layout, cluster: None }).and_then(|reply| {
        session::print(&reply.out)?;
        Ok(if reply.has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }))
}

pub fn open(layout: Layout) -> impl Desk {
    Terminal { layout, cluster: None }
}

pub fn demo() -> ExitCode {
    session::finish(duly_lab::demo().and_then(|story| {
        session::print(&story)?;
        Ok(ExitCode::SUCCESS)
    }))
}

/// It opens the cluster when it is first needed.
struct Terminal {
    layout: Layout,
    cluster: Option<Cluster>,
}

enum Cluster {
    Live(Box<Client>),
    Saved(Box<History>, Box<Recovered>),
}

fn failed(Error { cause, hint }: Error) -> Failure {
    hint.into_iter().fold(failure(cause), |it, hint| it.because(format!("hint: {hint}")))
}

impl Terminal {
    fn cluster(&mut self) -> Result<&mut Cluster, Failure> {
        let open = || match Records::open(&self.layout).map_err(failed)? {
            Records::Live(client) => Ok(Cluster::Live(client)),
            Records::Saved(history) => {
                let present = history.present().map_err(failure)?;
                Ok::<_, Failure>(Cluster::Saved(history, Box::new(present)))
            }
        };
        let cluster = self.cluster.take().map_or_else(open, Ok)?;
        Ok(self.cluster.insert(cluster))
    }

    fn client(&mut self) -> Result<&mut Client, Failure> {
        let dir = self.layout.dir().display().to_string();
        match self.cluster()? {
            Cluster::Live(client) => Ok(client),
            Cluster::Saved(history, _) if history.kind().is_foreign() => Err(failure(format!(
                "{dir} holds {}, and this needs a live cluster",
                history.kind()
            ))),
            Cluster::Saved(..) => Err(failure(format!(
                "{dir} holds a saved simulation, and this needs a live cluster"
            ))
            .because("hint: put the command in the scenario, and play it again")),
        }
    }
}

impl Desk for Terminal {
    fn now(&mut self) -> Result<Time, Failure> {
        Ok(match self.cluster()? {
            Cluster::Live(_) => session::now(),
            Cluster::Saved(_, present) => present.state.now(),
        })
    }

    fn zone(&self) -> TimeZone {
        TimeZone::system()
    }

    fn inquire(&mut self, inquiry: &Inquiry) -> Result<Vec<u8>, Failure> {
        match self.cluster()? {
            Cluster::Live(client) => {
                client.inquire(inquiry.to_json().map_err(failure)?).map_err(failure)
            }
            Cluster::Saved(history, present) => {
                let Recovered { state, length, .. } = &**present;
                let chronicle =
                    StoredChronicle { history, state, length: *length, is_wanted: &|| true };
                // Whoever can read the files can read all that is in them.
                inquiry.answer(&chronicle, &Caller::owner(Uid(0))).map_err(failure)
            }
        }
    }

    fn make_change(&mut self, change: &Change) -> Result<Result<Receipt, Refusal>, Failure> {
        if let Cluster::Saved(history, _) = self.cluster()?
            && history.kind().is_foreign()
        {
            let kind = history.kind();
            // What is read next must have the change.
            self.cluster = None;
            return crate::import::promises::add(&self.layout, kind, change).map_err(failed);
        }
        self.client()?.change(change).map_err(failure)
    }

    fn trial(&mut self, arguments: &[OsString]) -> Result<Result<Trial, Refusal>, Stop> {
        let prepared = sbatch::prepare_trial(arguments)?;
        if let Some(dir) = &prepared.dir {
            *self = Self { layout: Layout::find(Some(dir)), cluster: None };
        }
        Ok(self.client()?.trial(&prepared.submission).map_err(failure)?)
    }

    fn read_script(&mut self, script: &Path, options: &[OsString]) -> Result<Submission, Stop> {
        let prepared = sbatch::prepare_script(script, options)?;
        if let Some(dir) = &prepared.dir {
            *self = Self { layout: Layout::find(Some(dir)), cluster: None };
        }
        Ok(prepared.submission)
    }

    fn read_text(&mut self, path: &Path) -> Result<String, Failure> {
        Source::text_of(path).cannot("read", path).map_err(failed)
    }

    fn write_private(&mut self, path: &Path, text: &str) -> Result<(), Failure> {
        let file = File::options().write(true).create_new(true).mode(0o600).open(path);
        file.and_then(|mut it| it.write_all(text.as_bytes())).cannot("write", path).map_err(failed)
    }

    fn contents(&mut self, job: JobId) -> Result<Contents, Failure> {
        let Cluster::Live(client) = self.cluster()? else {
            return Err(failure("only a running controller gives them out"));
        };
        let script = client.script(job).map_err(failure)?;
        Ok(Contents { script, environment: client.environment(job).map_err(failure)? })
    }

    fn submitter(&mut self) -> Result<&mut dyn Submitter, Failure> {
        self.client()?;
        Ok(self)
    }

    fn consult(&mut self, text: &str, question: &str) -> Result<Option<bool>, Failure> {
        if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
            return Ok(None);
        }
        session::print(&format!("{text}\n{question} [y/N] "))?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).map_err(failure)?;
        Ok(Some(matches!(&*answer.trim().to_lowercase(), "y" | "yes")))
    }
}

impl Submitter for Terminal {
    fn user(&self) -> User {
        sbatch::own_user()
    }

    fn jobs(&mut self, query: &JobQuery) -> Result<Vec<JobView>, Failure> {
        self.client()?.jobs(query).map_err(failure)
    }

    fn cluster_view(&mut self) -> Result<ClusterView, Failure> {
        self.client()?.cluster().map_err(failure)
    }

    fn try_out(&mut self, submission: Submission) -> Result<Result<Trial, Refusal>, Failure> {
        self.client()?.trial(&submission).map_err(failure)
    }

    fn submit(
        &mut self,
        submission: Submission,
        contents: Option<Contents>,
    ) -> Result<Result<JobId, Refusal>, Failure> {
        let Contents { script, environment } =
            contents.ok_or_else(|| failure("the job has no script"))?;
        let submission = Submission { key: Some(fresh_key()), ..submission };
        self.client()?.submit(&SubmitRequest { submission, script, environment }).map_err(failure)
    }
}
