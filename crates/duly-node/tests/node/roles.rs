//! Lets this test binary stand in for `duly agent` and `duly supervise`.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::process::{self, ExitCode};

use duly_node::{AgentConfig, run_agent, supervise};
use duly_wire::Layout;

pub const NODE: &str = "n1";

// SAFETY: the section holds pointers to functions that the loader calls before `main`. That is
// before the test harness starts any thread, as a supervisor requires.
#[unsafe(link_section = ".init_array")]
#[used]
static PLAY_ROLE: extern "C" fn() = play_role;

extern "C" fn play_role() {
    let line = std::fs::read("/proc/self/cmdline").unwrap();
    let words = line.strip_suffix(&[0]).unwrap().split(|&byte| byte == 0);
    let words: Vec<_> = words.map(|word| OsString::from_vec(word.to_vec())).collect();
    match words.as_slice() {
        [_, role, dir] if role == "--supervise" => {
            process::exit((supervise(Path::new(dir)) != ExitCode::SUCCESS).into())
        }
        [_, role, dir, supervisor @ ..] if role == "--agent" => {
            let (layout, supervisor) = (Layout::new(dir), supervisor.to_vec());
            let outcome = run_agent(AgentConfig { layout, node: NODE.into(), supervisor });
            process::exit(outcome.inspect_err(|error| eprintln!("{error}")).is_err().into())
        }
        _ => {}
    }
}
