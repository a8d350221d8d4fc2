use std::io::Write;

use duly_core::Time;
use duly_lab::{Trace, TraceJob, read_swf};
use flate2::write::GzEncoder;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const CLEAN: &str = "\
; MaxProcs: 8
; UnixStartTime: 1000
7 20 0 500 2 1.5 -1 -1 100 -1 1 3 4 -1 -1 -1 -1 -1
5 10 0 30 1 -1 -1 4 60 -1 0 -1 -1 -1 -1 -1 -1 -1
";

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn expected() -> Trace {
    let jobs = vec![
        TraceJob { number: 5, submit_s: 10, run_s: 30, limit_s: 60, width: 4, user: 0, group: 0 },
        TraceJob { number: 7, submit_s: 20, run_s: 100, limit_s: 100, width: 2, user: 3, group: 4 },
    ];
    Trace { processors: Some(8), epoch: Time(1_000_000), jobs, dropped: 0 }
}

#[test]
fn a_trace_reads_the_same_however_it_was_saved() {
    let (header, records) = CLEAN.as_bytes().split_at(20);
    for bytes in [
        CLEAN.into(),
        gzip(CLEAN.as_bytes()),
        [gzip(header), gzip(records)].concat(),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace('\n', "  \n\n  ").into(),
        CLEAN.replace(' ', "\t").into(),
        CLEAN.replace("; MaxProcs: ", ";maxprocs:").into(),
        CLEAN.replace(" 30 ", " 30.00 ").into(),
        CLEAN.trim_end().into(),
        format!("\u{feff}{CLEAN}\x1a").into(),
        [b"; Caf\xe9\n", CLEAN.as_bytes()].concat(),
    ] {
        assert_eq!(read_swf(&bytes[..]), Ok(expected()), "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn records_that_cannot_be_played_are_counted() {
    let unusable = [
        "1 0 0 0 1 0 0 1 9",
        "1 0 0 9 1 0 0 1 -1",
        "1 -1 0 9 1 0 0 1 9",
        "1 0 0 9 0 0 0 -1 9",
        "1 0 0 9 9 0 0 1 9",
    ];
    let records = unusable.map(|record| format!("{record} 0 0 0 0 0 0 0 0 0\n")).concat();
    assert_eq!(read_swf((records + CLEAN).as_bytes()), Ok(Trace { dropped: 5, ..expected() }));
}

#[test]
fn a_broken_trace_names_its_line_and_cause() {
    let cut = gzip(CLEAN.as_bytes());
    for (bytes, line, cause) in [
        (CLEAN.replace(" 30 ", " 3o ").into_bytes(), 4, "field 4 (run time) is \"3o\""),
        (CLEAN.replace(" 30 ", " 30.5 ").into(), 4, "not a whole number"),
        (CLEAN.replace(" 60 ", " 99999999999 ").into(), 4, "field 9 (requested time)"),
        (CLEAN.replace(" 10 ", " 99999999999999999999 ").into(), 4, "field 2"),
        (CLEAN.replace(": 8", ": many").into(), 1, "MaxProcs is \"many\""),
        (CLEAN[..CLEAN.len() - 27].into(), 4, "this line has 9"),
        (
            CLEAN.replace('\n', "\r\n").replace("7 20", "job,submit\r\n7 20").into(),
            3,
            "this line has 1",
        ),
        (cut[..cut.len() - 4].into(), 5, "cannot read on"),
        (vec![b' '; 1 << 20], 1, "bytes long"),
        (b"\xff\xfe;\0".into(), 1, "UTF-16"),
    ] {
        let error = read_swf(&bytes[..]).unwrap_err();
        assert!(error.line == line && error.cause.contains(cause), "{error:?}, not {cause}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn damage_never_yields_a_job_that_cannot_be_played(edits in prop::collection::vec((0..CLEAN.len(), b' '..b';'), 1..6)) {
        let mut bytes = CLEAN.as_bytes().to_vec();
        edits.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        for job in read_swf(&bytes[..]).into_iter().flat_map(|trace| trace.jobs) {
            prop_assert!(job.width > 0 && job.submit_s >= 0 && (1..=job.limit_s).contains(&job.run_s));
        }
    }
}
