//! A reservation as `sinfo` and `scontrol` describe it.

use std::collections::HashMap;
use std::io::{self, Write};

use duly_core::{ClusterView, Reservation, Span, Time};

use super::Context;
use super::engine::Line::{Pairs, Unset};
use super::engine::{Record, Value, clock, harmless};
use crate::syntax::fold_hosts;

pub const NONE: &str = "No reservations in the system";

/// The flags that make a reservation recur.
pub const PERIODS: [(&str, Span); 3] =
    [("HOURLY", Span::minutes(60)), ("DAILY", Span::days(1)), ("WEEKLY", Span::days(7))];

pub struct ReservationRow {
    pub reservation: Reservation,
    /// Of the occurrence that is on, or that comes next.
    pub start: Time,
    pub end: Time,
    pub is_active: bool,
    pub cpus: u64,
    pub cores: u64,
    has_every_node: bool,
}

pub fn is_active(reservation: &Reservation, now: Time) -> bool {
    reservation.occurrence_after(now).is_some_and(|(start, _)| start <= now)
}

/// Leaves out those that are over.
pub fn rows(view: &ClusterView, now: Time) -> Vec<ReservationRow> {
    let nodes: HashMap<_, _> = view.cluster.nodes.iter().map(|node| (&node.name, node)).collect();
    let row = |reservation: &Reservation| {
        let (start, end) = reservation.occurrence_after(now)?;
        let (mut cpus, mut cores) = (0, 0);
        for node in reservation.nodes.iter().filter_map(|name| nodes.get(name)) {
            cpus += u64::from(node.cpus);
            cores += u64::from(node.cpus / node.sockets.map_or(1, |it| it.threads_a_core.max(1)));
        }
        Some(ReservationRow {
            reservation: reservation.clone(),
            start,
            end,
            is_active: start <= now,
            cpus,
            cores,
            has_every_node: reservation.nodes.len() == nodes.len(),
        })
    };
    view.reservations.iter().filter_map(row).collect()
}

impl ReservationRow {
    pub fn state(&self) -> &'static str {
        if self.is_active { "ACTIVE" } else { "INACTIVE" }
    }

    pub fn nodes(&self) -> String {
        fold_hosts(&self.reservation.nodes)
    }

    pub fn flags(&self) -> Vec<&'static str> {
        let it = &self.reservation;
        let own = [
            ("MAINT", it.is_maintenance),
            ("OVERLAP", it.may_overlap),
            ("IGNORE_JOBS", it.ignores_jobs),
        ];
        let periods = PERIODS.map(|(flag, period)| (flag, it.repeat == Some(period)));
        let is_all = it.has_named_nodes && self.has_every_node;
        let of_nodes = [("SPEC_NODES", it.has_named_nodes), ("ALL_NODES", is_all)];
        let all = own.into_iter().chain(periods).chain(of_nodes);
        all.filter_map(|(flag, is_set)| is_set.then_some(flag)).collect()
    }
}

#[rustfmt::skip]
pub static RECORD: Record<ReservationRow> = Record {
    lines: &[
        Pairs(&[
            ("ReservationName", |row, _| Value::typed(Some(&row.reservation.name))),
            ("StartTime", |row, _| Value::Time(Some(row.start))),
            ("EndTime", |row, _| Value::Time(Some(row.end))),
            ("Duration", |row, _| row.reservation.duration.into()),
        ]),
        Pairs(&[
            ("Nodes", |row, _| Value::text_or_null(row.nodes())),
            ("NodeCnt", |row, _| Value::number(row.reservation.nodes.len() as u64)),
            ("CoreCnt", |row, _| Value::number(row.cores)),
            ("Features=(null) PartitionName", |row, _| Value::typed(row.reservation.partition.as_deref())),
            ("Flags", |row, _| row.flags().join(",").into()),
        ]),
        Pairs(&[("TRES", |row, _| format!("cpu={}", row.cpus).into())]),
        Pairs(&[
            ("Users", |row, _| Value::text_or_null(row.reservation.users.join(","))),
            ("Groups=(null) Accounts", |row, _| Value::text_or_null(row.reservation.accounts.join(","))),
            ("Licenses=(null) State", |row, _| row.state().into()),
            ("BurstBuffer=(null) Watts", |_, _| "n/a".into()),
        ]),
        Unset("MaxStartDelay=(null)"),
    ],
    endings: ("\n\n", "\n"),
};

/// The table of `sinfo -T`, which takes no format.
pub fn print_table(
    rows: &[ReservationRow],
    has_header: bool,
    context: &Context,
    out: &mut dyn Write,
) -> io::Result<()> {
    if rows.is_empty() {
        return writeln!(out, "{NONE}");
    }
    let header = ["RESV_NAME", "STATE", "START_TIME", "END_TIME", "DURATION", "NODELIST"];
    let widths = rows.iter().map(|row| row.reservation.name.chars().count());
    let width = widths.fold(header[0].len(), usize::max).min(u16::MAX.into());
    let mut line = |[name, state, start, end, length, nodes]: [&str; 6]| {
        writeln!(out, "{name:width$}  {state:>8}  {start:>19}  {end:>19}  {length:>11}  {nodes}")
    };
    if has_header {
        line(header)?;
    }
    rows.iter().try_for_each(|row| {
        let [start, end] = [row.start, row.end].map(|time| context.time_text(time));
        let (name, length) = (harmless(&row.reservation.name), clock(row.reservation.duration));
        line([&name, row.state(), &start, &end, &length, &row.nodes()])
    })
}
