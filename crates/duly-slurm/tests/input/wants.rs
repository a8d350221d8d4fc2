//! The options for GPU memory, hardware, data, bandwidth, slices and cost.

use duly_core::Features;

use crate::support::{check, fields, sbatch, show};

fn invalid(option: &str) -> String {
    format!("[255] sbatch: error: Invalid {option} specification\n...")
}

#[test]
fn gpu_memory_is_a_share_unless_gpus_are_asked_for() {
    let refusal = invalid("--gpu-mem");
    check(
        |line| fields(line, ""),
        &[
            ("--gpu-mem=10G", "gpu_mem_mb=10240 other_gres={shard:1}"),
            ("--gpu-mem=1.5G --gres=shard:3", "gpu_mem_mb=1536 other_gres={shard:3}"),
            ("--gpu-mem=40G --gres=gpu:2", "gpu_mem_mb=40960 gpus_per_node=2"),
            ("--gpu-mem=40G -G2", "gpu_mem_mb=40960 gpus=2"),
            ("--gpu-mem=1G --gres=nvme:5", "gpu_mem_mb=1024 other_gres={nvme:5,shard:1}"),
            ("--gpu-mem=1G --gpu-mem=", ""),
            ("--gpu-mem=0", &refusal),
            ("--gpu-mem=-1G", &refusal),
            ("--gpu-mem=half", &refusal),
        ],
    );
}

#[test]
fn hardware_is_listed_in_the_order_of_liking() {
    let refusal = "[1] sbatch: error: Invalid generic resource (gres) specification\n...";
    check(
        |line| fields(line, ""),
        &[
            ("--hardware=h100,icelake,h100", "hardware=[h100,icelake]"),
            ("--gres=gpu:h100|a100:2", "gpus_per_node=2 hardware=[h100,a100]"),
            ("--gres=gpu:1g.5gb|a100", "gpus_per_node=1 hardware=[1g.5gb,a100]"),
            ("--gpus=h100|a100:2", "gpus=2 hardware=[h100,a100]"),
            (
                "-G v|a:4 --gpus-per-node=2",
                "gpus=4 gpus_per_node=2 hardware=[v,a] nodes=2 nodes_max=2",
            ),
            ("--gres=shard:h100|a100:2", "hardware=[h100,a100] other_gres={shard:2}"),
            ("--gres=gpu:h100|:2", refusal),
            ("--gres=nvme:a|b:2", refusal),
            ("--gres=gpu:a|b:2 --hardware=a", refusal),
            ("--gpus=a|b:2 --gpus-per-node=a:2", refusal),
            ("--hardware=a,,b", &invalid("--hardware")),
        ],
    );
}

#[test]
fn a_preference_is_asked_for_and_earns_no_note() {
    let prepared = sbatch("sbatch --pref=ib&(a|b)", "#!/bin/sh\n").unwrap();
    let both = |other: &str| vec![other.into(), "ib".into()];
    assert_eq!(prepared.submission.request.wants().prefer, Features(vec![both("a"), both("b")]));
    assert_eq!(prepared.notes, [""; 0]);
    let plain = sbatch("sbatch --prefer=", "#!/bin/sh\n#SBATCH --prefer=ib\n").unwrap();
    assert_eq!(plain.submission.request.wants, None);
    let refusal = show(&sbatch("sbatch --prefer=(ib", "#!/bin/sh\n").unwrap_err());
    assert!(refusal.contains("Invalid feature specification"), "{refusal}");
}

#[test]
fn datasets_add_up_and_none_can_be_taken_back() {
    let many = Vec::from_iter((0..32).map(|it| format!("d{it}"))).join(",");
    check(
        |line| fields(line, "#DULY --data=maps,genomes"),
        &[
            ("", "data=[genomes,maps]"),
            ("--data tiles --data maps", "data=[genomes,maps,tiles]"),
            ("--data=", &invalid("--data")),
            (&format!("--data={many}"), &invalid("--data")),
        ],
    );
}

