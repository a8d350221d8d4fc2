//! From an `srun` command line to its step and its tasks, in a job that is made up.

use std::sync::Arc;

use duly_core::admit::step::{StepRefusal, lay_out};
use duly_core::{Cluster, GpuSet, JobId, JobView, Phase, Settings, ShareView, Size, Step};
use duly_slurm::job_variables;
use duly_slurm::options::Stop;
use duly_slurm::srun::{Lines, NodePlan, Placed, Programs, Route, Salloc, Sbcast, Srun, words};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::node::running;
use crate::support::{NOW, around, check, show, words};

/// Five tasks of two CPUs on n1, n2 and n4, each of which has GPUs 0 and 2.
fn job() -> JobView {
    let mut job = running("sbatch -n5 -c2 --gres=gpu:2 --mem=8000");
    job.size = Size { nodes: 3, tasks: 5, ..job.size };
    job
}

fn cluster() -> Cluster {
    let (nodes, partitions, switches, licences, datasets) = Default::default();
    Cluster {
        name: "lab".into(),
        nodes,
        partitions,
        switches,
        licences,
        datasets,
        settings: Settings::default(),
    }
}

/// As the job's script would run it.
fn srun(job: &JobView, line: &str) -> Result<Srun, Stop> {
    let variables = job_variables(job, "lab").into_iter();
    let environment: Vec<_> = variables.map(|(name, value)| (name.into(), value.into())).collect();
    Srun::parse(&words(&format!("{line} true")), &around(&environment))
}

fn start(job: &mut JobView, line: &str) -> Result<(Step, Vec<NodePlan>), Stop> {
    let srun = srun(job, line)?;
    let (request, _) = srun.step_request(&[], job, &cluster())?;
    let step = lay_out(job, NOW, &request).map_err(|it| words::step_refused(job.id, &it))?;
    job.run.as_mut().unwrap().steps.push_back(step.clone());
    let placed = [Placed { job: job.clone(), step: step.clone() }];
    Ok((step, srun.plan(&placed, std::slice::from_ref(job), &cluster())?))
}

/// Starts each of the steps between semicolons, and describes the last.
fn last(lines: &str, describe: impl Fn(Step, Vec<NodePlan>) -> Vec<String>) -> String {
    let mut job = job();
    let results = lines.split(';').map(|line| start(&mut job, line)).collect::<Vec<_>>();
    match results.into_iter().next_back().unwrap() {
        Ok((step, plans)) => describe(step, plans).join(" "),
        Err(stop) => show(&stop),
    }
}

