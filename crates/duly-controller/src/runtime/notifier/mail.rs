//! Runs the site's mail program as Slurm does: `PROGRAM -s SUBJECT ADDRESS`.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use duly_core::{Cluster, Job, JobId, JobSpec};
use duly_slurm::labels::MAIL_USER;
use duly_slurm::report::harmless;
use nix::sys::signal::{SIGKILL, killpg};
use nix::unistd::Pid;

use super::{Notice, TIME_LIMIT};

const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Of each text of a user's, so that the whole body fits a pipe.
const MOST_CHARS: usize = 256;
const MOST_CHARS_IN_SUBJECT: usize = 64;
const MOST_CHARS_IN_VARIABLE: usize = 4096;
const POLL: Duration = Duration::from_millis(10);

/// What the program is given, beside the address.
pub struct Letter {
    pub subject: String,
    pub variables: Vec<(&'static str, String)>,
    pub body: String,
}

/// Tells of a promise at risk.
pub fn send(program: &str, notice: &Notice) -> Result<(), String> {
    let Notice { cluster, job, .. } = notice;
    let subject = format!(
        "Duly Job_id={} Name={} At risk, Promised by {}",
        job.id,
        plain_name(&job.spec),
        notice.promised()
    );
    let letter = Letter { subject, variables: variables(notice), body: body(notice) };
    post(program, cluster, job.id, &job.spec, &letter)
}

/// Tells a job's owner what the policy did about a finding, if the site sends mail. It tries once.
pub fn mail_finding(cluster: &Cluster, job: &Job, what: &str, lines: &[String]) {
    let Some(program) = &cluster.settings.promises.mail_program else { return };
    let letter = Letter {
        subject: format!("Duly Job_id={} Name={} {what}", job.id, plain_name(&job.spec)),
        variables: Vec::new(),
        body: lines.iter().map(|it| format!("{}\n", harmless(it))).collect::<String>()
            + &format!("\n`duly findings {}` has the rest.\n", job.id),
    };
    if let Err(cause) = post(program, cluster, job.id, &job.spec, &letter) {
        tracing::warn!("the mail about job {} failed: {cause}", job.id);
    }
}

pub fn post(
    program: &str,
    cluster: &Cluster,
    job: JobId,
    spec: &JobSpec,
    letter: &Letter,
) -> Result<(), String> {
    let addresses = spec.labels.get(MAIL_USER).into_iter().chain([&*spec.owner.name]);
    let Some(address) = addresses.into_iter().find(|it| is_address(it)) else {
        tracing::warn!("job {job} has no address that mail can be sent to");
        return Ok(());
    };
    let mut command = Command::new(program);
    let complete = |address: &str| match &cluster.settings.mail_domain {
        Some(domain) if !address.contains('@') => format!("{address}@{domain}"),
        _ => address.to_owned(),
    };
    let address = address.split(',').map(complete).collect::<Vec<_>>().join(",");
    command.args(["-s", &letter.subject, &address]).env_clear();
    let variables = identity(cluster, job, spec);
    for (name, value) in variables.iter().chain(&letter.variables) {
        command.env(name, harmless(&start(value, MOST_CHARS_IN_VARIABLE)).as_ref());
    }
    command.current_dir("/").process_group(0).stdin(Stdio::piped()).stdout(Stdio::null());
    match run(&mut command, &letter.body, TIME_LIMIT) {
        Ok(Some(status)) if status.success() => Ok(()),
        Ok(Some(status)) => Err(format!("{program} ended with {status}")),
        Ok(None) => Err(format!("{program} ran over {} s", TIME_LIMIT.as_secs())),
        Err(error) => Err(format!("cannot run {program}: {error}")),
    }
}

/// There is no status if it was killed for taking too long.
fn run(command: &mut Command, input: &str, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let (mut child, deadline) = (command.spawn()?, Instant::now() + limit);
    // A program that wants only the subject may have exited already.
    _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
    while Instant::now() < deadline {
        match child.try_wait()? {
            None => thread::sleep(POLL),
            status => return Ok(status),
        }
    }
    kill(&mut child).map(|()| None)
}

/// It is an unreaped child, so the pid and the group are its own.
fn kill(child: &mut Child) -> io::Result<()> {
    _ = killpg(Pid::from_raw(child.id().cast_signed()), SIGKILL);
    child.kill().and_then(|()| child.wait()).map(drop)
}

/// Mail programs take other texts for options, files or commands.
fn is_address(list: &str) -> bool {
    list.split(',').all(|address| {
        address.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && address.chars().all(|c| c.is_ascii_alphanumeric() || "@._+-".contains(c))
    })
}

/// The job's name as a subject can hold it: sites' programs split subjects at spaces and commas.
pub fn plain_name(spec: &JobSpec) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || "._+-".contains(c) { c } else { '_' };
    spec.name.chars().take(MOST_CHARS_IN_SUBJECT).map(plain).collect()
}

