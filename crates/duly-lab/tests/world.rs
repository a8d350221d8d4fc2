//! What a scenario's file cannot show: how much the gauge writes, and a configuration that changes.

use duly_core::{Cluster, Dataset, Entry, Fact, JobView, Policy, Pool};
use duly_lab::{Play, Recorder, Scenario, SimError, play};
use duly_slurm::conf;

#[derive(Default)]
struct Facts(Vec<Fact>);

impl Recorder for Facts {
    fn record(&mut self, entry: Entry, _: &mut Vec<JobView>) -> Result<(), SimError> {
        self.0.extend(entry.facts);
        Ok(())
    }
}

fn two_nodes() -> Cluster {
    let text = "ClusterName=c\nSelectType=select/cons_tres\nNodeName=n[1-2] CPUs=8 RealMemory=16000\n\
        PartitionName=all Nodes=ALL Default=YES DefMemPerCPU=1000\n";
    let no_files = &mut |_: &_| Err(std::io::ErrorKind::NotFound.into());
    conf::read("slurm.conf".as_ref(), text, no_files).unwrap().cluster
}

/// With the refusals. `scontrol reconfigure` brings the second cluster.
fn played(day: &str, [cluster, next]: [Cluster; 2]) -> (Vec<Fact>, Vec<String>) {
    let (mut facts, mut refusals) = (Facts::default(), Vec::new());
    let finale = play(Play {
        forecasts: false,
        scenario: &Scenario::parse(day).unwrap(),
        cluster,
        policy: Policy::default(),
        configure: &|| Ok((next.clone(), Policy::default())),
        recorder: Some(&mut facts),
        report: &mut |_, _, refusal| refusals.extend(refusal.map(|it| format!("{it:?}"))),
    });
    finale.unwrap();
    (facts.0, refusals)
}

#[test]
fn a_day_of_noisy_readings_makes_few_facts_and_none_for_light_jobs() {
    let mut cluster = two_nodes();
    let disk = Pool { name: "disk_bw".into(), kind: None, count: 500 };
    cluster.nodes.iter_mut().for_each(|node| node.pools.push(disk.clone()));
    let day = "00:00 runs=40 load=disk:220M,drift:10% sbatch -J heavy -a 1-60 -c2 -t 4:00:00\n\
        00:00 runs=40 load=disk:5M,drift:10% sbatch -J light -a 1-30%2 -t 4:00:00\n";
    let (facts, refusals) = played(day, [cluster.clone(), cluster]);
    let rate = |fact: &Fact| match fact {
        Fact::Gauged { flows, .. } => Some(flows.first().map_or(0, |it| it.mib_per_s)),
        _ => None,
    };
    let rates: Vec<_> = facts.iter().filter_map(rate).collect();
    assert!(refusals.is_empty() && (1..=4).contains(&rates.len()), "{rates:?} {refusals:?}");
    assert!(rates.iter().all(|it| (160..=320).contains(it)), "{rates:?}");
}

/// The dataset may be used only on one node, and then only on the other.
fn zone_moves() -> [Cluster; 2] {
    [0, 1].map(|legal| {
        let mut cluster = two_nodes();
        cluster.nodes[legal].zones.push("eu".into());
        let only_in = vec!["eu".into()];
        cluster.datasets.push(Dataset { only_in, ..Dataset::new("patients".into(), 1) });
        cluster
    })
}

fn starts(facts: &[Fact]) -> Vec<(u64, usize)> {
    let start = |fact: &Fact| match fact {
        Fact::Started(it) => Some((it.job.0, it.allocation.shares[0].node.index())),
        _ => None,
    };
    facts.iter().filter_map(start).collect()
}

#[test]
fn a_waiting_job_follows_its_zone_to_other_nodes() {
    let day = "09:00 sbatch -w n1 -c8 -t 60\n09:01 sbatch --data=patients -t 10\n\
        09:30 scontrol reconfigure\n";
    let (facts, refusals) = played(day, zone_moves());
    assert_eq!((starts(&facts), refusals), (vec![(1, 0), (2, 1)], Vec::new()));
}

#[test]
fn no_configuration_takes_the_zone_from_under_a_running_job() {
    let day = "09:00 sbatch --data=patients -t 60\n09:30 scontrol reconfigure\n\
        10:30 scontrol reconfigure\n10:31 sbatch --data=patients -t 10\n";
    let (facts, refusals) = played(day, zone_moves());
    assert_eq!(starts(&facts), [(1, 0), (2, 1)]);
    assert!(matches!(&refusals[..], [only] if only.contains("dataset patients")), "{refusals:?}");
}
