//! `duly top`: the queue and the plan in a terminal.

mod frame;
mod line;
mod screen;
mod table;
mod view;

use std::io::{IsTerminal, stdin, stdout};
use std::process::ExitCode;
use std::time::Duration;

use duly_lab::top::Top;
use duly_lab::{Desk, Inquiry, Stamp, failure, public_json};
use duly_slurm::Failure;
use duly_slurm::syntax::parse_past_time;
use duly_wire::Layout;

use crate::desk;
use crate::slurm::session;
use view::View;

pub const KEYS: &str = "Keys: Tab changes the list; Up, Down, PageUp, PageDown, Home and End scroll it; + and - zoom \
the plan; Left and Right move through the past, and n comes back; m shows only your jobs; q quits.";

/// Of a frame that goes to no terminal, as columns and rows.
const PLAIN_SIZE: (usize, usize) = (132, 60);

#[derive(clap::Args)]
pub struct Arguments {
    /// Print one frame and end, as it does when it has no terminal
    #[arg(long)]
    once: bool,
    /// Print one frame as JSON
    #[arg(long)]
    json: bool,
    /// List only your own jobs
    #[arg(long)]
    mine: bool,
    /// Show how things stood then [default: now, or the end of a saved run]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// The time between updates
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = interval)]
    interval: Duration,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse::<f64>().ok().filter(|it| (0.1..=3600.0).contains(it));
    seconds.map(Duration::from_secs_f64).ok_or("it must be a number from 0.1 to 3600")
}

pub fn run(layout: Layout, arguments: Arguments) -> ExitCode {
    session::finish(show(layout, arguments).map(|()| ExitCode::SUCCESS).map_err(Into::into))
}

fn show(
    layout: Layout,
    Arguments { once, json, mine, at, interval }: Arguments,
) -> Result<(), Failure> {
    let desk: &mut dyn Desk = &mut desk::open(layout.clone());
    let (now, zone) = (desk.now()?, desk.zone());
    let at = at.map(|text| parse_past_time(&text, now, &zone)).transpose();
    let at = at.map_err(|cause| failure(format!("--at: {cause}")))?;
    let mut view = View::new(screen::size().unwrap_or(PLAIN_SIZE), mine, at.map(Stamp), zone);
    let top: Top = desk.ask(&Inquiry::Top(view.query()))?;
    if json {
        return session::print(&public_json(&top));
    }
    view.take(top);
    let is_dumb = std::env::var_os("TERM").is_some_and(|it| it == "dumb");
    if once || is_dumb || !stdin().is_terminal() || !stdout().is_terminal() {
        let lines = frame::draw(&view, false);
        return session::print(&lines.iter().map(|line| line.plain() + "\n").collect::<String>());
    }
    screen::follow(layout, view, interval)
        .map_err(|cause| failure(format!("cannot use the terminal: {cause}")))
}
