//! The file of readings, beside a store.

use std::fs;
use std::path::PathBuf;

use duly_core::telemetry::{Footprint, GpuLoad, Load, Probe, RankLoad, Reading};
use duly_core::{JobId, Span, Time};
use duly_store::{History, Kind, Measured, SqliteStore, StoreError, TelemetryWriter};
use tempfile::TempDir;

/// On the hour.
const START: Time = Time(1_800_000_000_000);
const MINUTE: Span = Span::minutes(1);

struct Rig {
    writer: TelemetryWriter,
    history: History,
    _store: SqliteStore,
    dir: TempDir,
}

impl Rig {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let store = SqliteStore::open(dir.path(), Kind::Live).unwrap();
        let history = History::open(dir.path()).unwrap();
        Self { writer: TelemetryWriter::new(dir.path(), JobId(1)), history, _store: store, dir }
    }

    fn file(&self) -> PathBuf {
        self.dir.path().join("telemetry.db")
    }

    fn add(&mut self, all: &[Measured]) -> Result<(), StoreError> {
        self.writer.add(all, all.last().unwrap().reading.at, 1)
    }

    fn series(&self, probe: &Probe) -> Vec<Reading> {
        self.history.telemetry().series(probe, Time::MIN, Time::MAX).unwrap()
    }

    fn footprint(&self, job: u64) -> Option<Footprint> {
        self.history.telemetry().footprint(JobId(job), 1).unwrap()
    }

    fn thin(&mut self, age: Span) {
        while self.writer.thin(START + age).unwrap() {}
    }
}

fn on(job: u64, node: &str) -> Probe {
    Probe::Job { job: JobId(job), attempt: 1, node: node.into() }
}

fn using(cpu_milli: u64) -> Load {
    Load { cpu_milli: Some(cpu_milli), peak_memory_kib: Some(cpu_milli * 2), ..Load::default() }
}

/// The minute of this number, less its last millisecond.
fn minute(probe: &Probe, number: i64, load: Load) -> Measured {
    let at = START + Span::minutes(number + 1) - Span(1);
    let reading = Reading { at, span: MINUTE, load, ..Reading::default() };
    Measured { probe: probe.clone(), reading, fresh_until: at + MINUTE, nodes: 1 }
}

#[test]
fn a_reading_comes_back_whole_and_is_the_latest_until_it_is_stale() {
    let (mut rig, probe) = (Rig::new(), Probe::Node("n1".into()));
    assert_eq!((rig.series(&probe), rig.file().exists()), (vec![], false));
    let mut all = [0, 1].map(|number| minute(&probe, number, using(0)));
    all[1].reading.gpus = vec![GpuLoad { number: 3, busy_permille: Some(0), memory_mib: None }];
    all[1].reading.ranks =
        vec![RankLoad { step: 1, rank: 2, cpu_milli: None, memory_kib: Some(9) }];
    rig.add(&all).unwrap();

    let ([first, last], telemetry) = (all.map(|it| it.reading), rig.history.telemetry());
    assert_eq!(rig.series(&probe), [first.clone(), last.clone()]);
    assert_eq!(telemetry.series(&probe, first.at, last.at), Ok(vec![last.clone()]));
    assert_eq!(telemetry.latest(&probe, last.at + MINUTE + Span(1)), Ok(None));
    assert_eq!(telemetry.latest(&probe, last.at + MINUTE), Ok(Some(last)));
}

#[test]
fn readings_are_blended_with_age_and_the_footprint_outlasts_them() {
    let (mut rig, probe) = (Rig::new(), on(1, "n1"));
    let load = |number: i64| Load {
        io_stall_permille: (number == 0).then_some(700),
        ..using(number as u64 * 100)
    };
    rig.add(&Vec::from_iter((0..10).map(|number| minute(&probe, number, load(number))))).unwrap();
    let footprint = rig.footprint(1).unwrap();
    let whole = Load { cpu_milli: Some(450), io_stall_permille: Some(700), ..using(900) };
    assert_eq!((footprint.load, footprint.peak_cpu_milli), (whole, Some(900)));

    let mut after = |age| {
        rig.thin(age);
        let summary = |it: &Reading| (it.span.0 / MINUTE.0, it.load.cpu_milli.unwrap());
        assert_eq!(rig.footprint(1), Some(footprint.clone()).filter(|_| age < Span::days(401)));
        Vec::from_iter(rig.series(&probe).iter().map(summary))
    };
    assert_eq!(after(Span::minutes(120)).len(), 10);
    assert_eq!(after(Span::minutes(127)), [(5, 200), (2, 550), (1, 700), (1, 800), (1, 900)]);
    assert_eq!(after(Span::days(1)), [(5, 200), (5, 700)]);
    assert_eq!(after(Span::days(3)), [(10, 450)]);
    assert_eq!(after(Span::days(31)), []);
    assert_eq!(after(Span::days(401)), []);
}

#[test]
fn a_footprint_needs_every_node_and_has_only_what_all_measured() {
    let mut rig = Rig::new();
    let part = |node, load, busy| {
        let mut part = Measured { nodes: 2, ..minute(&on(1, node), 0, load) };
        let gpu = GpuLoad { number: 0, busy_permille: Some(busy), memory_mib: Some(busy + 1) };
        part.reading.gpus.push(gpu);
        part
    };
    let stalled = |permille, load| Load { cpu_stall_permille: Some(permille), ..load };
    let first = Load { sent_bytes_per_s: Some(5), ..stalled(10, using(1000)) };
    rig.add(&[part("n1", first, 800)]).unwrap();
    assert_eq!(rig.footprint(1), None);
    rig.add(&[part("n2", stalled(30, using(500)), 0)]).unwrap();
    let expected = Footprint {
        measured: MINUTE,
        load: Load { cpu_milli: Some(1500), ..stalled(30, using(1000)) },
        peak_cpu_milli: Some(1500),
        gpu_busy_permille: Some(400),
        gpus_used: Some(1),
        peak_gpu_memory_mib: Some(801),
    };
    assert_eq!(rig.footprint(1), Some(expected));
}

