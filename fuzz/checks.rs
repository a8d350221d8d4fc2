//! What must hold for any input. The fuzz targets and a seeded test both run these.

use std::path::Path;

use duly_core::{JobId, Limit, Registry, Span, Time, Uid, User};
use duly_node::pmi::Server;
use duly_slurm::options::Stop;
use duly_slurm::report::{read_accounts, read_formats, write_accounts};
use duly_slurm::sbatch::{CommandLine, Surroundings};
use duly_slurm::syntax::{
    MAX_HOSTS, expand_hosts, flows_text, fold_hosts, format_tasks, parse_array, parse_constraint,
    parse_dependency, parse_flows, parse_gres, parse_host_file, parse_limit, parse_mib,
    parse_past_time, parse_span, parse_start_by, parse_tasks, parse_time, parse_wanted_gres,
};
use duly_wire::step::{Mpi, MpiKind, MpiNode};
use jiff::tz::TimeZone;

const NOW: Time = Time::from_seconds(1_907_748_000);

pub fn accounts(input: &[u8]) {
    let text = format!("Cluster - c\n{}", String::from_utf8_lossy(input));
    if let Ok(file) = read_accounts(&text, &Registry::default()) {
        write_accounts("c", &file.registry);
    }
}

pub fn directives(input: &[u8]) {
    let around = Surroundings {
        owner: User { uid: Uid(1000), gid: 100, name: "ada".into() },
        environment: &[],
        work_dir: Path::new("/home/ada"),
        host: "login",
        umask: 0o022,
        now: NOW,
        zone: || TimeZone::UTC,
    };
    let read = |script: &[u8]| {
        let line = CommandLine::parse(&[]).unwrap().with_files(|_| Ok(b"n[1-2]\nA=1".to_vec()));
        match line.prepare(Some(script), &around) {
            Ok(job) => Some((job.submission, job.environment)),
            Err(Stop::Fail(failure)) => {
                assert!(failure.status != 0 && !failure.lines.is_empty(), "{failure:?}");
                None
            }
            Err(Stop::Print(_)) => None,
        }
    };
    read(input);
    let lines: Vec<_> =
        [&b"#!/bin/sh"[..]].into_iter().chain(input.split(|it| *it == b'\n')).collect();
    let clean = read(&lines.join(&b"\n"[..]));
    if !input.contains(&b'\r') {
        assert_eq!(clean, read(&[b"\xEF\xBB\xBF", &lines.join(&b"\r\n"[..])[..]].concat()));
    }
}

pub fn formats(input: &[u8]) {
    read_formats(&String::from_utf8_lossy(input));
}

pub fn hosts(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    assert!(parse_host_file(&text).unwrap_or_default().len() <= MAX_HOSTS);
    if let Ok(hosts) = expand_hosts(&text) {
        assert!(hosts.len() <= MAX_HOSTS);
        assert_eq!(expand_hosts(&fold_hosts(&hosts)).as_ref(), Ok(&hosts));
    }
}

pub fn pmi(input: &[u8]) {
    let mpi = Mpi {
        kind: MpiKind::Pmi2,
        job: JobId(7),
        step: 0,
        node: 0,
        nodes: vec![MpiNode { name: "n1".into(), ranks: vec![0] }],
        applications: Vec::new(),
    };
    let greetings: [&[u8]; 3] = [
        b"",
        b"cmd=init pmi_version=1 pmi_subversion=1\n",
        b"cmd=init pmi_version=2 pmi_subversion=0\n",
    ];
    // PMI-2 puts a length in front of each message, which chance would seldom get right.
    let frame = |text: &[u8]| [format!("{:<6}", text.len()).as_bytes(), text].concat();
    let framed: Vec<_> = input.split(|byte| *byte == b'\n').flat_map(frame).collect();
    for (greeting, said) in
        greetings.map(|it| (it, input)).into_iter().chain([(greetings[2], &*framed)])
    {
        let hear = |size| {
            let (mut server, bytes) = (Server::new(&mpi), [greeting, said].concat());
            bytes.chunks(size).flat_map(|piece| server.hear_rank(0, piece)).collect::<Vec<_>>()
        };
        assert_eq!(hear(usize::MAX), hear(3));
    }
    Server::new(&mpi).hear_peer(0, input);
}

pub fn sizes(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(mib) = parse_mib(&text) {
        assert_eq!(parse_mib(&format!("{mib}M")), Ok(mib));
    }
    if let Ok(flows) = parse_flows(&text) {
        assert_eq!(parse_flows(&flows_text(flows.iter())), Ok(flows));
    }
    for pool in [parse_gres(&text), parse_wanted_gres(&text)].into_iter().flatten().flatten() {
        assert!(!pool.name.is_empty());
    }
    if let Ok(array) = parse_array(&text) {
        assert_eq!(parse_tasks(&format_tasks(&array.indexes)), Ok(array.indexes));
    }
    _ = (parse_constraint(&text), parse_dependency(&text));
}

pub fn times(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(Limit::Finite(limit)) = parse_limit(&text) {
        let span = parse_span(&text).unwrap();
        assert!(span <= limit && limit.0 - span.0 < Span::minutes(1).0);
    }
    let zone = TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap();
    _ = (parse_time(&text, NOW, &zone), parse_past_time(&text, NOW, &zone));
    _ = parse_start_by(&text, NOW, &zone, false);
}
