//! The columns of an export, by any of their names and in any order.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Column {
    Job,
    RawJob,
    Name,
    User,
    Uid,
    Gid,
    Account,
    Qos,
    Partition,
    State,
    Exit,
    Submit,
    Eligible,
    Start,
    End,
    Elapsed,
    ElapsedRaw,
    Limit,
    LimitRaw,
    Cpus,
    AskedCpus,
    Nodes,
    AskedNodes,
    Tasks,
    AskedMemory,
    Tres,
    AskedTres,
    NodeList,
    Constraints,
    Priority,
    Cluster,
    Suspended,
    Reservation,
}

/// The first name of each is the one that messages use.
const NAMES: [(Column, &[&str]); 33] = [
    (Column::Job, &["JobID"]),
    (Column::RawJob, &["JobIDRaw"]),
    (Column::Name, &["JobName"]),
    (Column::User, &["User"]),
    (Column::Uid, &["UID"]),
    (Column::Gid, &["GID"]),
    (Column::Account, &["Account"]),
    (Column::Qos, &["QOS"]),
    (Column::Partition, &["Partition"]),
    (Column::State, &["State"]),
    (Column::Exit, &["ExitCode"]),
    (Column::Submit, &["Submit"]),
    (Column::Eligible, &["Eligible"]),
    (Column::Start, &["Start"]),
    (Column::End, &["End"]),
    (Column::Elapsed, &["Elapsed"]),
    (Column::ElapsedRaw, &["ElapsedRaw"]),
    (Column::Limit, &["Timelimit"]),
    (Column::LimitRaw, &["TimelimitRaw"]),
    (Column::Cpus, &["NCPUS", "AllocCPUS"]),
    (Column::AskedCpus, &["ReqCPUS"]),
    (Column::Nodes, &["NNodes", "AllocNodes"]),
    (Column::AskedNodes, &["ReqNodes"]),
    (Column::Tasks, &["NTasks"]),
    (Column::AskedMemory, &["ReqMem"]),
    (Column::Tres, &["AllocTRES"]),
    (Column::AskedTres, &["ReqTRES"]),
    (Column::NodeList, &["NodeList"]),
    (Column::Constraints, &["Constraints"]),
    (Column::Priority, &["Priority"]),
    (Column::Cluster, &["Cluster"]),
    (Column::Suspended, &["Suspended"]),
    (Column::Reservation, &["Reservation"]),
];

/// One of each list must be there.
const NEEDED: [&[Column]; 7] = [
    &[Column::Job, Column::RawJob],
    &[Column::Submit],
    &[Column::Start],
    &[Column::End, Column::Elapsed, Column::ElapsedRaw],
    &[Column::State],
    &[Column::Limit, Column::LimitRaw],
    &[Column::Cpus, Column::Tres, Column::AskedCpus, Column::AskedTres],
];

/// `sacct` does not quote, so these may hold the delimiter. The likeliest is first.
const FREE_TEXT: [&str; 9] = [
    "Constraints",
    "JobName",
    "SubmitLine",
    "Comment",
    "AdminComment",
    "SystemComment",
    "WorkDir",
    "Partition",
    "Flags",
];

impl Column {
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1[0]
    }
}

#[derive(Clone, Debug)]
pub(super) struct Columns {
    places: [Option<usize>; NAMES.len()],
    /// Without the empty one that `sacct -p` ends a line with.
    pub count: usize,
    pub ends_with_delimiter: bool,
    pub free_text: Vec<usize>,
}

impl Columns {
    /// `None` unless the cells are a header.
    pub fn of(cells: &[impl AsRef<str>]) -> Option<Self> {
        let bare = |cell: &str| cell.replace(|it: char| !it.is_ascii_alphanumeric(), "");
        let names: Vec<_> = cells.iter().map(|cell| bare(cell.as_ref())).collect();
        let find = |name: &&str| names.iter().position(|it| it.eq_ignore_ascii_case(name));
        let places = NAMES.map(|(_, known)| known.iter().find_map(find));
        let count = names.iter().rposition(|name| !name.is_empty())? + 1;
        (places.iter().flatten().count() >= 2).then(|| Self {
            places,
            count,
            ends_with_delimiter: count < names.len(),
            free_text: FREE_TEXT.iter().filter_map(find).collect(),
        })
    }

    pub fn place(&self, column: Column) -> Option<usize> {
        self.places[column as usize]
    }

    pub fn has(&self, column: Column) -> bool {
        self.place(column).is_some()
    }

    /// As in `End (or Elapsed or ElapsedRaw)`.
    pub fn missing(&self) -> Vec<String> {
        let lacking = NEEDED.iter().filter(|any| !any.iter().any(|it| self.has(*it)));
        let spell = |any: &&[Column]| {
            let others: Vec<_> = any[1..].iter().map(|it| it.name()).collect();
            match others.is_empty() {
                true => any[0].name().to_owned(),
                false => format!("{} (or {})", any[0].name(), others.join(" or ")),
            }
        };
        lacking.map(spell).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_column_is_at_its_own_place_among_the_names() {
        assert!(NAMES.iter().enumerate().all(|(place, (column, _))| *column as usize == place));
    }
}
