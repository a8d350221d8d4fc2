use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use duly_core::JobId;

use super::mock::{Call, Server, ask, expect_call, state_dir};
use crate::{Client, ClientError, Layout, SocketFile, listen, listen_instead};

fn check_serves(server: &Server, layout: &Layout) {
    let client = ask(layout, |client| client.script(JobId(1)));
    expect_call!(server, Call::Script(_, reply));
    reply.send(Ok(vec![1])).unwrap();
    assert_eq!(client.join().unwrap(), Ok(vec![1]));
}

#[test]
fn a_socket_may_have_a_path_of_any_length() {
    let (dir, _) = state_dir();
    for length in (1..=100).chain([250]) {
        let layout = Layout::new(dir.path().join("d".repeat(length)));
        fs::create_dir(layout.dir()).unwrap();
        check_serves(&Server::start(&layout), &layout);
    }
}

#[test]
fn no_socket_and_a_dead_socket_are_told_apart() {
    let (_dir, layout) = state_dir();
    let unreachable = |cause: &str| {
        Some(ClientError::Unreachable { socket: layout.socket(), cause: cause.into() })
    };
    assert_eq!(Client::connect(&layout).err(), unreachable("the cluster is not up"));
    drop(listen(&layout, 0o600).unwrap());
    assert_eq!(Client::connect(&layout).err(), unreachable("it is no longer running"));
}

#[test]
fn a_stale_socket_is_replaced_by_one_of_the_given_mode() {
    let (dir, layout) = state_dir();
    for mode in [0o666, 0o600] {
        let _listener = listen(&layout, mode).unwrap();
        assert_eq!(fs::metadata(layout.socket()).unwrap().permissions().mode() & 0o777, mode);
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    }
}

#[test]
fn a_live_socket_and_a_plain_file_are_left_alone() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    assert_eq!(listen(&layout, 0o600).unwrap_err().kind(), ErrorKind::AddrInUse);
    check_serves(&server, &layout);

    let (_dir, layout) = state_dir();
    fs::write(layout.socket(), "notes").unwrap();
    assert_eq!(listen(&layout, 0o600).unwrap_err().kind(), ErrorKind::AlreadyExists);
    assert_eq!(fs::read(layout.socket()).unwrap(), b"notes");
}

#[test]
fn a_caller_that_speaks_another_protocol_harms_nobody() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let _silent = UnixStream::connect(layout.socket()).unwrap();
    let mut stranger = UnixStream::connect(layout.socket()).unwrap();
    stranger.write_all(b"GET / HTTP/1.1\r\nHost: controller\r\n\r\n").unwrap();
    // Ends when the server hangs up, whether politely or not.
    let _ = stranger.read_to_end(&mut Vec::new());
    check_serves(&server, &layout);
}

#[test]
fn a_socket_is_replaced_only_once_another_is_in_its_place() {
    let (_dir, layout) = state_dir();
    let (absent, _first) = (SocketFile::at(&layout.socket()), listen(&layout, 0o600).unwrap());
    let file = SocketFile::at(&layout.socket());
    assert!(!absent.is_replaced() && !file.is_replaced());
    let _second = listen_instead(&layout, 0o600).unwrap();
    assert!(file.is_replaced());
    fs::remove_file(layout.socket()).unwrap();
    assert!(!file.is_replaced());
}

#[test]
fn a_request_that_never_arrives_whole_is_dropped() {
    let (_dir, layout) = state_dir();
    let server = Server::start_within(Duration::from_millis(100), &layout, || None);
    let mut caller = UnixStream::connect(layout.socket()).unwrap();
    caller.write_all(&[0, 0, 0, 9, 1]).unwrap();
    caller.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    assert_eq!(caller.read(&mut [0]).unwrap(), 0);
    assert!(server.was_not_called());
}