#[test]
fn a_moment_at_the_end_adds_its_memory_and_no_peak_of_cpu() {
    let (mut rig, probe) = (Rig::new(), on(1, "n1"));
    let mut all = [(0, 1000), (1, 5000), (2, 9000)].map(|(at, cpu)| minute(&probe, at, using(cpu)));
    (all[1].reading.span, all[2].reading.span) = (Span(2), Span::ZERO);
    rig.add(&all).unwrap();
    let footprint = rig.footprint(1).unwrap();
    assert_eq!(
        (footprint.peak_cpu_milli, footprint.load.peak_memory_kib),
        (Some(1000), Some(18_000))
    );
    assert_eq!(rig.series(&probe).len(), 2);
}

#[test]
fn the_file_keeps_to_its_bound_by_giving_up_the_oldest() {
    let mut rig = Rig::new();
    let rank = |rank| RankLoad { step: 0, rank, cpu_milli: Some(1000), memory_kib: Some(1 << 30) };
    for number in 0..450 {
        let mut measured = minute(&on(1 + number as u64 / 3, "n1"), number, using(1));
        measured.reading.ranks = (0..600).map(rank).collect();
        rig.add(&[measured]).unwrap();
    }
    assert!(fs::metadata(rig.file()).unwrap().len() <= 1 << 20);
    assert_eq!([1, 150].map(|job| rig.series(&on(job, "n1")).len()), [0, 3]);
    assert_eq!(rig.footprint(1).unwrap().measured, Span::minutes(3));
}

#[test]
fn a_damaged_or_deleted_file_reads_as_missing_and_is_replaced() {
    let (mut rig, probe) = (Rig::new(), on(1, "n1"));
    fs::write(rig.file(), [0x55; 8192]).unwrap();
    assert_eq!((rig.series(&probe), rig.footprint(1)), (vec![], None));
    let all = [minute(&probe, 0, using(1))];
    assert!(matches!(rig.add(&all), Err(StoreError::Damaged { .. })));
    assert!(rig.dir.path().join("telemetry.db.damaged").exists());
    for _ in 0..2 {
        rig.add(&all).unwrap();
        assert_eq!(rig.footprint(1).unwrap().measured, MINUTE);
        fs::remove_file(rig.file()).unwrap();
        assert_eq!(rig.series(&probe), []);
    }
}

#[test]
fn a_file_shrinks_to_a_bound_that_was_lowered() {
    let mut rig = Rig::new();
    let of_minute = |number| (1..=10).map(move |job| minute(&on(job, "n1"), number, using(1)));
    rig.writer.add(&Vec::from_iter((0..1440).flat_map(of_minute)), START, 100).unwrap();
    let pages = |rig: &Rig| {
        let db = rusqlite::Connection::open(rig.file()).unwrap();
        db.pragma_query_value(None, "page_count", |row| row.get::<_, i64>(0)).unwrap()
    };
    assert!(pages(&rig) > 256);
    let last = minute(&on(1, "n1"), 1440, using(9));
    rig.add(std::slice::from_ref(&last)).unwrap();
    assert!(pages(&rig) <= 256);
    assert_eq!(rig.series(&last.probe).last(), Some(&last.reading));
}

#[test]
fn no_damaged_byte_beyond_the_header_stops_the_readings_for_good() {
    let mut rig = Rig::new();
    let of_minute = |number| [1, 2].map(|job| minute(&on(job, "n1"), number, using(1)));
    rig.add(&Vec::from_iter((0..60).flat_map(of_minute))).unwrap();
    let db = rusqlite::Connection::open(rig.file()).unwrap();
    db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    drop(db);
    let sound = fs::read(rig.file()).unwrap();
    for position in (100..sound.len()).step_by(211) {
        let (dir, mut bytes) = (TempDir::new().unwrap(), sound.clone());
        bytes[position] ^= 1 << (position % 8);
        fs::write(dir.path().join("telemetry.db"), bytes).unwrap();
        let mut writer = TelemetryWriter::new(dir.path(), JobId(3));
        let mut round = |number| {
            let now = START + Span::minutes(number);
            writer.add(&of_minute(number), now, 1)?;
            (0..3).try_fold(true, |_, _| writer.thin(now))
        };
        _ = round(300);
        assert_eq!(round(301), Ok(false), "with byte {position} damaged");
    }
}

#[test]
fn a_newer_file_is_left_alone() {
    let mut rig = Rig::new();
    let all = [minute(&on(1, "n1"), 0, using(1))];
    rig.add(&all).unwrap();
    rusqlite::Connection::open(rig.file()).unwrap().pragma_update(None, "user_version", 9).unwrap();
    rig.writer = TelemetryWriter::new(rig.dir.path(), JobId(2));
    assert!(matches!(rig.add(&all), Err(StoreError::Newer { format: 9, .. })));
    assert_eq!((rig.footprint(1), rig.file().exists()), (None, true));
}

#[test]
fn a_new_store_does_not_inherit_the_jobs_of_an_old_one() {
    let mut rig = Rig::new();
    rig.add(&[1, 2].map(|job| minute(&on(job, "n1"), 0, using(7)))).unwrap();
    rig.writer = TelemetryWriter::new(rig.dir.path(), JobId(2));
    rig.add(&[minute(&on(2, "n1"), 1, using(1))]).unwrap();
    assert_eq!([1, 2].map(|job| rig.footprint(job).unwrap().load), [using(7), using(1)]);
}