/// No user's text begins a line, where `~` or `.` would be a command.
fn body(notice: &Notice) -> String {
    let Notice { job, promise, .. } = notice;
    let contract = promise.contract.as_ref().map(|it| format!("Contract: {}\n", one_line(it)));
    format!(
        "{}\n\nName: {}\nUser: {}\nPromise: {}\n{}\nThe plan has no slot for it in time. \
         `duly card {id}` shows when it is expected, and `duly why {id}` what it waits for.\n",
        notice.summary(),
        one_line(&job.spec.name),
        one_line(&job.spec.owner.name),
        notice.kind(),
        contract.unwrap_or_default(),
        id = job.id,
    )
}

/// The variables of every mail.
fn identity(cluster: &Cluster, job: JobId, spec: &JobSpec) -> Vec<(&'static str, String)> {
    let mut variables = vec![
        ("PATH", PATH.to_owned()),
        ("SLURM_CLUSTER_NAME", cluster.name.to_string()),
        ("SLURM_JOB_ID", job.to_string()),
        ("SLURM_JOBID", job.to_string()),
        ("SLURM_JOB_NAME", spec.name.to_string()),
        ("SLURM_JOB_USER", spec.owner.name.to_string()),
        ("SLURM_JOB_UID", spec.owner.uid.0.to_string()),
        ("SLURM_JOB_GID", spec.owner.gid.to_string()),
    ];
    variables.extend(spec.account.as_ref().map(|it| ("SLURM_JOB_ACCOUNT", it.to_string())));
    variables.extend(spec.qos.as_ref().map(|it| ("SLURM_JOB_QOS", it.to_string())));
    variables
}

fn variables(notice: &Notice) -> Vec<(&'static str, String)> {
    let Notice { job, promise, .. } = notice;
    let mut variables = vec![
        ("SLURM_JOB_PARTITION", job.request.partitions.join(",")),
        ("SLURM_JOB_STATE", "PENDING".to_owned()),
        ("SLURM_JOB_MAIL_TYPE", "At risk".to_owned()),
        ("DULY_PROMISED", promise.by.to_string()),
    ];
    variables.extend(job.tasks.as_ref().map(|it| ("SLURM_ARRAY_JOB_ID", it.array.to_string())));
    variables.extend(promise.contract.as_ref().map(|it| ("DULY_CONTRACT", it.to_string())));
    variables
}

pub fn one_line(text: &str) -> String {
    harmless(&start(text, MOST_CHARS)).into_owned()
}

fn start(text: &str, chars: usize) -> String {
    text.chars().take(chars).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_addresses_are_passed_on() {
        for good in ["ada", "_svc", "ada.l+hpc@example.org", "a@b.org,c-d@e.org"] {
            assert!(is_address(good), "{good}");
        }
        for bad in ["", "-f", "a,-f", "a,", "|tee", "/tmp/x", "./x", "+box", "a b", "a\nBcc: b"] {
            assert!(!is_address(bad), "{bad:?}");
        }
    }

    #[test]
    fn a_program_that_hangs_is_killed() {
        let mut command = Command::new("sleep");
        command.arg("600").process_group(0);
        assert_eq!(run(&mut command, "", POLL).unwrap(), None);
    }
}
