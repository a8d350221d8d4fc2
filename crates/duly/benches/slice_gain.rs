//! What slices gain on the SWF trace whose path is the argument, under `easy`, if every job with a
//! limit over an hour is checkpointable. Exits 1 if a target is missed or a planned start is late.
//! The targets are for SDSC-SP2.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::process::ExitCode;

use duly_core::{
    Cluster, Entry, Fact, JobId, JobView, Margins, NodeId, Partition, Policy, Span, Time,
};
use duly_lab::trial::{Figures, Results, Setup, Workload, play, play_with};
use duly_lab::{Recorder, SimError, Verifier, read_swf, trace_node};

const OVER: Span = Span::minutes(60);

/// Holds each start against the earliest that the journal ever planned for it. It knows no planner.
#[derive(Default)]
struct Witness {
    planned: BTreeMap<JobId, Time>,
    on_time: u64,
    late: u64,
    verifier: Verifier,
}

impl Recorder for Witness {
    fn record(&mut self, entry: Entry, _: &mut Vec<JobView>) -> Result<(), SimError> {
        for fact in &entry.facts {
            match fact {
                Fact::SlotHeld { job, slot } => {
                    let planned = self.planned.entry(*job).or_insert(slot.start);
                    *planned = slot.start.min(*planned);
                }
                Fact::Started(started) => match self.planned.remove(&started.job) {
                    Some(planned) if entry.at > planned => self.late += 1,
                    Some(_) => self.on_time += 1,
                    None => {}
                },
                _ => {}
            }
        }
        self.verifier.check(&entry);
        Ok(())
    }
}

fn read(path: &str) -> Result<Workload, String> {
    let file = File::open(path).map_err(|it| it.to_string())?;
    let trace = read_swf(BufReader::new(file)).map_err(|it| format!("line {}: {it}", it.line))?;
    let node = trace_node(&trace).ok_or("its header has no MaxProcs")?;
    let partition = Partition { is_default: true, ..Partition::new("all".into(), vec![NodeId(0)]) };
    let mut cluster = Cluster::new("trace".into(), vec![node], vec![partition]);
    cluster.settings.margins = Margins::NONE;
    Ok(Workload::of_trace(&trace, cluster, Vec::new()))
}

/// Of the jobs that are not checkpointable in `workload`.
fn mean_of_others(workload: &Workload, results: &Results) -> f64 {
    let jobs = workload.jobs.iter().zip(&results.jobs);
    let others = jobs.filter(|(job, _)| job.submission.request.checkpointing().is_none());
    let all: Vec<_> =
        others.filter_map(|(_, it)| Some(it.turnaround()?.as_seconds_f64())).collect();
    all.iter().sum::<f64>() / all.len() as f64
}

fn measure(mut workload: Workload) -> Result<bool, SimError> {
    let easy = Policy::shipped("easy").expect("it is shipped");
    let plain = play(&workload, &easy)?;
    workload.make_checkpointable(OVER);
    let mut witness = Witness::default();
    let setup = Setup { forecasts: false, recorder: Some(&mut witness), keep_going: &|_| true };
    let sliced = play_with(&workload, &easy, setup)?;

    let (before, after) = (Figures::of(&plain), Figures::of(&sliced));
    let others = [&plain, &sliced].map(|results| mean_of_others(&workload, results));
    println!("{} jobs, {} slices. From submission to completion:", after.jobs, after.slices);
    let mut is_met = before.jobs == after.jobs;
    for (name, plain, sliced, most) in [
        ("mean", before.mean_turnaround_s, after.mean_turnaround_s, 0.86),
        ("p99", before.p99_turnaround_s, after.p99_turnaround_s, 0.92),
        ("worst", before.max_turnaround_s, after.max_turnaround_s, 1.3),
        ("mean of the other jobs", others[0], others[1], 1.0),
    ] {
        let ratio = sliced / plain;
        println!(
            "{name:<24}{plain:9.0} s, with slices {sliced:9.0} s: {ratio:.3} x (at most {most})"
        );
        is_met &= ratio <= most;
    }
    let Witness { planned, on_time, late, verifier } = witness;
    let (late, violations) = (late + planned.len() as u64, verifier.finish());
    println!("{late} of {} planned starts were late.", on_time + late);
    println!("The verifier finds {} violations.", violations.len());
    violations.iter().take(10).for_each(|it| println!("entry {}: {}", it.entry, it.message));
    Ok(is_met && late == 0 && violations.is_empty())
}

fn main() -> ExitCode {
    // Cargo adds `--bench`.
    let Some(path) = std::env::args().skip(1).find(|it| !it.starts_with("--")) else {
        eprintln!("give the absolute path of an .swf or .swf.gz trace");
        return ExitCode::FAILURE;
    };
    match read(&path).and_then(|workload| measure(workload).map_err(|it| it.to_string())) {
        Ok(is_met) => ExitCode::from(u8::from(!is_met)),
        Err(cause) => {
            eprintln!("cannot play {path}: {cause}");
            ExitCode::FAILURE
        }
    }
}