#[test]
fn what_a_step_takes() {
    const REFUSED: &str = "[1] srun: error: Unable to create step for job 42: ";
    let refused = |rest: &str| format!("{REFUSED}{rest}");
    let shares = |step: Step, _| {
        let share = |it: &duly_core::StepShare| {
            format!("{}:{}t,{}c,{}M,{}g", it.node, it.tasks, it.cpus, it.memory_mib, it.gpus.len())
        };
        step.shares.iter().map(share).collect()
    };
    let busy = refused("Requested nodes are busy\n...");
    check(
        |lines| last(lines, shares),
        &[
            ("", "n1:2t,4c,8000M,2g n2:2t,4c,8000M,2g n4:1t,2c,8000M,2g"),
            ("-n1", "n1:1t,4c,8000M,2g"),
            ("-n1 --exact --gres=none", "n1:1t,1c,2000M,0g"),
            ("-n1 -c2 --gpus=1 --mem=1G", "n1:1t,2c,1024M,1g"),
            ("-n1 -w n4", "n4:1t,2c,8000M,2g"),
            ("-n1 -r1", "n2:1t,4c,8000M,2g"),
            ("--ntasks-per-node=1 -x n2", "n1:1t,4c,8000M,2g n4:1t,2c,8000M,2g"),
            ("-N2 -n3 --gpus=3", "n1:2t,4c,8000M,2g n2:1t,4c,8000M,1g"),
            ("-N1 -n9 -O", "n1:9t,4c,8000M,2g"),
            ("-n6 -m block,pack", "n1:4t,4c,8000M,2g n2:2t,4c,8000M,2g"),
            ("-N3 -n5 -O -m pack", "n1:3t,4c,8000M,2g n2:1t,4c,8000M,2g n4:1t,2c,8000M,2g"),
            ("-n7 -m plane=3", "n1:3t,4c,8000M,2g n2:3t,4c,8000M,2g n4:1t,2c,8000M,2g"),
            ("-m arbitrary -w n4,n1,n4,n4", "n1:1t,4c,8000M,2g n4:3t,2c,8000M,2g"),
            ("-N2 --ntasks-per-gpu=2", "n1:4t,4c,8000M,2g n2:4t,4c,8000M,2g"),
            ("-n4 --ntasks-per-gpu=2", "n1:2t,4c,8000M,1g n2:2t,4c,8000M,1g"),
            ("-N1 -G1 --ntasks-per-gpu=3", "n1:3t,4c,8000M,1g"),
            ("; -N1 -n1 --external-launcher", "n1:1t,4c,8000M,2g"),
            ("-n1; -n1", "n2:1t,4c,8000M,2g"),
            ("; -n1", &busy),
            ("; -n1 --overlap", "n1:1t,4c,8000M,2g"),
            ("--overlap; -n1", "n1:1t,4c,8000M,2g"),
            ("-n1 -w n1 --exact; -n1 -w n1 --exact", &busy),
            ("-n1 --exact -G1; -n1 --exact -G1", "n1:1t,1c,2000M,1g"),
            (
                "-n11",
                &refused(
                    "More processors requested than permitted\n\
                     duly: the step needs 11 CPUs, and its job can give it 10",
                ),
            ),
            (
                "-n1 --mem=9000",
                &refused(
                    "Memory required by task is not available\n\
                     duly: the step needs 9000 MiB of memory, and its job can give it 8000",
                ),
            ),
            (
                "-n1 --gres=gpu:3",
                "[1] srun: error: Step requested gres_per_node=gpu:3 is more than the job's gres_per_node=gpu:2\n...",
            ),
            (
                "-n1 -w n3",
                &refused("Requested node configuration is not available\nduly: n3 is..."),
            ),
            ("-n2000000000 -O", &refused("Task count specification invalid\n...")),
            ("-N4", "[1] srun: error: Only allocated 3 nodes asked for 4"),
        ],
    );
}

