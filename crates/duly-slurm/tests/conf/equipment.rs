//! Duly's own lines for zones, classes, GPU memory, bandwidth and datasets, and MIG in `gres.conf`.

use duly_core::{Dataset, Name};

use crate::{node, pools, read, try_read};

const SITE: &str = "NodeName=n[1-2] CPUs=4 RealMemory=8000 Feature=old\n\
    NodeName=g1 CPUs=4 RealMemory=8000 Gres=gpu:a100:1,gpu:1g.10gb:7\n\
    NodeSet=olds Feature=old\nPartitionName=p Nodes=ALL\nLicenses=matlab:2,zemax\n";

fn names<const N: usize>(names: [&str; N]) -> Vec<Name> {
    names.map(Name::from).into()
}

#[test]
fn comment_lines_declare_what_slurm_has_no_words_for() {
    let conf = read(&format!(
        "{SITE}#DULY NodeTraits=ALL Zones=eu Hardware=icelake\n\
         #DULY NodeTraits=olds Zones=de Hardware=skylake Bandwidth=net=1G,disk=500M\n\
         #DULY NodeTraits=g1 GpuMemory=a100:80G,1g.10gb:10G\n\
         #DULY FileSystemName=scratch Bandwidth=4G\n\
         #DULY DatasetName=genomes Version=\"7 beta\" Size=2T Nodes=g1 \\\n\
         #DULY     HeldIn=de OnlyIn=eu Transfer=1G\n"
    ));
    assert_eq!(conf.notes, read(SITE).notes);
    let (old, new) = (node(&conf.cluster, "n2"), node(&conf.cluster, "g1"));
    assert_eq!((&old.zones, &*old.class()), (&names(["de", "eu"]), "skylake"));
    assert_eq!((&new.zones, &*new.class()), (&names(["eu"]), "icelake"));
    assert_eq!(pools(old), "disk_bw:500,net_bw:1024");
    let memories = Vec::from_iter(new.gpu_pools().map(|pool| new.memory_of(pool)));
    assert_eq!(memories, [Some(80 << 10), Some(10 << 10)]);
    let licences = Vec::from_iter(conf.cluster.licences.iter().map(|it| (&*it.name, it.count)));
    assert_eq!(licences, [("matlab", 2), ("scratch_bw", 4096), ("zemax", 1)]);
    let genomes = Dataset {
        name: "genomes".into(),
        version: Some("7 beta".into()),
        size_mib: 2 << 20,
        nodes: names(["g1"]),
        held_in: names(["de"]),
        only_in: names(["eu"]),
        transfer_mib_per_s: 1024,
    };
    assert_eq!(conf.cluster.datasets, [genomes]);
}

#[test]
fn a_fault_in_one_is_named_at_its_line() {
    let cases = [
        ("NodeTraits=n3 Zones=eu", "node n3 is not declared"),
        ("NodeTraits=n1 Zone=eu", "no such key; the nearest is Zones"),
        ("NodeTraits=n1 Zones=e/u", "cannot be a name"),
        ("NodeTraits=n1 GpuMemory=80G", "node n1 has no GPUs"),
        ("NodeTraits=g1 GpuMemory=h100:80G", "no GPU of type \"h100\"; it has a100, 1g.10gb"),
        ("NodeTraits=g1 GpuMemory=80G", "1g.10gb is a part of a GPU"),
        ("NodeTraits=g1 GpuMemory=a100:0", "is not a size"),
        ("NodeTraits=g1 Bandwidth=scratch=1G", "disk, net and mem"),
        ("FileSystemName=scratch", "it needs a Bandwidth"),
        ("FileSystemName=disk Bandwidth=1G", "disk is a bandwidth of each node"),
        ("DatasetName=d", "it needs a Size"),
        ("DatasetName=d Size=big", "is not a size"),
        ("DatasetName=d Size=1G Nodes=n9", "node n9 is not declared"),
        ("DatasetName=d Size=1G OnlyIn=ue", "zone ue is not declared; the nearest is eu"),
        ("DatasetName=d Size=1G OnlyIn=", "name at least one zone"),
        ("DatasetName=d Size=1G OnlyOn=eu", "no such key; the nearest is OnlyIn"),
        ("DatasetName=d Size=1G OnlyIn=eu OnlyIn=eu", "this key twice"),
        (
            "DatasetName=d Size=1G Nodes=n[1-2] OnlyIn=north",
            "only in zone north, so node n2, which is",
        ),
        ("DatasetName=d Size=1G HeldIn=eu OnlyIn=north", "cannot hold it for zone eu"),
        ("NodeTraits=g1 Bandwidth=net=10Gb", "it is in bits"),
        ("DatasetName=first Size=1G", "dataset first is declared twice"),
        ("OnlyIn=eu", "belongs on a DatasetName line"),
        ("Dataset=d Size=1G OnlyIn=eu", "belongs on a DatasetName line"),
    ];
    let before = "#DULY NodeTraits=ALL Zones=eu\n#DULY NodeTraits=n1 Zones=north\n#DULY DatasetName=first Size=1G";
    for (line, cause) in cases {
        let error = try_read(&format!("{SITE}{before}\n#DULY {line}\n")).unwrap_err();
        assert!(error.line == 9 && error.cause.contains(cause), "{line}: {error}");
    }
}

#[test]
fn mig_instances_are_gpus_of_their_own_types() {
    let instance = |(kind, cap): (&str, u32)| {
        format!(
            "NodeName=g1 Name=gpu Type=nvidia_a100_{kind} MultipleFiles=/dev/nvidia1,\
             /dev/nvidia-caps/nvidia-cap{cap},/dev/nvidia-caps/nvidia-cap{}\n",
            cap + 1
        )
    };
    let instances = [("3g.20gb", 156), ("1g.5gb", 201), ("1g.5gb", 210)].map(instance).concat();
    for declared in ["gpu:4", "gpu:nvidia_a100_1g.5gb:2,gpu:nvidia_a100_3g.20gb:1,gpu:a100:1"] {
        let conf = read(&format!(
            "NodeName=g1 CPUs=4 Gres={declared}\nPartitionName=p Nodes=ALL\n--- gres.conf\n\
             {instances}NodeName=g1 Name=gpu Type=a100 File=/dev/nvidia0\n"
        ));
        let node = node(&conf.cluster, "g1");
        assert_eq!(pools(node), "gpu:a100:1,gpu:nvidia_a100_3g.20gb:1,gpu:nvidia_a100_1g.5gb:2");
        assert_eq!(node.declared_closed, None);
    }
}

#[test]
fn nothing_that_the_file_does_not_ask_for_changes_where_plain_jobs_go() {
    for keys in ["", "PriorityType=priority/multifactor", "SchedulerType=sched/builtin"] {
        let economy = read(&format!("{SITE}{keys}\n")).policy.economy;
        let learning = [economy.infers_bandwidth(), economy.heeds_speeds()];
        let placing = [economy.packs(), economy.keeps_for_gpus(), economy.packing.moves];
        assert_eq!((learning, placing), ([false; 2], [false; 3]), "{keys}");
    }
}
