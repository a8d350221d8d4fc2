//! The options of the four commands.

use crate::options::{Opt, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Accounts,
    All,
    AllSteps,
    AllUsers,
    Allocations,
    Attempts,
    Brief,
    Clusters,
    Completions,
    Constraints,
    CpuCount,
    Dead,
    Delimiter,
    Details,
    EachPartition,
    EachTask,
    End,
    Exact,
    FieldList,
    Force,
    Format,
    Groups,
    Hide,
    Immediate,
    Iterate,
    Jobs,
    Json,
    Licenses,
    LocalUid,
    Long,
    LongFormat,
    LongestLimit,
    Me,
    Names,
    NoConvert,
    NoHeader,
    NodeCount,
    Nodes,
    NotMe,
    OneLine,
    OnlyState,
    OnlyUsers,
    Parsable,
    Parsable2,
    Partitions,
    PerNode,
    Pids,
    Qos,
    Quiet,
    ReadOnly,
    Reasons,
    Reservation,
    Reset,
    Resources,
    Responding,
    Script,
    JobEnvironment,
    ShortestLimit,
    Sort,
    SortById,
    SortByMean,
    SortByTime,
    Start,
    States,
    Steps,
    Summary,
    TimeUnit,
    Truncate,
    Units,
    Unweighted,
    Users,
    WcKeys,
    Weights,
    WholeJobs,
    /// It asks for what the command does anyway.
    Always,
}

use Key::*;

const QUEUE_AND_NODES: &[&str] = &["squeue", "sinfo"];
const WITH_PARTITIONS: &[&str] = &["squeue", "sinfo", "scontrol"];
const NO_FEDERATION: &str = "a cluster belongs to no federation";
const UNHIDE: &str = "include partitions that are hidden, or closed to your groups";

pub const FORCE: Opt<Key> =
    Opt::new("force", Force, "make the change even if it breaks promises (Duly's own option)")
        .own();

#[rustfmt::skip]
pub const SHARED: &[Opt<Key>] = &[
    Opt::new("clusters", Clusters, "this cluster's name, or all").short('M').value("LIST").aliases(&["cluster"]).variable("SLURM_CLUSTERS"),
    Opt::new("json", Json, "print JSON"),
    Opt::new("noheader", NoHeader, "print no header").short('h').only(QUEUE_AND_NODES),
    Opt::new("iterate", Iterate, "print it again every so often").short('i').value("SECONDS").only(QUEUE_AND_NODES),
    Opt::new("noconvert", NoConvert, "leave 2048M as it is, instead of 2G").only(&["squeue", "sinfo", "sacct"]),
    Opt::new("all", All, UNHIDE).short('a').variable("SQUEUE_ALL").only(&["squeue"]),
    Opt::new("all", All, UNHIDE).short('a').variable("SINFO_ALL").only(&["sinfo"]),
    Opt::new("all", All, UNHIDE).short('a').variable("SCONTROL_ALL").only(&["scontrol"]),
    Opt::new("hide", Hide, "leave those partitions out, as by default for all but root").only(WITH_PARTITIONS),
    Opt::new("local", Always, "this cluster only, as always"),
    Opt::ignored("federation", NO_FEDERATION),
    Opt::ignored("sibling", NO_FEDERATION).only(&["squeue", "scontrol"]),
    Opt::ignored("verbose", "there is nothing more to tell").short('v'),
    Opt::refused("yaml", "use --json, whose output is valid YAML too"),
    Opt::DIR,
    Opt::HELP.only(QUEUE_AND_NODES),
    Opt::HELP.short('h').only(&["sacct", "scontrol"]),
    Opt::USAGE,
    Opt::VERSION,
];

