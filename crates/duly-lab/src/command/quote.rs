//! `duly quote`

use std::ffi::OsString;

use duly_core::{Phase, Trial};
use duly_slurm::options::Stop;
use duly_slurm::report::harmless;
use duly_slurm::syntax::{fold_hosts, with_zoned_times};
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{Desk, Reply, failure};
use crate::cost::JobCost;
use crate::{Stamp, rough_length};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the quote as JSON
    #[arg(long)]
    json: bool,
    /// What sbatch would be given. The script may be left out
    #[arg(value_name = "SBATCH_ARG", trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

#[derive(Serialize)]
struct Quote {
    as_of: Stamp,
    /// The earliest start that could be guaranteed.
    earliest: Option<Stamp>,
    /// Why none could.
    refusal: Option<String>,
    p50: Option<Stamp>,
    p90: Option<Stamp>,
    planned: Option<Stamp>,
    planned_nodes: Option<String>,
    /// Where there are prices.
    cost: Option<JobCost>,
}

impl Arguments {
    pub fn run(self, desk: &mut dyn Desk) -> Result<Reply, Stop> {
        let (json, arguments): (Vec<_>, Vec<_>) =
            self.arguments.into_iter().partition(|it| it == "--json");
        let Trial { job, quote, cost, .. } =
            desk.trial(&arguments)?.map_err(|it| failure(desk.reason(&it)))?;
        let (planned, forecast) = match job.phase {
            Phase::Waiting { planned, forecast, .. } => (planned, forecast),
            _ => (None, None),
        };
        let quote = Quote {
            as_of: Stamp(job.submitted),
            earliest: quote.as_ref().ok().map(|time| Stamp(*time)),
            refusal: quote.err().map(|refusal| refusal.message),
            p50: forecast.as_ref().map(|it| Stamp(it.p50)),
            p90: forecast.map(|it| Stamp(it.p90)),
            planned: planned.as_ref().and_then(|it| it.start).map(Stamp),
            planned_nodes: planned.map(|it| fold_hosts(&it.nodes)),
            cost: cost.as_ref().map(|it| JobCost::from(it).asked_as(&job.request)),
        };
        let reply = desk.reply(&quote, self.json || !json.is_empty(), Quote::text);
        Ok(Reply { has_failed: quote.earliest.is_none(), ..reply })
    }
}

impl Quote {
    fn text(&self, zone: &TimeZone) -> String {
        let guarantee = match self.earliest {
            Some(time) => format!(
                "A start by {} can be guaranteed, which is {} from now.\n",
                time.local(zone),
                rough_length(time.0 - self.as_of.0)
            ),
            None => {
                let cause =
                    with_zoned_times(self.refusal.as_deref().unwrap_or_default(), || zone.clone());
                format!("No quote: {}.\n", harmless(&cause))
            }
        };
        let likely = self.p50.zip(self.p90).map(|(p50, p90)| {
            format!(
                "It would likely start at {}, and 9 times in 10 by {}.\n",
                p50.local(zone),
                p90.local(zone)
            )
        });
        let cost = self.cost.iter().flat_map(|it| it.receipt("It would")).enumerate();
        let sentence = |(at, line): (usize, String)| {
            format!("{}{}.\n", if at == 0 { "" } else { "Warning: " }, harmless(&line))
        };
        guarantee + &likely.unwrap_or_default() + &cost.map(sentence).collect::<String>()
    }
}
