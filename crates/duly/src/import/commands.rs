//! Running Slurm's own commands, with no shell.

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use duly_lab::slurm::Slurm;

const PATIENCE: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: u64 = 1 << 30;
const MAX_ERROR_BYTES: u64 = 64 << 10;
/// Variables that would filter or reshape the answers.
const PREFIXES: [&str; 3] = ["SQUEUE_", "SACCT_", "SCONTROL_"];

/// Those on `PATH`.
pub struct Commands;

/// A thread reads, so that a command that hangs can be given up.
fn read_aside(stream: Option<impl Read + Send + 'static>, most: u64) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::sync_channel(1);
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        _ = stream.map(|stream| stream.take(most + 1).read_to_end(&mut bytes));
        _ = sender.send(bytes);
    });
    receiver
}

impl Slurm for Commands {
    fn ask(&mut self, program: &str, arguments: &[&str]) -> Result<String, String> {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            if PREFIXES.iter().any(|it| name.as_encoded_bytes().starts_with(it.as_bytes())) {
                command.env_remove(name);
            }
        }
        command.args(arguments).env("SLURM_TIME_FORMAT", "%s").env("SLURM_BITSTR_LEN", "0");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child =
            command.spawn().map_err(|cause| format!("cannot run {program}: {cause}"))?;
        let out = read_aside(child.stdout.take(), MAX_OUTPUT_BYTES);
        let err = read_aside(child.stderr.take(), MAX_ERROR_BYTES);
        let out = match out.recv_timeout(PATIENCE) {
            Ok(out) if out.len() as u64 <= MAX_OUTPUT_BYTES => Ok(out),
            Ok(_) => Err(format!("{program} printed over {} MiB", MAX_OUTPUT_BYTES >> 20)),
            Err(_) => Err(format!("{program} did not answer in {} s", PATIENCE.as_secs())),
        };
        if out.is_err() {
            _ = child.kill();
        }
        let status = child.wait().map_err(|cause| format!("cannot wait for {program}: {cause}"))?;
        let out = String::from_utf8_lossy(&out?).into_owned();
        if status.success() {
            return Ok(out);
        }
        let err = err.recv_timeout(Duration::from_secs(1)).unwrap_or_default();
        let err = String::from_utf8_lossy(&err);
        let said = err.lines().rfind(|it| !it.trim().is_empty()).or(out.lines().next());
        Err(format!("{program} failed: {}", said.map_or_else(|| status.to_string(), String::from)))
    }
}