#[test]
fn what_each_task_is_told() {
    let read = |case: &str| {
        let (name, line) = case.split_once(" of").unwrap();
        let values = |_, plans: Vec<NodePlan>| {
            let of_node = |plan: &NodePlan| {
                let shared = plan.environment.iter().find(|(it, _)| *it == name);
                let shared = shared.map_or("-".into(), |(_, it)| it.to_string_lossy());
                let values = plan.tasks.iter().map(|task| {
                    task.variables.iter().find(|(it, _)| it == name).map_or(&*shared, |it| &it.1)
                });
                values.collect::<Vec<_>>().join("|")
            };
            plans.iter().map(of_node).collect()
        };
        last(line, values)
    };
    check(
        read,
        &[
            ("SLURM_PROCID of", "0|1 2|3 4"),
            ("SLURM_PROCID of -m cyclic", "0|3 1|4 2"),
            ("SLURM_PROCID of -N2 -n7 -m plane=2", "0|1|4|5 2|3|6"),
            ("SLURM_PROCID of -m arbitrary -w n2,n1,n2", "1 0|2"),
            ("SLURM_PROCID of -m arbitrary -w n4,n1", "1 0"),
            ("SLURM_DISTRIBUTION of -N1 -n2 -m *:block", "block:block|block:block"),
            ("SLURM_DISTRIBUTION of -n1 -m Cyclic:*:*,NoPack", "cyclic:cyclic:cyclic,nopack"),
            ("SLURM_DISTRIBUTION of -n1", "cyclic"),
            ("SLURM_DIST_PLANESIZE of -n1 -m plane=2", "2"),
            ("SLURM_CPU_BIND of -n1 --cpu-bind=mask_cpu:0x3,f*2,v", "verbose,mask_cpu:0x3,f*2"),
            ("SLURM_CPU_BIND_TYPE of -n1 --cpu-bind=no", "none"),
            ("SLURM_CPU_BIND of -n1", "-"),
            ("SLURM_CPU_BIND of -n1 --hint=nomultithread", "quiet,threads"),
            ("SLURM_JOB_NAME of -n1 -J inner", "inner"),
            ("SLURM_UMASK of -n1", "0022"),
            ("SLURM_TOPOLOGY_ADDR of -n1 -w n2", "n2"),
            ("SLURM_MEM_BIND_LIST of -n1 --mem-bind=v,map_mem:0,1", "0,1"),
            ("CUDA_VISIBLE_DEVICES of -N1 -n3 --gpu-bind=mask_gpu:0x3*2,2", "0,2|0,2|2"),
            ("CUDA_VISIBLE_DEVICES of -N1 -n2 --gpu-bind=map_gpu:5,1", "0|2"),
            ("CUDA_VISIBLE_DEVICES of -N1 --ntasks-per-gpu=2", "0|0|2|2"),
            ("SLURM_LOCALID of -m cyclic", "0|1 0|1 0"),
            ("SLURM_GTIDS of -m cyclic", "0,3|0,3 1,4|1,4 2"),
            ("SLURM_NODEID of -n2 -x n1", "0 1"),
            ("SLURM_STEP_NODELIST of -n2", "n[1-2] n[1-2]"),
            ("SLURM_NTASKS of -n1", "1"),
            ("SLURM_NTASKS of -n1 -E", "5"),
            ("SLURM_JOB_NUM_NODES of -n1", "3"),
            ("SLURM_STEP_ID of -n1; -n1", "1"),
            ("CUDA_VISIBLE_DEVICES of -N1 -n2", "0,2|0,2"),
            ("CUDA_VISIBLE_DEVICES of -N1 -n2 --gpus-per-task=1", "0|2"),
            ("CUDA_VISIBLE_DEVICES of -N1 -n2 --gpus-per-task=1 --gpu-bind=none", "0,2|0,2"),
            ("CUDA_VISIBLE_DEVICES of -N1 -n4 --gpu-bind=single:2", "0|0|2|2"),
            ("CUDA_VISIBLE_DEVICES of -N1 -n3 --gpu-bind=map_gpu:1,0", "2|0|2"),
            ("CUDA_VISIBLE_DEVICES of -n1 --gres=none", "-"),
            ("CUDA_VISIBLE_DEVICES of -n1 --exact -G1; -n1 --exact -G1", "2"),
            ("SLURM_JOB_GPUS of -n1 -G1", "0,2"),
            ("A of -n1 --export=A=b", "b"),
        ],
    );
}

#[test]
fn what_each_task_is_bound_to() {
    let cpus = |_, plans: Vec<NodePlan>| {
        plans[0].tasks.iter().map(|it| format!("{:?}", it.cpus)).collect()
    };
    check(
        |line| last(&format!("-N1 {line}"), cpus),
        &[
            ("-n2", "Any Any"),
            ("-n2 --cpu-bind=verbose", "Any Any"),
            ("-n2 --cpu-bind=cores", "Count(2) Count(2)"),
            ("-n3 --cpu-bind=threads", "Count(1) Count(1) Count(1)"),
            ("-n1 -c3 --cpu-bind=rank", "Count(3)"),
            (
                "-n4 --cpu-bind=map_cpu:0x10*2,1",
                "Listed([16]) Listed([16]) Listed([1]) Listed([16])",
            ),
            ("-n2 --cpu-bind=mask_cpu:0x11,c0", "Listed([0, 4]) Listed([6, 7])"),
            ("-n2 --cpu-bind=sockets", "Sockets([0]) Sockets([1])"),
            ("-n2 --cpu-bind=mask_ldom:3,4", "Domains([0, 1]) Domains([2])"),
        ],
    );
}

