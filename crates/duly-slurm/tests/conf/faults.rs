//! Errors name a file, a line and a cause.

use crate::try_read;

const TREE: &str = "TopologyPlugin=topology/tree\n--- topology.conf\n";

/// What follows two good lines; where the fault is; and part of its cause.
const BROKEN: &[(&str, &str, &str)] = &[
    ("KillWait", "slurm.conf:3", "\"KillWait\" is not Key=value"),
    ("KillWait=soon", "slurm.conf:3", "KillWait: \"soon\" is not a whole number"),
    ("FirstJobId=0", "slurm.conf:3", "from 1 to"),
    ("ClusterName=../x", "slurm.conf:3", "cannot be a name"),
    ("PreemptType=preempt/job_prio", "slurm.conf:3", "not one of preempt/none"),
    ("PreemptMode=CANCEL,REQUEUE", "slurm.conf:3", "two modes"),
    ("SchedulerParameters=max_switch_wait=x", "slurm.conf:3", "\"x\""),
    ("JobResumeHook=/x", "slurm.conf:3", "go together"),
    ("Licenses=a:many", "slurm.conf:3", "\"many\""),
    ("NodeName=x \\\n CPUs=2 \\\n RealMemory=lots", "slurm.conf:5", "\"lots\""),
    ("NodeName=DEFAULT CPUs=0\nNodeName=x", "slurm.conf:3", "CPUs: \"0\""),
    ("NodeName=x Reason=fan on order", "slurm.conf:3", "needs double quotes"),
    ("NodeName=x Reason=\"fan", "slurm.conf:3", "never closed"),
    ("NodeName=x RealMemory=10 MemSpecLimit=10", "slurm.conf:3", "leaves jobs nothing"),
    ("NodeName=x Gres=gpu:65", "slurm.conf:3", "over 64 GPUs"),
    ("NodeName=n4", "slurm.conf:3", "node n4 is declared twice"),
    ("NodeName=x[1-99999999999]", "slurm.conf:3", "at most 65536 hosts"),
    ("NodeName=x[1-60000]\nNodeName=y[1-60000]", "slurm.conf:4", "100000 nodes at most"),
    ("NodeSet=n1 Nodes=n2", "slurm.conf:3", "the name of a node"),
    ("DownNodes=m1", "slurm.conf:3", "node m1 is not declared; the nearest is n1"),
    ("NodeSet=fat Nodes=n1\nPartitionName=q Nodes=fta", "slurm.conf:4", "the nearest is fat"),
    ("PartitionName=p", "slurm.conf:3", "partition p is declared twice"),
    ("PartitionName=q MinNodes=3 MaxNodes=2", "slurm.conf:3", "over its MaxNodes"),
    ("PartitionName=q TRESBillingWeights=gpu=1", "slurm.conf:3", "gres/NAME"),
    ("PartitionName=q TRESBillingWeights=cpu=-1", "slurm.conf:3", "needs a weight"),
    ("Include gone.conf", "slurm.conf:3", "cannot read etc/gone.conf"),
    ("Include a\n--- a\n\nKillWait=x", "a:2", "KillWait"),
    ("Include a\n--- a\nInclude b\n--- b\nInclude a", "b:1", "cycle: etc/a -> etc/b -> etc/a"),
    ("--- gres.conf\n\nName=gpu Count=some", "gres.conf:2", "Count=4"),
    ("TopologyPlugin=topology/tree", "slurm.conf:3", "there is no etc/topology.conf"),
    ("TREESwitchName=a Nodes=n9", "topology.conf:1", "node n9 is not declared"),
    ("TREESwitchName=leaf\nSwitchName=top Switches=lef", "topology.conf:2", "the nearest is leaf"),
    ("TREESwitchName=a\nSwitchName=a", "topology.conf:2", "switch a is declared twice"),
    ("TREESwitchName=a Switches=a", "topology.conf:1", "cycle: a -> a"),
    (
        "TREESwitchName=top Switches=a\nSwitchName=a Switches=b\nSwitchName=b Switches=a",
        "topology.conf:3",
        "cycle: a -> b -> a",
    ),
];

#[test]
fn a_broken_file_names_its_line_and_cause() {
    for (text, place, cause) in BROKEN {
        let result = try_read(&format!("SMALL\n{}", text.replace("TREE", TREE)));
        let error = result.map(drop).expect_err(text).to_string();
        assert!(error.starts_with(&format!("etc/{place}: ")) && error.contains(cause), "{error}");
    }
}

#[test]
fn a_file_needs_nodes_and_partitions() {
    assert!(try_read("ClusterName=a").unwrap_err().cause.contains("no NodeName"));
    assert!(try_read("NodeName=a").unwrap_err().cause.contains("no PartitionName"));
}

#[test]
fn small_files_cannot_ask_for_endless_work() {
    let doubling = |n| format!("--- f{n}\nInclude f{0}\nInclude f{0}\n", n + 1);
    let files: String = (0..30).map(doubling).collect();
    let error = try_read(&format!("Include f0\n{files}--- f30\n")).unwrap_err();
    assert!(error.cause.contains("at most 1024 files"), "{error}");

    let chain: String =
        (0..5000).map(|n| format!("SwitchName=s{n} Switches=s{}\n", n + 1)).collect();
    let error = try_read(&format!("SMALL\n{TREE}{chain}SwitchName=s5000")).unwrap_err();
    assert!(error.cause.contains("32 deep"), "{error}");

    let wide: String = (0..999).map(|n| format!("PartitionName=p{n} Nodes=ALL\n")).collect();
    let error = try_read(&format!("NodeName=n[1-20000]\n{wide}")).unwrap_err();
    assert!(error.cause.contains("10000000 names in all"), "{error}");
}
