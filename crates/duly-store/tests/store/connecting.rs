//! URLs, passwords and TLS.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::thread;

use duly_store::{Database, History, Kind, Location, SqliteStore, StoreError};
use tempfile::TempDir;

use crate::fixture::*;
use crate::postgres::{PASSWORD, Postgres};

fn connect(url: &str) -> Result<(), String> {
    let database = Database::parse(url).map_err(|error| error.to_string())?;
    database.members().map(drop).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_fails(result: Result<(), String>, expected: &str) {
    let message = result.unwrap_err();
    assert!(message.contains(expected) && !message.contains("sesame"), "{message}");
}

fn write(path: &Path, content: impl AsRef<[u8]>, mode: u32) {
    fs::write(path, content).unwrap();
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_url_is_shown_without_its_password() {
    for (url, shown) in [
        ("postgres://ann:sesame@db/duly", "postgres://ann@db:5432/duly"),
        ("postgresql://a:1,[::1]:2/duly?password=sesame", "postgres://a:1,[::1]:2/duly"),
        ("postgres:///duly?host=/run/pg&sslmode=require", "postgres://%2Frun%2Fpg:5432/duly"),
        ("postgres://db/duly?sslmode=disable", "postgres://db:5432/duly"),
    ] {
        let database = Database::parse(url).unwrap();
        assert_eq!([database.to_string(), format!("{database:?}")], [shown; 2]);
    }
}

#[test]
fn a_wrong_or_unsafe_url_is_refused_with_the_cause() {
    for (url, expected) in [
        ("mysql://ann:sesame@db/duly", "must begin with postgres://"),
        ("postgres://ann:a@sesame@db/duly", "write @ as %40"),
        ("postgres://ann:a/sesame@db/duly", "/ as %2F"),
        ("postgres://ann:a sesame@db/duly", "%20"),
        ("postgres://db:port/duly", "`port`"),
        ("postgres://db/duly?colour=red", "`colour`"),
        ("postgres://db/duly?sslmode", "no value"),
        ("postgres://db/duly?sslmode=best", "unknown sslmode"),
        ("postgres://db/duly?sslmode=prefer", "does not verify"),
        ("postgres://db/duly?sslmode=require", "does not verify"),
        ("postgres://localhost,db/duly?sslmode=allow", "does not verify"),
        ("postgres://localhost/duly?hostaddr=192.0.2.1&sslmode=require", "does not verify"),
        ("postgres://db/duly?sslmode=verify-ca", "needs sslrootcert"),
        ("postgres://db/duly?sslmode=verify-ca&sslrootcert=system", "needs sslmode=verify-full"),
        ("postgres://db/duly?sslrootcert=root.crt", "absolute path"),
        ("postgres://db/duly?sslcert=/me.crt", "together"),
    ] {
        assert_fails(Database::parse(url).map(drop).map_err(|it| it.to_string()), expected);
    }
}

#[test]
fn the_server_is_verified_as_the_url_asks() {
    let server = Postgres::shared();
    let url = server.new_database();
    let by_address = url.split('?').next().unwrap();
    // The certificate has only the address.
    let by_name = &by_address.replace("127.0.0.1", "localhost");
    let roots = |name| format!("sslrootcert={}", server.file(name).display());
    let [authority, stranger, own, absent] =
        ["authority.crt", "stranger.crt", "server.crt", "absent"].map(roots);
    for (base, parameters, failure) in [
        (by_address, String::new(), None),
        (by_address, "sslmode=require".into(), None),
        (by_address, authority.clone(), None),
        (by_address, own, None),
        (by_name, format!("sslmode=verify-ca&{authority}"), None),
        (by_name, authority, Some("not valid for name")),
        (by_address, format!("sslmode=require&{stranger}"), Some("UnknownIssuer")),
        (by_address, stranger, Some("UnknownIssuer")),
        (by_address, "sslmode=verify-full".into(), Some("UnknownIssuer")),
        (by_address, absent, Some("cannot read")),
        (by_address, "sslmode=disable".into(), Some("no encryption")),
    ] {
        let result = connect(&format!("{base}?hostaddr=127.0.0.1&{parameters}"));
        match failure {
            None => assert_eq!(result, Ok(()), "{parameters}"),
            Some(expected) => assert_fails(result, expected),
        }
    }
}

#[test]
fn a_server_without_tls_or_without_an_answer_is_given_up() {
    for (answer, expected) in [("N", "does not support TLS"), ("", "gave no answer in 1 s")] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let server = thread::spawn(move || {
            let (mut socket, mut heard) = (listener.accept().unwrap().0, Vec::new());
            socket.write_all(answer.as_bytes()).unwrap();
            socket.read_to_end(&mut heard).unwrap()
        });
        let url = format!("postgres://ann:sesame@{address}/duly?sslmode=require&connect_timeout=1");
        assert_fails(connect(&url), expected);
        assert_eq!(server.join().unwrap(), 8, "more than the request for TLS was sent");
    }
}

#[test]
fn a_role_is_proved_by_a_private_password_file_or_key() {
    let (server, dir) = (Postgres::shared(), TempDir::new().unwrap());
    let url = server.new_database();
    connect(&url).unwrap();
    assert_fails(connect(&url.replace(PASSWORD, "sesame")), "password authentication failed");
    let as_role = |role| url.replace(&format!("duly:{PASSWORD}"), role);
    let secret = dir.path().join("secret");
    let certificate = server.file("certified.crt");
    let with_file = format!("{}&channel_binding=require&passfile=", as_role("scram"));
    let with_key = format!("{}&sslcert={}&sslkey=", as_role("certified"), certificate.display());
    for (url, content) in [
        (with_file, format!("*:*:*:duly:wrong\n{}:*:scram:{PASSWORD}\n", server.address())),
        (with_key, fs::read_to_string(server.file("certified.key")).unwrap()),
    ] {
        let url = format!("{url}{}", secret.display());
        write(&secret, &content, 0o644);
        assert_fails(connect(&url), "is open to other users");
        write(&secret, &content, 0o600);
        assert_eq!(connect(&url), Ok(()));
    }
}

#[test]
fn a_directory_remembers_its_database_in_private() {
    let (top, database) = (TempDir::new().unwrap(), new_database(Postgres::shared()));
    let dir = top.path().join("store");
    assert_eq!(Location::of(&dir), Ok(Location::Dir(dir.clone())));
    Location::record(&dir, &database).unwrap();
    let location = Location::of(&dir).unwrap();
    assert_eq!(location, Location::Postgres(database.clone()));
    assert_eq!(fs::metadata(dir.join("location")).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(matches!(History::at(&location), Err(StoreError::Absent { .. })));
    assert!(matches!(SqliteStore::open(&dir, Kind::Live), Err(StoreError::Unusable(_))));

    let error = Location::record(Site::new(Kind::Live).dir.path(), &database).unwrap_err();
    assert!(error.to_string().contains("duly store migrate"), "{error}");
}