/// Each of six tasks' words, or the error.
fn programs(text: &str) -> String {
    let read = Programs::parse("f", text.as_bytes()).and_then(|it| it.check(6).map(|()| it));
    read.map_or_else(
        |failure| failure.lines.join("\n").replace("srun: error: ", ""),
        |programs| {
            let words = |rank| programs.command(rank).1.join("|".as_ref()).into_string().unwrap();
            Vec::from_iter((0..6).map(words)).join(" ")
        },
    )
}

#[test]
fn a_file_gives_each_task_its_program() {
    check(
        programs,
        &[
            ("4,0-1 a %o\n2 ./b%t\n* c %o", "a|1 a|2 ./b2 c|3 a|0 c|5"),
            ("\u{feff}# note\r\n\r\n  0-4\ta\r\n5 b \\\r\n c", "a a a a a b|c"),
            ("0-4 a\n5 b '%t x' \\%t y\\ z '' +%s \"q r\"", "a a a a a b|%t x|%t|y z||+%s|\"q|r\""),
            ("0,2-5 a", "Configuration file f invalid, no record for task id 1"),
            ("", "Configuration file f invalid, no record for task id 0"),
            ("#\n0-6 a", "Invalid task id, 6 >= ntasks\nLine 2 of configuration file f invalid"),
            ("3 a \\\n b\n0-5 c", "Duplicate record for task 3\nLine 3 of..."),
            ("x a", "Invalid task range specification (x)\nLine 1 of..."),
            ("0-4294967295 a", "Invalid task range specification (0-4294967295)\n..."),
            ("2-1 a", "Invalid task range, 2-1\nLine 1 of..."),
            ("* a\n0 b", "Task range specification with asterisk must be last\nLine 2 of..."),
            ("0-5", "Line 1 of configuration file f invalid"),
        ],
    );
}

#[test]
fn where_streams_lead() {
    let routes = |_, plans: Vec<NodePlan>| {
        let name = |route: &Route| match route {
            Route::Srun => "srun".to_owned(),
            Route::Nothing => "-".to_owned(),
            Route::Shared(path) => format!("shared:{}", path.display()),
            Route::Own(path) => format!("own:{}", path.display()),
        };
        let tasks = plans.iter().flat_map(|plan| &plan.tasks);
        tasks.map(|task| task.routes.each_ref().map(name).join(",")).collect()
    };
    check(
        |line| last(line, routes),
        &[
            ("-n2 -i1 -enone", "-,srun,- srun,srun,-"),
            ("-n2 --pty", "srun,srun,srun -,-,-"),
            ("-n1 -i in -o /%J -e all", "shared:/home/ada/in,shared:/42.0,srun"),
            ("-n2 -o /%2t.%s -e /%N.%n", "srun,own:/00.0,own:/n1.0 srun,own:/01.0,own:/n2.1"),
        ],
    );
}

