//! One line of an export.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Exit, JobId, MAX_AMOUNT, MAX_NODES, Name, Outcome, Part, Span, Time, Uid, User};
use duly_slurm::syntax::expand_hosts;

use super::Reading;
use crate::counted;
use crate::slurm::cells::{self, Flaw, Label, count, shown};
use crate::slurm::clock::Clock;
use crate::slurm::columns::{Column, Columns};
use crate::slurm::row::{CPUS, Fate, GPUS, MEMORY, Names, Paused, Row, StepRow, Tasks};

const SCRIPT_STEPS: [&str; 3] = ["batch", "extern", "interactive"];
const MAX_CPUS: u64 = 1 << 26;
const MAX_NAME_CHARS: usize = 256;
/// Where made-up user ids begin.
const SPARE_UIDS: u32 = 1 << 30;

pub(super) enum Parsed {
    Job(Box<Row>),
    /// With its job or task.
    Step((JobId, u32), StepRow),
    Script,
}

pub(super) struct Parser<'a> {
    pub columns: &'a Columns,
    pub clock: Clock,
    /// The last time at which anything is known to have happened.
    pub latest: Time,
    pub cluster: Option<String>,
    /// Rows of other clusters are left out, and are no error.
    has_chosen_cluster: bool,
    is_verbatim: bool,
    names: Names,
    uids: BTreeMap<Name, Uid>,
    taken_uids: BTreeSet<u32>,
    /// Cells that a spreadsheet has made numbers of, and that their rows can do without.
    lost_exits: u64,
    lost_priorities: u64,
    in_reservations: u64,
}

#[derive(Clone, Copy)]
struct Cells<'a>(&'a Columns, &'a [String]);

impl<'a> Cells<'a> {
    /// Empty if there is no such column.
    fn text(self, column: Column) -> &'a str {
        self.0.place(column).and_then(|place| self.1.get(place)).map_or("", |cell| cell.trim())
    }

    /// 0 if it is empty.
    fn count(self, column: Column) -> Result<u64, Flaw> {
        match self.text(column) {
            "" => Ok(0),
            cell => count(cell).ok_or_else(|| self.unread(column)),
        }
    }

    fn unread(self, column: Column) -> Flaw {
        Flaw::unread(column.name(), self.text(column))
    }

    /// The first of them that the export has.
    fn either(self, one: Column, other: Column) -> Column {
        if self.0.has(one) { one } else { other }
    }
}

