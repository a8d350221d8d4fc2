//! Advice from measurements, and what must hold of any advised limit.

use std::fmt::Write;

use duly_core::telemetry::{Footprint, Load, Probe, Reading};
use duly_core::{
    Caller, Entry, JobId, JobQuery, JobView, Outcome, Span, State, Subject, Time, Uid, Usage,
};
use duly_lab::{Advice, Chronicle, InquiryError, MemoryChronicle};
use duly_slurm::syntax::parse_span;
use duly_store::{StoreError, Telemetry};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::played;

const CLUSTER: &str = "NodeName=n1 CPUs=16 RealMemory=65536 Gres=gpu:4\n\
                       PartitionName=main Nodes=ALL Default=YES\n";
const ROOT: Caller = Caller::owner(Uid(0));

/// A simulation's record, with what agents would have added.
struct Measured<'a> {
    record: MemoryChronicle<'a>,
    footprint: &'a dyn Fn(JobId) -> Option<Footprint>,
    retouch: &'a dyn Fn(JobId, &mut duly_core::Ending),
}

impl Chronicle for Measured<'_> {
    fn state(&self) -> &State {
        self.record.state()
    }

    fn length(&self) -> u64 {
        self.record.length()
    }

    fn entries(&self, from: u64, limit: usize) -> Result<Vec<Entry>, StoreError> {
        self.record.entries(from, limit)
    }

    fn entries_about(&self, subject: &Subject) -> Result<Vec<(u64, Entry)>, StoreError> {
        self.record.entries_about(subject)
    }

    fn promised(&self, since: Time, until: Time) -> Result<Vec<Subject>, StoreError> {
        self.record.promised(since, until)
    }

    fn state_after(&self, length: u64) -> Result<State, StoreError> {
        self.record.state_after(length)
    }

    fn jobs(&self, query: &JobQuery) -> Result<Vec<JobView>, StoreError> {
        let mut jobs = self.record.jobs(query)?;
        for job in &mut jobs {
            if let duly_core::Phase::Ended(ending) = &mut job.phase {
                (self.retouch)(job.id, ending);
            }
        }
        Ok(jobs)
    }

    fn telemetry(&self) -> &dyn Telemetry {
        self
    }
}

impl Telemetry for Measured<'_> {
    fn series(&self, _: &Probe, _: Time, _: Time) -> Result<Vec<Reading>, StoreError> {
        Ok(Vec::new())
    }

    fn latest(&self, _: &Probe, _: Time) -> Result<Option<Reading>, StoreError> {
        Ok(None)
    }

    fn footprint(&self, job: JobId, _: u32) -> Result<Option<Footprint>, StoreError> {
        Ok((self.footprint)(job))
    }
}

/// The options that are advised after four runs of 40 minutes, under a limit that suits them.
fn advised(
    options: &str,
    footprint: &dyn Fn(JobId) -> Option<Footprint>,
    retouch: &dyn Fn(JobId, &mut duly_core::Ending),
) -> String {
    let line = |hour| format!("{hour}:00 user=ann runs=40 sbatch -J fit -t 60 {options}\n");
    let (memory, state) = played(CLUSTER, "easy", &(10..14).map(line).collect::<String>());
    let measured = Measured { record: memory.chronicle(state), footprint, retouch };
    Advice::of(&measured, &ROOT, "4").unwrap().lines.join(" ").replace("#SBATCH ", "")
}

fn footprint(minutes: i64, mib: u64, cpu_milli: u64, gpus: u32) -> Option<Footprint> {
    Some(Footprint {
        measured: Span::minutes(minutes),
        load: Load { peak_memory_kib: Some(mib * 1024), ..Load::default() },
        peak_cpu_milli: Some(cpu_milli),
        gpus_used: Some(gpus),
        ..Footprint::default()
    })
}

