//! Floods of requests. A lock on the history holds each of them up for as long as the test likes.

use crate::database::Postgres;
use crate::harness::{Cluster, ONE_NODE, Running, STRANGERS, is_root, until};

const BYSTANDER: u32 = STRANGERS[0];
const FLOODER: u32 = STRANGERS[1];

#[test]
fn floods_wait_behind_themselves_while_another_user_is_served() {
    let (cluster, server) = (Cluster::new(), Postgres::shared());
    let url = server.new_database();
    cluster.write("cluster.toml", ONE_NODE);
    cluster.ok(&format!("duly up --detach --config cluster.toml --store '{url}'"));
    let start = |uid, line: &str| match is_root() {
        true => Running::start(&mut cluster.command_as(uid, line)),
        false => cluster.start(line),
    };
    let locks = |is_granted: bool| -> usize {
        let on_history = "FROM pg_locks WHERE relation = 'history'::regclass
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        let mode =
            if is_granted { "granted AND mode = 'AccessExclusiveLock'" } else { "NOT granted" };
        server.sql(&url, &format!("SELECT count(*) {on_history} AND {mode}")).parse().unwrap()
    };
    let mut holder = server.hold(&url, "BEGIN; LOCK TABLE history");
    until("the history is locked", || locks(true) == 1);

    // More than the 48 that are read at once.
    let mut flood: Vec<_> = (0..50).map(|_| start(FLOODER, "sacct")).collect();
    until("the flooder's share is taken", || locks(false) >= 6);
    start(BYSTANDER, "sbatch --hold --wrap true").finish().exits(0);
    // Without root there is one user, who has only the other kinds of call left.
    if is_root() {
        // It counts itself, and an agent's link is no call.
        let has_arrived =
            |calls| cluster.ok("sdiag").contains(&format!("Server thread count:  {}\n", calls + 1));
        until("the flood has arrived", || has_arrived(50));
        assert_eq!(start(BYSTANDER, "sinfo -h -o %T").finish().exits(0).out, "idle\n");
        assert_eq!(locks(false), 6);

        // These would fill the lane if each had its whole share.
        flood.extend((1..=8).flat_map(|it| [FLOODER + it; 6]).map(|uid| start(uid, "sacct")));
        until("the other floods have arrived", || has_arrived(98) && locks(false) >= 9 + 12);
        assert_eq!(start(BYSTANDER, "sinfo -h -o %T").finish().exits(0).out, "idle\n");
        assert_eq!(locks(false), 9 + 12);
    }

    drop(holder.stdin.take());
    holder.wait().unwrap();
    flood.into_iter().for_each(|call| _ = call.finish().exits(0));
}
