//! Scenarios: a day in a cluster's life, written as the commands that people typed.

mod commands;
mod controller;
mod ending;
mod past;
mod read;
mod rollout;
mod submitter;
mod surveys;
mod users;

use std::path::Path;

use commands::{Command, Files};
use controller::{Configure, Controller, counting_from_one};
use duly_core::forecast::Forecaster;
use duly_core::{Caller, Cluster, Edit, Fact, Policy, Span, State, Uid};
use duly_slurm::Failure;
use past::Past;
use read::EPOCH;
pub use read::{Line, Scenario, ScenarioError, begins_with_command, is_scenario};
use users::Users;

use crate::{JobTimes, Recorder, SimError, Simulation};

const BETWEEN_REVIEWS: Span = Span::minutes(1);

/// Is told what each line printed, and why it was refused if it was.
type Listener<'a> = &'a mut dyn FnMut(&Line, &[u8], Option<Failure>);

pub struct Play<'a> {
    pub scenario: &'a Scenario,
    pub cluster: Cluster,
    pub policy: Policy,
    /// Whether forecasts are made, and their material changes recorded.
    pub forecasts: bool,
    /// For `scontrol reconfigure`.
    pub configure: Configure<'a>,
    pub recorder: Option<&'a mut dyn Recorder>,
    pub report: Listener<'a>,
}

/// What a scenario came to.
pub struct Finale {
    pub jobs: Vec<JobTimes>,
    pub state: State,
}

pub fn play(play: Play) -> Result<Finale, SimError> {
    play_with_accounts(Vec::new(), play)
}

/// The cluster begins with those accounts.
pub fn play_with_accounts(accounts: Vec<Edit>, play: Play) -> Result<Finale, SimError> {
    let none = |_: &Path| Err("the commands of this scenario read no files".to_owned());
    play_with_files(&none, accounts, play)
}

/// Duly's own commands can read files, such as policies.
pub fn play_with_files(files: Files, accounts: Vec<Edit>, play: Play) -> Result<Finale, SimError> {
    let Play { scenario, cluster, policy, forecasts, configure, recorder, report } = play;
    let mut simulation =
        Simulation::new(counting_from_one(cluster), policy, EPOCH, Past::new(recorder, forecasts))?;
    if !accounts.is_empty() {
        simulation.input(vec![Fact::RegistryEdited { edits: accounts, by: Uid(0) }])?;
    }
    if forecasts {
        simulation.forecast_with(Forecaster::reviewing(BETWEEN_REVIEWS));
    }
    let caller = Caller::owner(Uid(0));
    let mut controller = Controller {
        simulation,
        configure,
        caller,
        fatal: None,
        looked: EPOCH,
        world: Default::default(),
    };
    let (users, mut out) = (Users::default(), Vec::new());
    for line in &scenario.0 {
        controller.advance_to(line.at)?;
        controller.audit_misses()?;
        let outcome =
            Command { line, users: &users, files, controller: &mut controller, out: &mut out }
                .run();
        controller.fatal.take().map_or(Ok(()), Err)?;
        report(line, &out, outcome.err());
        out.clear();
    }
    controller.end()?;
    let (state, past) = controller.simulation.into_parts();
    Ok(Finale { jobs: past.times(&state), state })
}