#[test]
fn bandwidth_is_named_by_channel() {
    let refusal = invalid("--bandwidth");
    check(
        |list| fields(&format!("--bandwidth={list}"), ""),
        &[
            ("scratch=2G,disk=200", "bandwidth_mb_per_s={disk:200,scratch:2048}"),
            ("net_bw=1.5GiB/s", "bandwidth_mb_per_s={net:1536}"),
            ("", ""),
            ("200M", &refusal),
            ("disk=0", &refusal),
            ("disk=1G,disk_bw=2G", &refusal),
            ("=1G", &refusal),
            ("_bw=1G", &refusal),
        ],
    );
}

#[test]
fn a_rate_is_bytes_and_never_bits() {
    use duly_slurm::syntax::parse_rate;

    for bits in ["10Gb", "1Gb/s", "10gb", "1Gib", "1 Gbit/s", "1GBit", "100Mbps", "5Mbits"] {
        assert!(parse_rate(bits).unwrap_err().to_string().contains("it is in bits"), "{bits}");
    }
    for bytes in ["1024", "1g", "1GB", "1GB/s", "1GiB/s"] {
        assert_eq!(parse_rate(bytes), Ok(1024), "{bytes}");
    }
}

#[test]
fn slices_and_cost() {
    let malformed = "[1] sbatch: error: Batch job submission failed: Invalid argument\nduly: ";
    let uncatchable = format!("{malformed}a job cannot catch KILL or STOP ...");
    check(
        |line| fields(line, ""),
        &[
            ("--checkpointable", "checkpointable=true"),
            ("--checkpointable=45", "checkpointable=true least_slice_seconds=2700"),
            ("--checkpointable=0", &invalid("--checkpointable")),
            ("--checkpointable=yes", &invalid("--checkpointable")),
            (
                "--checkpointable --no-requeue",
                &format!("{malformed}a job that may not be requeued cannot be checkpointable"),
            ),
            ("--checkpointable --signal=B:KILL@3", &uncatchable),
            ("--checkpointable --signal=19", &uncatchable),
            ("--max-cost=12.5", "max_cost=12.5"),
            ("--max-cost=", &invalid("--max-cost")),
            ("--max-cost=$4", &invalid("--max-cost")),
            ("--cheapest --deadline=noon", "cheapest=true deadline=noon"),
            (
                "--cheapest",
                &format!(
                    "{malformed}the job asks for the cheapest start, but it needs a --deadline"
                ),
            ),
        ],
    );
}

#[test]
fn likely_slips_earn_notes() {
    let script = "#!/bin/sh\n#DULY --bandwidth=disk=1G\n#DULY --bandwidth=net=1G --gpu-mem=16\n";
    let notes = sbatch("sbatch", script).unwrap().notes.join("\n");
    assert!(notes.contains("this --bandwidth is lost: line 3 replaces it"), "{notes}");
    assert!(notes.contains("--gpu-mem=16 is 16 MiB; did you mean 16G?"), "{notes}");
}

#[test]
fn a_job_that_can_never_be_sliced_is_told_so() {
    let note = |options: &str| {
        let notes = sbatch(&format!("sbatch {options}"), "#!/bin/sh\ntrue\n").unwrap().notes;
        let cause =
            |it: &String| Some(it.split_once("--checkpointable has no effect: ")?.1.to_owned());
        notes.iter().find_map(cause).unwrap_or_default()
    };
    check(
        note,
        &[
            ("--checkpointable --max-cost=5", "a job with --max-cost is ..."),
            ("--checkpointable --cheapest --deadline=noon", "a job with --cheapest is ..."),
            ("--checkpointable=60 -t60", "its least slice is no shorter than the time limit"),
            ("--checkpointable=59 -t60", ""),
            ("--checkpointable=60", ""),
            ("--max-cost=5", ""),
        ],
    );
}
