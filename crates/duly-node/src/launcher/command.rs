//! The arguments and the environment that a script starts with.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{CString, NulError};
use std::os::unix::ffi::OsStrExt;

use duly_core::Program;
use duly_slurm::{is_stale_variable, job_variables};
use duly_wire::Launch;

use crate::DIR_VARIABLE;
use crate::process::SPOOL_VARIABLE;
use crate::spool::AttemptDir;

const DEFAULT_INTERPRETER: &[u8] = b"/bin/sh";

/// The interpreter and its arguments. Running that, and not the script, works on a `noexec` spool.
pub fn arguments(
    script: &[u8],
    program: &Program,
    dir: &AttemptDir,
) -> Result<(CString, Vec<CString>), NulError> {
    let (interpreter, option) = interpreter(script);
    let path = dir.script();
    let own = [interpreter].into_iter().chain(option).chain([path.as_os_str().as_bytes()]);
    let all = own.chain(program.arguments.iter().map(|argument| argument.as_bytes()));
    Ok((CString::new(interpreter)?, all.map(CString::new).collect::<Result<_, _>>()?))
}

/// As in the kernel, all that follows the interpreter on the `#!` line is one argument.
fn interpreter(script: &[u8]) -> (&[u8], Option<&[u8]>) {
    let script = script.strip_prefix("\u{feff}".as_bytes()).unwrap_or(script);
    let line = script.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let line = line.strip_prefix(b"#!").unwrap_or_default().trim_ascii();
    let mut parts = line.splitn(2, |byte| matches!(byte, b' ' | b'\t'));
    let program = parts.next().filter(|program| !program.is_empty());
    (program.unwrap_or(DEFAULT_INTERPRETER), parts.next().map(<[u8]>::trim_ascii))
}

/// The environment for the calling process, which is about to become the script.
pub fn environment(launch: &Launch, dir: &AttemptDir) -> Result<Vec<CString>, NulError> {
    let own = job_variables(&launch.job, &launch.cluster);
    let mut variables = BTreeMap::<&[u8], &[u8]>::from([(&b"TMPDIR"[..], &b"/tmp"[..])]);
    variables.extend(launch.environment.split(|&byte| byte == 0).filter_map(|entry| {
        let mut parts = entry.splitn(2, |&byte| byte == b'=');
        let name = parts.next().filter(|name| !name.is_empty() && !is_stale_variable(name));
        name.zip(parts.next())
    }));
    variables.extend(own.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes())));
    with_node_variables(variables, dir)
}

/// Adds what only the node knows, for a calling process that is about to become a script or a task.
pub fn with_node_variables(
    given: BTreeMap<&[u8], &[u8]>,
    dir: &AttemptDir,
) -> Result<Vec<CString>, NulError> {
    let pid = std::process::id().to_string();
    let (cluster_dir, stop_file) = (env::var_os(DIR_VARIABLE), dir.stop_file());
    let mut variables = given;
    variables.insert(b"SLURM_TASK_PID", pid.as_bytes());
    variables.insert(b"DULY_STOP_FILE", stop_file.as_os_str().as_bytes());
    variables.insert(SPOOL_VARIABLE.as_bytes(), dir.path().as_os_str().as_bytes());
    variables.extend(cluster_dir.iter().map(|dir| (DIR_VARIABLE.as_bytes(), dir.as_bytes())));
    variables.into_iter().map(|(name, value)| CString::new([name, b"=", value].concat())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_first_line_as_the_kernel_does() {
        for (script, program, option) in [
            ("#!/bin/bash\necho", "/bin/bash", None),
            ("#! /bin/bash -e -u \n", "/bin/bash", Some("-e -u")),
            ("#!/usr/bin/env\t python3", "/usr/bin/env", Some("python3")),
            ("\u{feff}#!/bin/bash -l\r\n", "/bin/bash", Some("-l")),
            ("#!\n", "/bin/sh", None),
            ("echo #!/bin/bash", "/bin/sh", None),
            ("", "/bin/sh", None),
        ] {
            let expected = (program.as_bytes(), option.map(str::as_bytes));
            assert_eq!(interpreter(script.as_bytes()), expected, "{script:?}");
        }
    }
}