#[test]
fn refusals_are_in_the_commands_own_name() {
    let read = |line: &str| {
        let (command, arguments) = line.split_once(' ').unwrap();
        let stop = match command {
            "srun" => Srun::parse(&words(arguments), &around(&[])).err(),
            "sbcast" => Sbcast::parse(&words(arguments), &around(&[])).err(),
            _ => Salloc::parse(&words(arguments), &around(&[])).err(),
        };
        stop.map_or("accepted".into(), |stop| show(&stop))
    };
    check(
        read,
        &[
            ("srun -n2", "[1] srun: fatal: No command given to execute."),
            ("srun -n0 a", "[1] srun: error: Invalid numeric value \"0\" for --ntasks.\n..."),
            ("srun --jobid=x a", "[1] srun: error: Invalid numeric value \"x\" for --jobid."),
            ("srun -L a:b a", "[1] srun: error: Unable to allocate resources: Invalid license..."),
            ("salloc -L a:b", "[1] salloc: error: Job submit/allocate failed: Invalid license..."),
            ("srun --mpi=cray a", "[1] srun: error: Invalid MPI type 'cray', --mpi=list for..."),
            ("srun --mpi=list", "[0] MPI plugin types are..."),
            ("srun --mpi=pmix_v4 a", "accepted"),
            (
                "srun --multi-prog a",
                "[1] srun: error: Could not open multi_prog config file a\n...",
            ),
            ("srun -n2 : -c2 b", "accepted"),
            ("srun a : -n1", "[1] srun: fatal: No command given to execute."),
            ("srun --het-group=1 a", "[1] srun: error: --het-group applies only within..."),
            ("srun --jobid=1 --het-group=x a", "[1] srun: error: Invalid --het-group value: x"),
            ("srun --jobid=1 --het-group=1 a : b", "[1] srun: fatal: Duplicate het groups..."),
            ("srun -m block:any a", "[255] srun: error: Invalid --distribution specification\n..."),
            ("srun -m plane a", "[255] srun: error: Invalid --distribution specification\n..."),
            ("srun -m arbitrary -w a,b -n3 a", "[1] srun: error: You asked for 3 tasks but..."),
            (
                "srun --cpu-bind=any a",
                "[1] srun: error: unrecognized --cpu-bind argument \"any\"\n...",
            ),
            ("srun --cpu-bind=map_cpu: a", "[1] srun: error: missing list for..."),
            ("srun --cpu-bind=mask_cpu:0 a", "[1] srun: error: Failed to validate number: 0\n..."),
            (
                "srun --gpu-bind=single a",
                "[255] srun: error: Invalid --gpu-bind argument: gpu:single\n...",
            ),
            ("srun -r1 -w a a", "[1] srun: error: -r,--relative not allowed with..."),
            ("srun --test-only", "accepted"),
            ("srun --async a", "[1] srun: error: --async is not supported\n..."),
            ("salloc --x11", "[255] salloc: error: No DISPLAY variable set, cannot setup x11..."),
            ("sbcast a", "[1] Need two file names, have 1 names\n..."),
            ("sbcast a b", "[1] sbcast: error: Need a job id to run this command...."),
            ("sbcast -j1 a b/", "[1] sbcast: error: Target filename cannot be a directory."),
            ("sbcast -j1.x a b", "[255] sbcast: error: Slurm job 1.x lookup error: Invalid job..."),
            (
                "sbcast -j1 --exclude=lib a b",
                "[1] sbcast: error: Invalid --exclude specification\n...",
            ),
            ("sbcast -fpC -j1+1.0 --send-libs a b", "accepted"),
            ("srun --mpi=none --cpu-bind=q -K -W60 -u a", "accepted"),
            ("salloc -o out", "[255] salloc: invalid option -- 'o'\n..."),
            ("salloc -K --no-shell", "accepted"),
        ],
    );
}

