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
    advised_after(CLUSTER, &(10..14).map(line).collect::<String>(), footprint, retouch)
}

/// For the job of the day's last line. Each line is a submission.
fn advised_after(
    cluster: &str,
    day: &str,
    footprint: &dyn Fn(JobId) -> Option<Footprint>,
    retouch: &dyn Fn(JobId, &mut duly_core::Ending),
) -> String {
    let (memory, state) = played(cluster, "easy", day);
    let measured = Measured { record: memory.chronicle(state), footprint, retouch };
    let advice = Advice::of(&measured, &ROOT, &day.lines().count().to_string()).unwrap();
    advice.lines.join(" ").replace("#SBATCH ", "")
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
        // A second spelling, or one count of two, would be refused.
        ("-c2 --mem=6G --gpus-per-node=4", "--gpus-per-node=1"),
        ("-c2 --mem=6G --gpus-per-node=4 --gpus=4", ""),
        ("-c2 --mem=6G --gpus=4 --ntasks-per-gpu=1", ""),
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
    let line = |mem| format!("10:00 user=ann runs=40 sbatch -J fit -t 60 --mem={mem}G\n");
    assert_eq!(advised_after(CLUSTER, &[1, 40, 40, 40].map(line).concat(), small, killed), "");
}

#[test]
fn memory_allows_for_how_tasks_lie_on_nodes() {
    let cluster = CLUSTER.replace("n1", "n[1-2]");
    let after = |cpus_taken: [u32; 2], options: &str, mib| {
        let taken =
            |(node, cpus)| format!("09:00 user=bob sbatch -w n{node} -c{cpus} --mem=1G -t 600\n");
        let line = |hour| format!("{hour}:00 user=ann runs=40 sbatch -J fit -t 60 {options}\n");
        let day: String = (1..).zip(cpus_taken).map(taken).chain((10..14).map(line)).collect();
        advised_after(&cluster, &day, &|_| footprint(40, mib, 16_000, 0), &|_, _| {})
    };
    // Eight tasks took 4 GiB, and all sixteen may be on one node next time.
    assert_eq!(after([8, 8], "-n16 --mem=40G", 4096), "--mem=12G");
    assert_eq!(after([8, 8], "-n16 --ntasks-per-node=8 --mem=40G", 4096), "--mem=6G");
    // Fifteen tasks took 12 GiB, which is no reason to give the sixteenth as much.
    assert_eq!(after([1, 15], "-n16 --mem-per-cpu=1G", 12_288), "");
}

#[test]
fn a_limit_is_lowered_only_by_runs_that_show_what_is_needed() {
    let cluster = "NodeName=n1 CPUs=16 RealMemory=65536 Gres=gpu:fast:1,gpu:slow:1\n\
                   PartitionName=main Nodes=ALL Default=YES\n";
    let usual = "runs=20 sbatch -t 480 --gres=gpu:fast:1";
    for (last, expected) in [
        (&[usual][..], "--time=0:30:00"),
        (&["runs=20 sbatch -t 480 --gres=gpu:fast:1 --signal=B:TERM@1200"], "--time=0:50:00"),
        (&["runs=300 sbatch -t 60 --gres=gpu:fast:1", usual], ""),
        (&["runs=20 sbatch -t 480 --gres=gpu:slow:1"], ""),
    ] {
        let lines = [usual; 3].into_iter().chain(last.iter().copied());
        let day: String = lines.map(|it| format!("10:00 user=ann {it} -J fit\n")).collect();
        assert_eq!(advised_after(cluster, &day, &|_| None, &|_, _| {}), expected, "{last:?}");
    }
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
