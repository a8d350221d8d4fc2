//! Chains of stages, from made-up readings.

use duly_core::telemetry::{GpuLoad, Load, Probe, Reading};
use duly_core::{Caller, JobQuery, JobView, Memory, Request, Span, Time, Uid};
use duly_lab::advice::Chain;
use duly_lab::{Advice, Chronicle};

use crate::played;

const CLUSTER: &str = "GresTypes=gpu,nvme\nLicenses=solver:4\n\
    NodeName=c[1-2] CPUs=16 RealMemory=65536 Gres=nvme:2 Features=ib\n\
    NodeName=g[1-2] CPUs=16 RealMemory=65536 Gres=gpu:a100:4,nvme:2 Features=ib,nvlink\n\
    PartitionName=gpu Nodes=g[1-2] Default=YES\nPartitionName=cpu Nodes=c[1-2]\n\
    #DULY NodeTraits=ALL Zones=eu\n#DULY NodeTraits=g[1-2] GpuMemory=80G\n\
    #DULY DatasetName=scans Size=1M HeldIn=eu OnlyIn=eu\n";
const READING: Span = Span::minutes(10);

fn jobs(chronicle: &dyn Chronicle) -> Vec<JobView> {
    chronicle.jobs(&JobQuery { ended_since: Some(Time::MIN), ..JobQuery::default() }).unwrap()
}

/// A run for each picture, in which a letter is ten minutes: `#` on the GPUs with one CPU and 1G,
/// and `.` without them, with six CPUs and 8G. `later` has more lines for the day.
fn chain(options: &str, pictures: &[&str], later: &str) -> Option<Chain> {
    let line = |(position, picture): (usize, &&str)| {
        let (hour, minutes) = (position * 4, picture.len() * 10);
        format!("{hour:02}:00 user=ann runs={minutes} sbatch -J fit -t 4:00:00 {options}\n")
    };
    let day: String = pictures.iter().enumerate().map(line).collect();
    let (mut memory, state) = played(CLUSTER, "easy", &day);
    for job in jobs(&memory.chronicle(state)) {
        let (run, picture) = (job.run.unwrap(), pictures[job.id.0 as usize - 1]);
        for ((count, letter), share) in
            (1..).zip(picture.chars()).flat_map(|it| run.shares.iter().map(move |on| (it, on)))
        {
            let (busy, cpus, gib) = if letter == '#' { (900, 1, 1) } else { (0, 6, 8) };
            let (cpu_milli, peak_memory_kib) = (Some(cpus * 1000), Some(gib << 20));
            let reading = Reading {
                at: run.started + Span(READING.0 * count),
                span: READING,
                load: Load { cpu_milli, peak_memory_kib, ..Load::default() },
                gpus: vec![GpuLoad { busy_permille: Some(busy), ..GpuLoad::default() }],
                ranks: Vec::new(),
            };
            let probe = Probe::Job { job: job.id, attempt: 1, node: share.node.clone() };
            memory.readings.add(probe, reading);
        }
    }
    // The same day, as far as it has got when its last job is submitted.
    let (mut whole, mut state) = played(CLUSTER, "easy", &(day + later));
    whole.readings = memory.readings;
    if !later.is_empty() {
        let chronicle: &dyn Chronicle = &whole.chronicle(state);
        let last = jobs(chronicle).iter().map(|job| job.submitted).max().unwrap();
        state = chronicle.state_after(chronicle.length_before(last + Span(1)).unwrap()).unwrap();
    }
    Advice::of(&whole.chronicle(state), &Caller::owner(Uid(0)), "1").unwrap().chain
}

fn roles(pictures: &[&str], later: &str) -> String {
    let stages = chain("--gpus=4", pictures, later).into_iter().flat_map(|it| it.stages);
    stages.map(|it| it.name.replace("fit-", "")).collect::<Vec<_>>().join(" ")
}

/// The chain's jobs, as `sbatch` reads its commands.
fn submitted(chain: &Chain) -> Vec<JobView> {
    let line = |(before, command): (usize, &String)| {
        let words = command.strip_prefix("job=$(").unwrap().rsplit_once(' ').unwrap().0;
        format!("01:00 user=ann runs=1 {}\n", words.replace("${job:?}", &before.to_string()))
    };
    let day: String = chain.commands().iter().enumerate().map(line).collect();
    let (memory, state) = played(CLUSTER, "easy", &day);
    jobs(&memory.chronicle(state))
}

#[test]
fn each_stage_gets_what_its_phase_used_and_follows_the_one_before() {
    let chain = chain("--gres=gpu:2 -c12 --mem=40G", &["......###"; 3], "").unwrap();
    assert_eq!(chain.saves_gpu_hours, 2.0);
    let [before, gpu] = &submitted(&chain)[..] else { panic!("{chain:?}") };
    let amounts = |job: &JobView| {
        let minutes = job.request.time_limit().finite().unwrap().as_seconds() / 60;
        (job.partitions().join(","), job.size.gpus, job.size.cpus, job.size.memory_mib, minutes)
    };
    // The reading in which the GPUs begin may have ten more minutes of the first phase.
    assert_eq!(amounts(before), ("cpu".to_owned(), 0, 6, 12 * 1024, 105));
    assert_eq!(amounts(gpu), ("gpu".to_owned(), 2, 1, 1536, 45));
    assert_eq!(gpu.run.as_ref().unwrap().started, before.ending().unwrap().at);
}

#[test]
fn the_commands_lose_no_option_and_every_stage_keeps_its_data() {
    for options in [
        "-N2 --ntasks-per-node=2 --gpus-per-task=1 --gres=nvme:1 --cpus-per-gpu=3 --mem-per-gpu=9G \
         -C 'ib&nvlink' -L solver:2 --gpu-mem=40G --hardware=a100 --checkpointable=2h",
        "--gres=gpu:a100:2,nvme:1 --exclusive -x g2 --prefer=nvlink --bandwidth=disk=200M \
         --checkpointable",
    ] {
        let options = format!("{options} --data=scans");
        let chain = chain(&options, &["...###"], "").unwrap();
        let [before, gpu] = &submitted(&chain)[..] else { panic!("{chain:?}") };
        let (memory, state) = played(CLUSTER, "easy", &format!("01:00 runs=1 sbatch {options}\n"));
        let whole = jobs(&memory.chronicle(state)).remove(0);
        assert_eq!(*gpu.request, Request { limit: gpu.request.limit, ..(*whole.request).clone() });
        assert_eq!(before.request.wants().data, whole.request.wants().data);
        assert_eq!((before.size.gpus, before.size.cpus), (0, whole.size.cpus), "{chain:?}");
        assert_eq!(before.partitions().join(","), "cpu");
        assert!(matches!(before.request.memory, Memory::PerNode(16_384..)), "{chain:?}");
    }
}

#[test]
fn there_is_no_chain_where_runs_disagree_or_little_is_freed() {
    assert_eq!(roles(&["..##...##."], ""), "before gpu between gpu-b after");
    assert_eq!(roles(&["..####", "######", "...###"], ""), "before gpu");
    assert_eq!(roles(&["..####", "######"], ""), "");
    assert_eq!(roles(&[".###############"], ""), "");
    assert_eq!(roles(&["......"], ""), "");
}

#[test]
fn a_gap_is_not_worth_a_second_long_wait_for_gpus() {
    let crowded = "05:00 user=bob sbatch -N2 --gres=gpu:4 -t 12:00:00\n";
    assert_eq!(roles(&["...##...##"], crowded), "before gpu");
    assert_eq!(roles(&["##...##"], crowded), "");
}
