//! A tree of three levels, with the usage that real jobs left in a real Slurm.

use duly_core::{
    ArraySpec, Condition, Dependency, GresRequest, Join, Memory, Per, Span, Submission, Target,
    Term, Verdict,
};

use crate::check;
use crate::site::{Site, job};

/// User, account, CPUs and seconds.
type Use = (&'static str, &'static str, u32, i64);

const EARLIER: [Use; 9] = [
    ("daemon", "chem", 2, 6),
    ("bin", "chem", 1, 4),
    ("bin", "astro", 1, 3),
    ("sys", "chem", 1, 5),
    ("lp", "astro", 2, 2),
    ("mail", "music", 2, 4),
    ("news", "drama", 2, 4),
    ("proxy", "shared", 1, 7),
    ("backup", "arts", 1, 2),
];
const LATER: [Use; 2] = [("mail", "music", 1, 3), ("daemon", "chem", 1, 3)];

fn spend(site: &mut Site, uses: &[Use]) {
    for &(user, account, cpus, seconds) in uses {
        let submission = job(user, account, "debug", |_, it| it.cpus_per_task = cpus);
        site.run_job(submission, Span::seconds(seconds));
    }
}

/// Their partitions are down, so they all wait.
fn submit_waiting_jobs(site: &mut Site) {
    let first = site.submit(job("daemon", "chem", "batch", |_, it| it.cpus_per_task = 2));
    let gpu = GresRequest { name: "gpu".into(), kind: None, count: 1, per: Per::Node };
    let in_an_hour = site.now + Span::minutes(60);
    let array = ArraySpec { indexes: (1..=3).collect(), throttle: None };
    let term = Term {
        condition: Condition::Succeeded,
        target: Target::Job(first),
        verdict: Verdict::Open,
    };
    let dependency = Dependency {
        join: Join::All,
        terms: vec![term],
        singleton: false,
        cancel_if_failed: false,
    };
    for submission in [
        job("bin", "astro", "batch", |spec, it| {
            (spec.qos, it.min_nodes, it.max_nodes) = (Some("low".into()), 2, Some(2));
        }),
        job("sys", "chem", "high", |_, it| it.tasks = Some(8)),
        job("games", "astro", "gpu", |_, it| {
            (it.gres, it.memory) = (vec![gpu], Memory::PerNode(3000))
        }),
        job("mail", "music", "batch", |spec, _| spec.nice = 50),
        job("proxy", "shared", "batch", |_, it| it.partitions.push("high".into())),
        Submission { held: true, ..job("news", "drama", "batch", |_, _| ()) },
        job("lp", "astro", "batch", |spec, _| spec.begin = Some(in_an_hour)),
        Submission { array: Some(array.into()), ..job("backup", "arts", "batch", |_, _| ()) },
        Submission {
            dependency: Some(dependency.into()),
            ..job("list", "music", "batch", |_, _| ())
        },
    ] {
        site.submit(submission);
    }
}

#[test]
fn sshare_and_sprio_agree_with_slurm() {
    let site = &mut Site::new();
    check(site, "tree", true);
    spend(site, &EARLIER);
    let submitted = site.now;
    submit_waiting_jobs(site);
    spend(site, &LATER);

    // Slurm's figures shortly before the age factor was full.
    site.now = submitted + Span::seconds(590);
    assert_eq!(site.run("sprio -h -u daemon,mail -o %Y,%A"), "5870,983\n10064,983\n");

    site.now = submitted + Span::minutes(12);
    check(site, "slurm", false);
    check(site, "standings", true);
}