#[test]
fn a_named_job_takes_nothing_from_the_present_one() {
    let other = JobView { id: JobId(43), ..job() };
    let (request, warnings) =
        srun(&job(), "--jobid=43").unwrap().step_request(&[], &other, &cluster()).unwrap();
    assert_eq!((request.job, request.tasks, request.min_nodes), (JobId(43), None, 3));
    assert_eq!(warnings, [""; 0]);
    let stopping = JobView { phase: Phase::Stopping { by: other.spec.owner.uid }, ..other };
    assert_eq!(lay_out(&stopping, NOW, &request), Err(StepRefusal::Finished));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn steps_that_do_not_overlap_never_share_more_than_the_job_has(
        sizes in prop::collection::vec((1..5_u32, 1..4_u32, 0..3_u32, any::<bool>()), 1..12),
    ) {
        let mut job = job();
        Arc::make_mut(&mut job.request).cpus_per_task = 1;
        for (tasks, nodes, gpus, is_exact) in sizes {
            let exact = if is_exact { "--exact" } else { "" };
            let line = format!("-n{tasks} -N1-{nodes} --gres=gpu:{gpus} {exact}");
            if let Ok((step, _)) = start(&mut job, &line) {
                prop_assert_eq!(step.shares.iter().map(|it| it.tasks).sum::<u32>(), tasks);
                prop_assert!(step.shares.iter().all(|it| (1..=it.cpus).contains(&it.tasks)));
            }
        }
        let run = job.run.unwrap();
        for ShareView { node, cpus, memory_mib, gpus, .. } in &run.shares {
            let here = || run.steps.iter().flat_map(|it| &it.shares).filter(|it| it.node == *node);
            prop_assert!(here().map(|it| it.cpus).sum::<u32>() <= *cpus);
            prop_assert!(here().map(|it| it.memory_mib).sum::<u64>() <= *memory_mib);
            let union = GpuSet(here().fold(0, |all, it| all | it.gpus.0));
            prop_assert_eq!(here().map(|it| it.gpus.len()).sum::<u32>(), union.len());
            prop_assert_eq!(union.0 & !gpus.0, 0);
        }
    }

    #[test]
    fn no_file_of_programs_panics(text in "([0-7*,-]{1,4} [a%to'\\\\ #]{0,6}\r?\n?){0,4}") {
        prop_assert!(!programs(&text).is_empty());
    }

    #[test]
    fn every_layout_numbers_each_task_once(
        tasks in 1..10_u32,
        method in "block|cyclic|pack|plane=[1-5]",
        binding in "(v,)?(cores|sockets|ldoms|ma(p|sk)_(cpu|ldom):[1-9](\\*[1-3])?(,0x[1-9a-f]){0,2})",
    ) {
        let (_, plans) = start(&mut job(), &format!("-n{tasks} -m {method} --cpu-bind={binding}")).unwrap();
        let mut ranks: Vec<_> = plans.iter().flat_map(|it| &it.tasks).map(|it| it.rank).collect();
        ranks.sort_unstable();
        prop_assert_eq!(ranks, Vec::from_iter(0..tasks));
        prop_assert!(plans.iter().all(|plan| !plan.tasks.is_empty()));
    }

    #[test]
    fn labels_do_not_depend_on_where_output_is_cut(
        pieces in prop::collection::vec("[a\n\r]{0,5}", 0..8),
        is_buffered: bool,
    ) {
        let mut lines = Lines::new(Some((3, 11)), is_buffered);
        let mut shown: Vec<u8> = pieces.iter().flat_map(|it| lines.push(it.as_bytes())).collect();
        shown.extend(lines.finish());
        let label = |line| format!(" 3: {line}\n");
        let wanted: String = pieces.concat().split_terminator('\n').map(label).collect();
        prop_assert_eq!(String::from_utf8(shown).unwrap(), wanted);
    }
}

#[test]
fn a_step_keeps_within_what_its_job_wants() {
    let mut job = job();
    Arc::make_mut(&mut job.request).change_wants(|wants| wants.data = vec!["genomes".into()]);
    let outcome =
        |line: &str| start(&mut job.clone(), line).map_or_else(|it| show(&it), |_| "runs".into());
    check(
        outcome,
        &[
            ("--data=genomes --prefer=ib", "runs"),
            ("--gres=gpu:h100|a100:1", "runs"),
            ("--data=genomes,maps", "[1] srun: error: job 42 does not use dataset maps\n..."),
            ("--gpu-mem=1G", "[1] srun: error: --gpu-mem applies to a job, and not to a step\n..."),
            (
                "--max-cost=1",
                "[1] srun: error: --max-cost applies to a job, and not to a step\n...",
            ),
            ("--checkpointable", "[1] srun: error: --checkpointable ..."),
        ],
    );
}
