//! `duly top`, in a real terminal and without one.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

use rustix::process::{Pid, Signal};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};
use serde_json::Value;

use crate::harness::{ADA, BEN, Cluster, ONE_NODE, assert_has, process, until};
use crate::users::with_named_users;

const GIVEN_BACK: &str = "\x1b[?25h\x1b[?7h\x1b[?1049l";

struct Window {
    keys: File,
    terminal: OwnedFd,
    written: Arc<Mutex<Vec<u8>>>,
    top: Child,
}

impl Window {
    fn open(cluster: &Cluster, line: &str) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let keys = File::from(openpt(flags).unwrap());
        unlockpt(&keys).unwrap();
        let terminal = ioctl_tiocgptpeer(&keys, flags).unwrap();
        tcsetwinsize(&terminal, Winsize { ws_row: 24, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        let stream = || Stdio::from(terminal.try_clone().unwrap());
        let mut command = cluster.command(line);
        let top = command.stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap();
        let (written, mut screen) = (Arc::<Mutex<Vec<u8>>>::default(), keys.try_clone().unwrap());
        let (so_far, mut buffer) = (Arc::clone(&written), [0; 4096]);
        thread::spawn(move || {
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                so_far.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { keys, terminal, written, top }
    }

    fn written(&self) -> String {
        String::from_utf8_lossy(&self.written.lock().unwrap()).into_owned()
    }

    /// What a terminal would show. Each line is written whole, after a move to its start.
    fn lines(&self) -> Vec<String> {
        let (mut lines, mut row) = (vec![String::new(); 99], 0);
        for piece in self.written().split("\x1b[").skip(1) {
            let Some(end) = piece.find(|it: char| it.is_ascii_alphabetic()) else { break };
            match &piece[end..=end] {
                "H" => row = piece[..end].split(';').next().unwrap().parse::<usize>().unwrap() - 1,
                "K" => lines[row].clear(),
                code => assert!("mhl".contains(code), "{piece:?}"),
            }
            lines[row] += &piece[end + 1..];
        }
        lines
    }

    #[track_caller]
    fn await_text(&self, text: &str) {
        until(&format!("it shows {text:?}"), || self.lines().iter().any(|it| it.contains(text)));
    }

    fn press(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    fn signal(&self, signal: Signal) {
        process::signal(Pid::from_child(&self.top), signal);
    }

    fn resize(&self, ws_row: u16, ws_col: u16) {
        tcsetwinsize(&self.terminal, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        self.signal(Signal::WINCH);
    }

    #[track_caller]
    fn await_given_back(&self) {
        let modes = || tcgetattr(&self.terminal).unwrap().local_modes;
        until("the terminal is given back", || {
            modes().contains(LocalModes::ICANON | LocalModes::ECHO)
                && self.written().ends_with(GIVEN_BACK)
        });
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", self.lines().join("\n").trim_end());
            _ = self.top.kill();
        }
        assert!(self.top.wait().unwrap().success() || thread::panicking());
    }
}

#[test]
fn it_follows_the_queue_the_keys_and_the_window_and_always_gives_the_terminal_back() {
    let cluster = Cluster::up(ONE_NODE);
    let _gate = cluster.gate("gate");
    cluster.launch("-c4 -t30 -J first", "read _ < gate");
    let mut window = Window::open(&cluster, "duly top --interval 0.1");
    window.await_text("1 running, 0 waiting");
    assert!(!tcgetattr(&window.terminal).unwrap().local_modes.contains(LocalModes::ICANON));

    cluster.submit("-c4 -t10 -J '\u{1b}[2J\u{1b}]0;x\u{7}'", "true");
    window.await_text("?[2J?]0;x?");
    window.await_text("░ planned");
    for number in 1..=12 {
        cluster.submit(&format!("-H -J held{number}."), "true");
    }
    window.await_text("WAITING  1-8 of 13");
    window.press("\x1b[B");
    window.await_text("WAITING  2-9 of 13");
    window.press("G");
    window.await_text("held12.");
    window.press("-");
    window.await_text("|+1h30m");

    window.resize(40, 50);
    window.await_text("WAITING  13");
    until("it fits", || {
        let lines = window.lines();
        lines[39].starts_with("q quit") && lines.iter().all(|it| it.chars().count() <= 50)
    });
    window.resize(1, 1);
    until("it has one cell", || window.lines()[0] == "~");
    window.resize(40, 100);

    process::kill(cluster.controller());
    window.await_text("Not up to date");
    cluster.up_again();
    window.await_text("q quit");

    window.press("\x1a");
    window.await_given_back();
    until("it goes on", || {
        window.signal(Signal::CONT);
        !window.written().ends_with(GIVEN_BACK)
    });
    window.press("q");
    window.await_given_back();

    let endings: [fn(&mut Window); 3] =
        [|it| it.press("\x03"), |it| it.signal(Signal::TERM), |it| it.signal(Signal::HUP)];
    for end in endings {
        let mut window = Window::open(&cluster, "duly top");
        window.await_text("13 waiting (12 held)");
        end(&mut window);
        window.await_given_back();
    }
}

const DAY: &str = "\
08:00 scontrol create reservation Reservation=mend Start=11:00 Duration=1:00:00 Nodes=n3 Users=root
08:00 scontrol update nodename=n4 state=drain reason=fan
09:00 user=ann runs=1:00:00 sbatch -J wide --exclusive -w n[1-2] -t 2:00:00
09:00 user=ann runs=1:00:00 sbatch -J small -w n3 -t 1:00:00
09:01 user=bob runs=10:00 sbatch -J sure --exclusive -w n1 -t 1:00:00 --start-by 12:00
09:02 user=bob runs=10:00 sbatch -J next --exclusive -w n2 -t 1:00:00
09:03 user=bob runs=1:00 sbatch -J sweep -a 1-50 -d afterok:4 -t 5
";

#[test]
fn it_prints_one_frame_of_any_time_of_a_saved_run() {
    let cluster = Cluster::new();
    cluster.write(
        "site.toml",
        "policy = 'conservative'\n[[nodes]]\nnames = 'n[1-4]'\ncpus = 2\nmemory = '8G'\n",
    );
    cluster.write("day.scenario", DAY);
    cluster.ok("duly sim day.scenario --config site.toml --save run");
    assert_has(&cluster.ok("duly top --dir run"), &["0 running, 0 waiting", "WAITING  none"]);

    let frame = cluster.ok("duly top --dir run --at 09:30");
    let totals = "2 running, 52 waiting (50 otherwise kept back, 1 promised)";
    assert_has(&frame, &["(the past)", totals, "5_[1-50]", "Dependency", "n[1-2]", "5/8"]);
    let kinds = |node: &str| {
        let row = frame.lines().find_map(|line| line.strip_prefix(node)).unwrap();
        let mut marks: Vec<_> = row.trim().chars().collect();
        marks.dedup();
        String::from_iter(marks)
    };
    assert_eq!(
        ["n1 ", "n2 ", "n3 ", "n4 "].map(kinds),
        ["1█3▓·", "1█4░·", "2▄·/·", "x"],
        "{frame}"
    );
    assert!(!frame.contains('\x1b'));

    let top: Value =
        serde_json::from_str(&cluster.ok("duly top --dir run --at 09:30 --json")).unwrap();
    assert_eq!(top["waiting"]["rows"][0]["name"], "sure");
    cluster.run("duly top --dir run --at 1999-01-01").is_refusal(&["the record begins after"]);
    cluster.run("duly top --dir run --at soon").is_refusal(&["--at"]);
    cluster.run("duly top").is_refusal(&["duly up"]);
}

#[test]
fn private_jobs_are_counted_and_not_shown() {
    let Some(cluster) = with_named_users(&format!("private_data = ['jobs']\n{ONE_NODE}"), "")
    else {
        return;
    };
    cluster.ok_as(ADA, "sbatch -H -J hush --wrap true");
    cluster.ok_as(BEN, "sbatch -H -J own --wrap true");
    let frame = cluster.ok_as(BEN, "duly top");
    assert_has(&frame, &["2 waiting", "WAITING  1, your own"]);
    assert!(!frame.contains("hush") && !frame.contains("ada"), "{frame}");
    assert_has(&cluster.ok("duly top"), &["hush", "own"]);
}
