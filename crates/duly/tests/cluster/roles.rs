//! Roles, as real users have them, and the record of what they did. The rules are in
//! `scenarios/roles`.

use crate::harness::hosts::Site;
use crate::harness::{ADA, BEN, CY, ONE_NODE, assert_has, is_root};
use crate::users::with_named_users;

#[test]
fn a_role_holds_from_when_it_is_given_until_it_is_taken_and_its_acts_are_on_record() {
    let Some(cluster) = with_named_users(ONE_NODE, "") else { return };
    cluster.ok("sacctmgr -i add account lab");
    cluster.ok("sacctmgr -i add user ada,ben,cy account=lab");
    for _ in 1..=3 {
        cluster.ok_as(ADA, "sbatch --hold --wrap 'true # secret'");
    }
    let is_denied = |uid, line: &str, cause| {
        let outcome = cluster.run_as(uid, line);
        assert!(outcome.says(&[cause]).code != Some(0), "{outcome:?}");
    };
    is_denied(BEN, "sacctmgr -i modify user ben set adminlevel=operator", "permission denied");

    cluster.ok("sacctmgr -i add coordinator account=lab names=cy");
    cluster.ok_as(CY, "scancel 1");
    is_denied(CY, "scontrol update nodename=n1 state=drain reason=x", "only an operator");

    cluster.ok("sacctmgr -i modify user ben set adminlevel=operator");
    cluster.ok_as(BEN, "scancel 2");
    cluster.ok_as(BEN, "scontrol update nodename=n1 state=drain reason=fan");
    cluster.ok_as(BEN, "duly verify");
    let compare = "duly policy compare --policy current --policy fcfs";
    assert_has(&cluster.ok_as(BEN, compare), &["3 jobs, submitted", "jobs withdrawn"]);
    is_denied(ADA, compare, "only an operator");
    is_denied(BEN, "scontrol write batch_script 3 -", "not yours");
    cluster.ok_as(BEN, "scontrol update jobid=3 comment=seen");
    let line = |uid| cluster.ok_as(uid, "sacct -nXP -j 3 -o comment,submitline");
    assert_eq!([line(BEN), line(ADA)], ["seen|", "seen|sbatch --hold --wrap true # secret"]);
    is_denied(BEN, "scontrol update jobid=3 stdout=.bashrc", "only a job's owner");

    cluster.ok("sacctmgr -i modify user ben set adminlevel=administrator");
    assert_has(&cluster.ok_as(BEN, "scontrol write batch_script 3 -"), &["secret"]);
    cluster.ok_as(BEN, "sacctmgr -i modify user ben set adminlevel=none");
    is_denied(BEN, "scancel 3", "permission denied");
    cluster.ok_as(ADA, "scancel 3");

    let acts =
        cluster.ok("sacctmgr -nP show transactions actor=ada,ben,cy format=actor,action,where");
    let expected = [
        "cy|Cancel Jobs|1",
        "ben|Cancel Jobs|2",
        "ben|Drain Nodes|n1",
        "ben|Modify Jobs|3",
        "ben|Read Script|3",
        "ben|Modify Users|ben",
    ];
    assert_eq!(Vec::from_iter(acts.lines()), expected);
    let events = cluster.ok_as(ADA, "sacctmgr -nP show events format=node,end,state,reason,user");
    assert_eq!(events, format!("n1|Unknown|DRAIN|fan|ben({BEN})"));
}

#[test]
fn a_host_that_is_not_trusted_speaks_only_for_ordinary_users_and_its_own_node() {
    let config = "[[nodes]]\nnames = 'n[1-2]'\ncpus = 1\nmemory = '100M'\n";
    let site = Site::up(&["head", "n1", "n2"], config);
    let [head, n1] = ["head", "n1"].map(|it| site.host(it));
    if !is_root() {
        // The owner is the only user, so the harness trusts every host.
        n1.ok("scontrol update nodename=n2 state=drain reason=fan");
        return;
    }
    let is_denied = |uid, line: &str, cause| {
        let outcome = n1.run_as(uid, line);
        assert!(outcome.says(&[cause]).code != Some(0), "{outcome:?}");
    };
    head.ok(&format!("sacctmgr -i add user {BEN} account=root adminlevel=administrator"));
    head.ok("sbatch --hold --wrap true");
    n1.ok_as(ADA, "sbatch --hold --wrap true");

    for system in [0, 1] {
        is_denied(system, "sbatch --wrap true", "host n1 is not trusted");
    }
    for uid in [0, BEN] {
        is_denied(uid, "scancel 1", "permission denied");
        is_denied(uid, "scancel 2", "permission denied");
        is_denied(uid, "scontrol write batch_script 1 -", "not yours");
        is_denied(uid, "scontrol update nodename=n2 state=drain reason=x", "only an operator");
        is_denied(uid, "sacctmgr -i add account more", "only an operator");
    }
    let in_roots_group =
        format!("setpriv --reuid {ADA} --regid 0 --clear-groups sbatch --wrap true");
    is_denied(0, &in_roots_group, "not trusted to speak for group 0");
    let as_nobody = |group| {
        format!("setpriv --reuid nobody --regid {group} --clear-groups sbatch -H --wrap true")
    };
    is_denied(0, &as_nobody(BEN), "of which the user is no member");
    n1.ok(&as_nobody(head.ok("id -g nobody").parse().unwrap()));
    head.ok_as(BEN, "scancel 2");

    n1.ok("scontrol update nodename=n1 state=drain reason=fan");
    n1.ok("scontrol update nodename=n1 state=resume");
    let acts =
        head.ok("sacctmgr -nP show transactions action=drain,resume format=action,actor,host");
    assert_eq!(acts, "Drain Nodes|root|n1\nResume Nodes|root|n1");
}