#[rustfmt::skip]
pub static SQUEUE: Table<Key> = Table::new("squeue", "", "Lists the jobs that wait and run.", &[&[
    Opt::new("jobs", Jobs, "only these jobs, arrays, tasks or components; the list may follow a blank").short('j').optional_value("LIST"),
    Opt::new("user", Users, "only these users' jobs").short('u').value("LIST").aliases(&["users"]).variable("SQUEUE_USERS"),
    Opt::new("me", Me, "only your own jobs"),
    Opt::new("notme", NotMe, "only other people's jobs"),
    Opt::new("name", Names, "only jobs of these names").short('n').value("LIST").variable("SQUEUE_NAMES"),
    Opt::new("partition", Partitions, "only jobs in these partitions").short('p').value("LIST").aliases(&["partitions"]).variable("SQUEUE_PARTITION"),
    Opt::new("account", Accounts, "only jobs of these accounts").short('A').value("LIST").aliases(&["accounts"]).variable("SQUEUE_ACCOUNT"),
    Opt::new("qos", Qos, "only jobs with one of these QOS").short('q').value("LIST").variable("SQUEUE_QOS"),
    Opt::new("states", States, "only jobs in these states, or all; finished jobs stay for 300 seconds").short('t').value("LIST").variable("SQUEUE_STATES"),
    Opt::new("nodelist", Nodes, "only jobs on these nodes").short('w').value("HOSTS").aliases(&["node", "nodes"]),
    Opt::new("reservation", Reservation, "only jobs in this reservation").short('R').value("NAME"),
    Opt::new("licenses", Licenses, "only jobs with one of these licences").short('L').value("LIST").variable("SQUEUE_LICENSES"),
    Opt::new("steps", Steps, "list the steps that run, or only these: 7.0, 7.batch").short('s').optional_value("LIST"),
    Opt::new("array", EachTask, "one row for each task of an array").short('r').variable("SQUEUE_ARRAY"),
    Opt::new("long", Long, "add the time limit, and spell out the state").short('l'),
    Opt::new("start", Start, "list waiting jobs by their likely start"),
    Opt::new("format", Format, "columns by letter, as in \"%.10i %j\"").short('o').value("FORMAT").variable("SQUEUE_FORMAT"),
    Opt::new("Format", LongFormat, "columns by name, as in JobID:10,Name").short('O').value("LIST").variable("SQUEUE_FORMAT2"),
    Opt::new("sort", Sort, "fields to sort by; a - reverses one (default: P,t,-p)").short('S').value("LIST").variable("SQUEUE_SORT"),
    Opt::new("priority", EachPartition, "one row for each partition that a job waits in").short('P').variable("SQUEUE_PRIORITY"),
    Opt::new("only-job-state", OnlyState, "by default, show only each job's id and state"),
    Opt::new("array-unique", Always, "changes nothing, since tasks share a row only if they are alike"),
    Opt::new("expand-patterns", Always, "changes nothing, since the names of files are always filled in"),
], SHARED]);

#[rustfmt::skip]
pub static SINFO: Table<Key> = Table::new("sinfo", "", "Lists partitions and nodes.", &[&[
    Opt::new("partition", Partitions, "only these partitions").short('p').value("LIST").variable("SINFO_PARTITION"),
    Opt::new("nodes", Nodes, "only these nodes").short('n').value("HOSTS"),
    Opt::new("states", States, "only nodes in one of these states, or in all of them if joined by &").short('t').value("LIST"),
    Opt::new("dead", Dead, "only nodes that do not respond").short('d'),
    Opt::new("responding", Responding, "only nodes that respond").short('r'),
    Opt::new("summarize", Summary, "one row for each partition").short('s').aliases(&["summary"]),
    Opt::new("Node", PerNode, "one row for each node in each partition").short('N'),
    Opt::new("long", Long, "more columns").short('l'),
    Opt::new("list-reasons", Reasons, "say why nodes are drained or down, since when, and by whom").short('R'),
    Opt::new("reservation", Reservation, "list reservations").short('T'),
    Opt::new("exact", Exact, "keep nodes apart whose CPUs or memory differ").short('e'),
    Opt::new("format", Format, "columns by letter, as in \"%P %.6D\"").short('o').value("FORMAT").variable("SINFO_FORMAT"),
    Opt::new("Format", LongFormat, "columns by name, as in NodeList:10,Gres").short('O').value("LIST"),
    Opt::new("sort", Sort, "fields to sort by; a - reverses one, and #P is the configured order (default: #P,-t)").short('S').value("LIST").variable("SINFO_SORT"),
], SHARED]);

#[rustfmt::skip]
pub static SCONTROL: Table<Key> = Table::new(
    "scontrol",
    "COMMAND",
    "Shows and changes jobs and the cluster. With no COMMAND, it reads them from standard input:\n  \
     show job [ID] | step [ID[.STEP]] | node [HOSTS] | partition [NAME] | config\n  \
     show reservation [NAME] | licenses [NAME] | topology [SWITCH | NODE] | data [NAME]\n  \
     show hostnames [HOSTS] | hostlist HOSTS | hostlistsorted HOSTS\n  \
     hold | uhold | release | suspend | resume | requeue | requeuehold  JOB... | name=NAME\n  \
     update JobId=IDS | JobName=NAME [UserId=USER]  KEY=VALUE...\n  \
     top IDS | wait_job ID | listpids [ID[.STEP] [NODE]] | completing\n  \
     pidinfo PID | notify ID MESSAGE...\n  \
     create reservation KEY=VALUE...\n  \
     update ReservationName=NAME KEY=VALUE...\n  \
     delete ReservationName=NAME\n  \
     update NodeName=HOSTS State=DRAIN|DOWN|RESUME|IDLE|UNDRAIN [Reason=TEXT]\n  \
     create | update PartitionName=NAME KEY=VALUE...\n  \
     delete PartitionName=NAME\n  \
     write batch_script ID [FILE | -]\n  \
     reconfigure | ping | version",
    &[&[
        Opt::new("oneliner", OneLine, "one line for each record").short('o'),
        Opt::new("details", Details, "add what a job holds on each node, and a node's GPUs in use").short('d'),
        Opt::new("quiet", Quiet, "say nothing when there is nothing to show").short('Q'),
        FORCE,
        Opt::new("future", Always, "changes nothing, since no node is in that state").short('F'),
        Opt::refused("uid", "a caller is always known by its own user id").short('u').value("USER"),
    ], SHARED],
);