#[test]
fn footprints_size_memory_cpus_and_gpus() {
    let as_it_was = &|_: JobId, _: &mut duly_core::Ending| {};
    let cases = [
        ("-c8 --mem=40G --gres=gpu:4", "--mem=6G --cpus-per-task=2 --gres=gpu:1"),
        // Fewer CPUs or GPUs must not mean less memory.
        ("-c8 --mem-per-cpu=800M", "--mem-per-cpu=3200M --cpus-per-task=2"),
        ("-c2 --gpus=4 --mem-per-gpu=1536M", "--mem-per-gpu=6G --gpus=1"),
        ("-c2 --mem=6G", ""),
        ("-c2 --mem=3G", "--mem=6G"),
    ];
    for (options, expected) in cases {
        assert_eq!(advised(options, &|_| footprint(40, 4096, 2010, 1), as_it_was), expected);
    }
    let one_hungry = |job| {
        if job == JobId(2) { footprint(40, 30_000, 8000, 4) } else { footprint(40, 99, 900, 1) }
    };
    assert_eq!(advised("-c8 --mem=50G --gres=gpu:4", &one_hungry, as_it_was), "");
    // Readings of a few minutes say nothing of the rest, and nothing is not zero.
    assert_eq!(advised("-c8 --mem=40G --gres=gpu:4", &|_| footprint(5, 99, 900, 1), as_it_was), "");
    assert_eq!(advised("-c8 --mem=40G --gres=gpu:4", &|_| None, as_it_was), "");
}

#[test]
fn one_process_and_a_mean_are_taken_with_care() {
    let usage = Usage { user_cpu: Span::minutes(40), system_cpu: Span::ZERO, max_rss_kib: 1 << 20 };
    let used = &|_: JobId, ending: &mut duly_core::Ending| ending.usage = Some(usage);
    assert_eq!(advised("--mem=40G", &|_| None, used), "--mem=3G");
    assert_eq!(advised("-c8 --mem=40G", &|_| None, used), "--mem=24G --cpus-per-task=4");
}

#[test]
fn a_run_that_ran_out_of_memory_needed_more_than_it_had() {
    let killed = &|job: JobId, ending: &mut duly_core::Ending| {
        if job == JobId(1) {
            ending.outcome = Outcome::OutOfMemory;
        }
    };
    let small = &|_| footprint(40, 100, 1000, 0);
    assert_eq!(advised("--mem=8G", small, killed), "--mem=16G");
    assert_eq!(advised("--mem=40G", small, killed), "", "no node has twice that");
}

#[test]
fn no_past_run_would_overrun_an_advised_limit() {
    let (mut random, mut lowered, mut raised) = (ChaCha8Rng::seed_from_u64(8), 0, 0);
    for _ in 0..60 {
        let (count, most) = (random.random_range(1..8), random.random_range(2..400));
        let (mut day, mut longest, mut asked) = (String::new(), 0, 0);
        for number in 0..count {
            let runs = random.random_range(1..most);
            asked = [60, 240, 900][random.random_range(0..3)];
            // One that was cut off needed at least a minute more.
            longest = longest.max(runs.min(asked + 1));
            writeln!(day, "{number}-09:00 user=ann runs={runs} sbatch -J run{number} -t {asked}")
                .unwrap();
        }
        let (memory, state) = played(CLUSTER, "easy", &day);
        let advice = Advice::of(&memory.chronicle(state), &ROOT, &count.to_string()).unwrap();
        if let [line] = &advice.lines[..] {
            let limit = parse_span(line.strip_prefix("#SBATCH --time=").unwrap()).unwrap();
            assert!(limit >= Span::minutes(longest), "{line}\n{day}");
            let is_lower = limit < Span::minutes(asked);
            assert!(advice.has_enough_history || !is_lower, "{line}\n{day}");
            *(if is_lower { &mut lowered } else { &mut raised }) += 1;
        }
    }
    assert!(lowered >= 3 && raised >= 3, "{lowered} lowered and {raised} raised");
}

#[test]
fn private_jobs_and_usage_get_no_advice_for_others() {
    for kind in ["jobs", "usage"] {
        let config = format!("PrivateData={kind}\n{CLUSTER}");
        let (memory, state) = played(&config, "easy", "09:00 user=ann sbatch -t 5");
        let chronicle = &memory.chronicle(state);
        let ask = |uid| Advice::of(chronicle, &Caller::user(Uid(uid)), "1");
        assert_eq!(ask(1000).unwrap().completed_runs, 1);
        let refused = ask(1001).unwrap_err();
        assert_eq!(matches!(refused, InquiryError::NotFound(_)), kind == "jobs", "{refused}");
    }
}