impl<'a> Parser<'a> {
    pub fn new(columns: &'a Columns, reading: &Reading, is_verbatim: bool) -> Self {
        let Reading { zone, date_order: order, whole_minutes, cluster } = reading.clone();
        Self {
            columns,
            clock: Clock { zone, order, accepts_minutes: whole_minutes, repeated: 0, skipped: 0 },
            latest: Time::MIN,
            has_chosen_cluster: cluster.is_some(),
            cluster,
            is_verbatim,
            names: Names::default(),
            uids: BTreeMap::new(),
            taken_uids: BTreeSet::new(),
            lost_exits: 0,
            lost_priorities: 0,
            in_reservations: 0,
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let Clock { repeated, skipped, .. } = self.clock;
        let repeated = (repeated > 0).then(|| {
            format!(
                "{} fell in an hour that the clocks show twice, and may be an hour early; export \
                 with SLURM_TIME_FORMAT=%s",
                counted(repeated, "time")
            )
        });
        let skipped = (skipped > 0).then(|| {
            let times = counted(skipped, "time");
            format!("{times} fell in an hour that the clocks skip; is --timezone right?")
        });
        let counts = [
            (self.lost_exits, "an ExitCode that a spreadsheet has made a number of, taken as 0:0"),
            (self.lost_priorities, "a Priority that a spreadsheet has rounded, taken as unknown"),
            (self.in_reservations, "a reservation, whose nodes and times an export does not give"),
        ];
        let counts = counts.into_iter().filter(|(rows, _)| *rows > 0);
        let counts = counts.map(|(rows, what)| format!("{} with {what}", counted(rows, "row")));
        repeated.into_iter().chain(skipped).chain(counts).collect()
    }

    pub fn parse(&mut self, cells: &[String]) -> Result<Parsed, Flaw> {
        let cells = Cells(self.columns, cells);
        let job = cells.text(cells.either(Column::Job, Column::RawJob));
        let unread = || Flaw::unread("JobID", job);
        // A spreadsheet makes `7` of the step `7.0`, and may make `7.0` of the job `7`.
        let has_limit = !cells.text(cells.either(Column::LimitRaw, Column::Limit)).is_empty();
        let has_user = !cells.text(Column::User).is_empty();
        let is_surely_job = has_limit || has_user;
        let parted = job.rsplit_once(['.', ',']).filter(|_| !job.ends_with([']', '.']));
        let (job, step) = match parted {
            Some((_, step)) if SCRIPT_STEPS.iter().any(|it| it.eq_ignore_ascii_case(step)) => {
                return Ok(Parsed::Script);
            }
            _ if is_surely_job && count(job).is_some() && !self.is_verbatim => (job, None),
            Some((job, step)) if job.len() > 3 || step.len() != 3 || self.is_verbatim => {
                let number = step.split('+').next().and_then(|it| it.parse().ok());
                (job, Some(number.ok_or_else(unread)?))
            }
            _ if !is_surely_job && !self.is_verbatim => (job, Some(0)),
            _ => (job, None),
        };
        let label = cells::label(job).ok_or_else(unread)?;
        let parsed = match step {
            Some(number) => {
                Parsed::Step((label.origin, label.tasks.first()), self.step(cells, number)?)
            }
            None => Parsed::Job(Box::new(self.job(cells, label)?)),
        };
        self.check_cluster(cells.text(Column::Cluster))?;
        if let Parsed::Job(row) = &parsed {
            let seen = self.elapsed(cells).ok().flatten().filter(|_| row.end.is_none());
            let paused = self.suspended(cells);
            let seen = row.start.zip(seen).map(|(start, elapsed)| start + elapsed + paused);
            let times = [Some(row.submit), row.start, row.end, seen].into_iter().flatten();
            self.latest = times.fold(self.latest, Time::max);
        }
        Ok(parsed)
    }

    fn check_cluster(&mut self, name: &str) -> Result<(), Flaw> {
        match &self.cluster {
            _ if name.is_empty() => {}
            None => self.cluster = Some(name.to_owned()),
            Some(own) if own == name => {}
            Some(_) if self.has_chosen_cluster => {
                return Err(Flaw::row("it is of another cluster", shown(name)));
            }
            Some(own) => {
                let (own, name) = (shown(own), shown(name));
                let cause =
                    format!("it has the clusters {own} and {name}: choose one with --cluster");
                return Err(Flaw::File(cause));
            }
        }
        Ok(())
    }

    fn elapsed(&self, cells: Cells) -> Result<Option<Span>, Flaw> {
        match (cells.text(Column::ElapsedRaw), cells.text(Column::Elapsed)) {
            ("", "") => Ok(None),
            ("", cell) => cells::length("Elapsed", cell, self.is_verbatim).map(Some),
            _ => Ok(Some(Span::seconds(cells.count(Column::ElapsedRaw)?.min(1 << 32) as i64))),
        }
    }

    fn suspended(&self, cells: Cells) -> Span {
        match cells.text(Column::Suspended) {
            "" | "00:00:00" => Span::ZERO,
            cell => cells::length("Suspended", cell, self.is_verbatim).unwrap_or_default(),
        }
    }

    /// `Elapsed` leaves out the time that a job was suspended.
    fn paused(&self, cells: Cells, row: &Row) -> Option<Paused> {
        let (start, ran) = (row.start?, self.elapsed(cells).ok()??);
        let is_suspended = cells.text(Column::State).eq_ignore_ascii_case("SUSPENDED");
        let error = if self.clock.accepts_minutes { Span::minutes(1) } else { Span::ZERO };
        let was_suspended = match row.end {
            Some(end) => end - start > ran + error,
            None => is_suspended || self.suspended(cells) > Span::ZERO,
        };
        let (ran_s, is_running) =
            (ran.as_seconds().try_into().ok()?, row.end.is_none() && !is_suspended);
        was_suspended.then_some(Paused { ran_s, is_running })
    }

    fn exit(&mut self, cells: Cells) -> Result<Exit, Flaw> {
        match cells::exit(cells.text(Column::Exit)) {
            Some(exit) => Ok(exit),
            None if cells::is_number(cells.text(Column::Exit)) => {
                self.lost_exits += 1;
                Ok(Exit::default())
            }
            None => Err(cells.unread(Column::Exit)),
        }
    }

    /// Its start and its end.
    fn times(
        &mut self,
        cells: Cells,
        fate: Fate,
        after: Option<Time>,
    ) -> Result<(Option<Time>, Option<Time>), Flaw> {
        let start = self.clock.read(cells.text(Column::Start), after)?;
        let end = match self.columns.has(Column::End) {
            true => self.clock.read(cells.text(Column::End), start.or(after))?,
            false => self.elapsed(cells)?.zip(start.or(after)).map(|(ran, from)| from + ran),
        };
        Ok((start, end.filter(|_| fate != Fate::Unfinished)))
    }

    fn node_list(&mut self, cells: Cells) -> Result<(Option<Name>, u64), Flaw> {
        let Some(list) = self.names.if_any(cells.text(Column::NodeList)) else {
            return Ok((None, 0));
        };
        let hosts = expand_hosts(&list).map_err(|_| cells.unread(Column::NodeList))?;
        Ok(((!hosts.is_empty()).then_some(list), hosts.len() as u64))
    }

    fn name(&mut self, text: &str) -> Name {
        let end = text.char_indices().nth(MAX_NAME_CHARS).map_or(text.len(), |it| it.0);
        self.names.of(&text[..end])
    }

    fn step(&mut self, cells: Cells, number: u32) -> Result<StepRow, Flaw> {
        let fate = cells::fate(cells.text(Column::State), Uid(0), true)?;
        let (start, end) = self.times(cells, fate, None)?;
        let start = start.ok_or_else(|| Flaw::plain("it is a step with no start"))?;
        let outcome = if let Fate::Ended(outcome) = fate { outcome } else { Outcome::Failed };
        let cpus = cells.count(Column::Cpus)?.clamp(1, MAX_CPUS) as u32;
        Ok(StepRow {
            number,
            name: self.name(cells.text(Column::Name)),
            nodes: self.node_list(cells)?.0,
            tasks: cells.count(Column::Tasks)?.clamp(1, MAX_CPUS) as u32,
            cpus,
            start,
            end: end.map(|end| (end.max(start), outcome)),
            exit: self.exit(cells)?,
        })
    }

    fn owner(&mut self, cells: Cells) -> Result<User, Flaw> {
        let id = |column| u32::try_from(cells.count(column)?).map_err(|_| cells.unread(column));
        let name = match (cells.text(Column::User), cells.text(Column::Uid)) {
            ("", "") => self.names.of("unknown"),
            ("", _) => self.names.of(&format!("user{}", id(Column::Uid)?)),
            (name, _) => self.name(name),
        };
        let uid = match cells.text(Column::Uid) {
            "" if &*name == "root" => Uid(0),
            "" => *self.uids.entry(name.clone()).or_insert_with(|| {
                // From the name, so that the order of the rows does not matter.
                let hash = name
                    .bytes()
                    .fold(0_u32, |sum, it| sum.wrapping_mul(16_777_619) ^ u32::from(it));
                let mut spare = SPARE_UIDS + hash % SPARE_UIDS..u32::MAX;
                Uid(spare.find(|uid| self.taken_uids.insert(*uid)).unwrap_or(SPARE_UIDS))
            }),
            _ => Uid(id(Column::Uid)?),
        };
        Ok(User { uid, gid: id(Column::Gid)?, name })
    }

    fn job(&mut self, cells: Cells, label: Label) -> Result<Row, Flaw> {
        let owner = self.owner(cells)?;
        let state = cells.text(Column::State);
        let fate = cells::fate(state, owner.uid, self.columns.has(Column::Uid))?;
        let submit = self.clock.read(cells.text(Column::Submit), None)?;
        let submit = submit.ok_or_else(|| Flaw::plain("it has no Submit time"))?;
        let mut row = Row { fate, ..Row::new(label.origin, label.tasks, owner, submit) };
        (row.throttle, row.part) =
            (label.throttle, label.offset.map(|offset| Part { offset, count: 0 }));
        match cells.text(Column::RawJob) {
            "" => {}
            raw if row.tasks == Tasks::None => {
                row.origin = cells::job_id(raw).ok_or_else(|| cells.unread(Column::RawJob))?;
                row.id = row.origin;
            }
            raw => row.id = cells::job_id(raw).ok_or_else(|| cells.unread(Column::RawJob))?,
        }
        (row.start, row.end) = self.times(cells, fate, Some(submit))?;
        self.size(cells, &mut row)?;

        // Some releases give a job that was cancelled as it waited a start, which is its end.
        let has_no_nodes = match self.columns.has(Column::NodeList) {
            true => row.nodes.is_none(),
            false => matches!(fate, Fate::Ended(Outcome::Cancelled { .. } | Outcome::Deadline)),
        };
        let is_waiting =
            state.eq_ignore_ascii_case("PENDING") || matches!(row.tasks, Tasks::Many(_));
        row.start.take_if(|start| is_waiting || (has_no_nodes && Some(*start) == row.end));
        if row.start.is_some_and(|it| it < submit)
            || row.end.is_some_and(|it| it < row.start.unwrap_or(submit))
        {
            return Err(Flaw::plain("its Submit, Start and End are out of order"));
        }
        if fate != Fate::Unfinished && row.end.is_none() {
            return Err(Flaw::row("it has ended, and has no End time", shown(state)));
        }
        if row.start.is_none() && matches!(fate, Fate::Requeued | Fate::Resized) {
            (row.fate, row.end) = (Fate::Unfinished, None);
        }
        if self.columns.has(Column::Eligible) {
            let eligible = self.clock.read(cells.text(Column::Eligible), Some(submit))?;
            let eligible = eligible.or(row.start.map(|_| submit));
            row.eligible = eligible.map(|it| it.clamp(submit, row.start.unwrap_or(Time::MAX)));
        }

        row.limit = match cells.either(Column::LimitRaw, Column::Limit) {
            Column::LimitRaw => cells::limit(cells.text(Column::LimitRaw), |_| {
                Ok(Span::minutes(cells.count(Column::LimitRaw)?.min(1 << 40) as i64))
            })?,
            _ => cells::limit(cells.text(Column::Limit), |cell| match count(cell) {
                Some(minutes) => Ok(Span::minutes(minutes.min(1 << 40) as i64)),
                None => cells::length("Timelimit", cell, self.is_verbatim),
            })?,
        };
        (row.exit, row.paused) = (self.exit(cells)?, self.paused(cells, &row));
        match cells.count(Column::Priority) {
            Err(_) if cells::is_number(cells.text(Column::Priority)) => self.lost_priorities += 1,
            priority => row.priority = priority?.min(u32::MAX.into()) as u32,
        }
        self.in_reservations += u64::from(!cells.text(Column::Reservation).is_empty());
        row.name = self.name(cells.text(Column::Name));
        let mut named =
            |column| Some(cells.text(column)).filter(|it| !it.is_empty()).map(|it| self.name(it));
        (row.account, row.qos) = (named(Column::Account), named(Column::Qos));
        row.partitions = self.names.of(cells.text(Column::Partition));
        row.features = self.names.if_any(cells.text(Column::Constraints));
        Ok(row)
    }

    fn size(&mut self, cells: Cells, row: &mut Row) -> Result<(), Flaw> {
        let tres = |column| cells::tres(cells.text(column)).ok_or_else(|| cells.unread(column));
        let (held, asked) = (tres(Column::Tres)?, tres(Column::AskedTres)?);
        let first = |all: &[u64]| all.iter().copied().find(|it| *it > 0).unwrap_or(0);
        let listed;
        (row.nodes, listed) = self.node_list(cells)?;
        let asked_nodes = first(&[cells.count(Column::AskedNodes)?, asked.nodes]);
        let nodes = first(&[listed, held.nodes, cells.count(Column::Nodes)?, asked_nodes, 1]);
        let (own_cpus, asked_cpus) = (cells.count(Column::Cpus)?, cells.count(Column::AskedCpus)?);
        let cpus =
            first(&[held.amounts[CPUS], own_cpus, asked.amounts[CPUS], asked_cpus]).max(nodes);
        let memory = cells::memory(cells.text(Column::AskedMemory), cpus, nodes);
        let memory = memory.ok_or_else(|| cells.unread(Column::AskedMemory))?;
        let memory = first(&[held.amounts[MEMORY], asked.amounts[MEMORY], memory]);
        let gpus = first(&[held.amounts[GPUS], asked.amounts[GPUS]]);
        if nodes > MAX_NODES as u64 || cpus.max(gpus) > MAX_CPUS || memory > MAX_AMOUNT {
            return Err(Flaw::plain("it is larger than any cluster"));
        }
        row.amounts = [cpus, memory, gpus];
        row.asked_gpus = (asked.amounts[CPUS] > 0).then(|| asked.amounts[GPUS].min(gpus) as u32);
        row.node_count = nodes as u32;
        row.least_nodes = first(&[asked_nodes, nodes]).min(nodes) as u32;
        row.gpu_kind = asked.gpu_kind.map(|kind| self.names.of(kind));
        Ok(())
    }
}
