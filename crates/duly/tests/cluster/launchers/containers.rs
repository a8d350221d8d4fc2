use std::fs;
use std::os::unix::fs::MetadataExt;

use super::{IMAGE, Site};
use crate::harness::{Cluster, STRANGERS, assert_has, is_root};

#[test]
fn a_container_has_its_mounts_and_stays_in_the_jobs_cgroups() {
    let site = Site::new();
    site.import_image();
    site.user("sh -c 'mkdir data \"odd, name\"; echo kept > data/file'").exits(0);
    let script =
        "pwd; cat file; touch /in/new 2>/dev/null || echo read-only; echo made > /deep/out/made
        test -e /usr/lib || echo apart; cat /proc/self/cgroup";
    let options = "-D 'odd, name' -o ../%j.out --container-mounts=data:/in:ro,data:/deep/out --container-workdir=/in";
    // The numbers in a job's cgroup's name are its own.
    let cgroups = |text: &str| text.replace(|it: char| it.is_ascii_digit(), "");
    let (_, plain) = site.result(site.queue("", "cat /proc/self/cgroup"));
    for container in ["--container=bundle", IMAGE] {
        let (ending, output) = site.result(site.queue(&format!("{container} {options}"), script));
        assert_eq!(cgroups(&output), cgroups(&format!("/in\nkept\nread-only\napart\n{plain}")));
        assert_eq!((&*ending, &*site.read("data/made")), ("COMPLETED|0:0", "made\n"));
        fs::remove_file(site.work.join("data/made")).unwrap();
    }
    assert_eq!(fs::read_dir(site.work.join("bundle/root")).unwrap().count(), 1);
    assert_eq!(site.accounted(2, "container"), site.work.join("bundle").display().to_string());
}

#[test]
fn a_bundle_that_asks_for_root_gets_only_its_owners_rights() {
    let site = Site::new();
    site.put("closed", "secret", 0);
    let config = serde_json::json!({
        "root": {"path": "root"},
        "process": {
            "env": ["PATH=/bin"],
            "user": {"uid": 0, "gid": 0},
            "capabilities": {"effective": ["CAP_DAC_OVERRIDE"], "permitted": ["CAP_DAC_OVERRIDE"]},
        },
        "mounts": [{"destination": "/host", "source": "..", "options": ["rbind"]}],
        "hooks": {"prestart": [{"path": "/bin/touch", "args": ["touch", site.work.join("hooked")]}]},
        "linux": {"cgroupsPath": "elsewhere", "uidMappings": [{"containerID": 0, "hostID": 0, "size": 9}]},
    });
    site.write("bundle/config.json", config.to_string());
    let script =
        "touch /host/made; cat /host/closed; grep -e CapEff -e NoNewPrivs /proc/self/status
        grep -c elsewhere /proc/self/cgroup";
    let (_, output) = site.result(site.queue("--container=bundle", script));
    assert_has(&output, &["Permission denied", "CapEff:\t0000000000000000", "NoNewPrivs:\t1\n0\n"]);
    let owners =
        ["1.out", "made", "hooked"].map(|it| fs::metadata(site.work.join(it)).unwrap().uid());
    assert!(owners == [owners[0]; 3] && owners[0] != 0, "{owners:?}");
}

#[test]
fn a_step_may_have_a_container_of_its_own_and_its_end_is_exact() {
    let site = Site::new();
    let script = "for option in '' --container=bundle; do srun $option sh -c 'echo [$BOX]'; done";
    assert_eq!(site.result(site.queue("", script)), ("COMPLETED|0:0".into(), "[]\n[yes]\n".into()));
    let endings = ["", "--container=bundle", "-p vendor"]
        .map(|it| site.ending(site.queue(it, "kill -USR2 $$")));
    assert_eq!(endings, ["FAILED|0:12"; 3]);
}

#[test]
fn slurms_commands_work_in_a_container_that_has_the_c_library() {
    let site = Site::new();
    let libraries = ["/lib", "/lib64", "/usr/lib"].into_iter().filter(|it| fs::exists(it).unwrap());
    let mounts = Vec::from_iter(libraries.map(|it| format!("{it}:{it}:ro"))).join(",");
    let options = format!("-N2 --container=bundle --container-mounts={mounts}");
    let job = site.queue(&options, "srun sh -c 'echo $SLURMD_NODENAME $BOX' | sort; squeue -ho %T");
    assert_eq!(site.result(job).1, "n1 yes\nn2 yes\nRUNNING\n");
}

#[test]
fn a_container_that_cannot_start_says_why() {
    let site = Site::new();
    site.user("sh -c 'mkdir home broken; echo { > broken/config.json'").exits(0);
    let cases = [
        ("--container=nowhere", "nowhere/config.json\": No such file"),
        ("--container=broken", "is not an OCI configuration"),
        ("--container=bundle --container-mounts=/no/such:/a", "cannot mount \"/no/such\""),
        ("--container-image=oci-archive:absent.tar", "cannot run the image oci-archive:absent.tar"),
        ("--container-mounts=/tmp", "need a container"),
        ("--container=bundle -p vendor", "the external launcher runs no containers"),
    ];
    for (job, cause) in cases.map(|(options, cause)| (site.queue(options, "true"), cause)) {
        assert_has(&site.failure(job), &[cause]);
    }
    site.user("srun --container=bundle absent")
        .exits(1)
        .says(&["cannot start the container", "absent"]);
    site.user("sbatch --container-image=a#b --wrap true").exits(255).says(&["Enroot's images"]);
}

#[test]
fn a_cluster_without_root_runs_bundles_in_isolation() {
    let first = Site::new();
    let cluster = match is_root() {
        true => Cluster::owned_by(STRANGERS[0], &first.dir.join("bin/duly")),
        false => Cluster::new(),
    };
    let site = Site::on(cluster);
    let script = "echo $BOX; ip -o -4 address | awk '{print $2}'";
    let job = site.queue("--container=bundle --isolate-network", script);
    assert_eq!(site.result(job), ("COMPLETED|0:0".into(), "yes\nlo\n".into()));
}

#[test]
fn a_manifest_has_the_containers_digest_and_a_rerun_says_that_it_has_changed() {
    let site = Site::new();
    site.import_image();
    let digest = |job| {
        assert_eq!(site.ending(job), "COMPLETED|0:0");
        let manifest = site.user(&format!("duly manifest {job} --json"));
        let manifest: serde_json::Value = serde_json::from_str(&manifest.exits(0).out).unwrap();
        manifest["runs"][0]["container_digest"].as_str().unwrap().to_owned()
    };
    let [bundle, image] = ["-p boxed", IMAGE].map(|it| site.queue(it, "true")).map(digest);
    assert!(bundle.starts_with("blake3:") && image.starts_with("sha256:"), "{bundle} {image}");
    assert!(!site.user("duly manifest 1").exits(0).out.contains("Changed"));

    site.write("bundle/config.json", super::BUNDLE.replace("yes", "no"));
    let receipt = site.user("duly rerun 1");
    assert_has(&receipt.exits(0).out, &["the container's digest was", &bundle, &digest(3)]);

    // The name now stands for another image, which only a job that runs in it can tell.
    site.import_image();
    site.user("duly rerun 2").exits(0);
    let newer = digest(4);
    assert_has(&site.user("duly rerun 2 --dry-run").exits(0).out, &[&image, &newer, "since job 4"]);
    assert_has(&site.user("duly manifest 4").exits(0).out, &["rerun of job 2", &image]);
}
