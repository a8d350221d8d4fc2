//! Running an image with Podman.
//!
//! Images are kept in the owner's usual store. All other state is this one program's, so that no
//! job shares Podman's helper process, and with it a cgroup or a namespace, with another.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use duly_core::{Exit, Launchers, User};
use rustix::process::WaitOptions;

use super::oci::Runtime;
use super::view::{Bind, View};
use super::{attend, find_program, read_pid};
use crate::launcher::minder::{Program, reap_until, text};
use crate::launcher::{Failure, SYSTEM_PATH, cannot};
use crate::process::{Process, sys};

/// With these it would hand the work to a service outside the job.
const SERVICES: [&str; 4] =
    ["CONTAINER_HOST", "CONTAINER_CONNECTION", "DBUS_SESSION_BUS_ADDRESS", "NOTIFY_SOCKET"];
const OPTIONS: &str = "run --interactive --pull=never --entrypoint= --user=0:0 --cap-drop=all \
    --security-opt=no-new-privileges --security-opt=label=disable --cgroups=no-conmon \
    --cgroupns=host --network=host --pid=host --uts=host --ulimit=host --sig-proxy=false \
    --log-driver=none --sdnotify=ignore --systemd=false --http-proxy=false --no-healthcheck \
    --image-volume=ignore --detach-keys=";

pub fn find(rules: &Launchers, runtime: &Runtime, owner: &User) -> Result<PathBuf, Failure> {
    let path =
        rules.image_runtime.as_deref().map(Path::to_owned).or_else(|| find_program("podman"));
    let path = path.ok_or("this node has no podman, so it runs no images")?;
    if !path.file_name().is_some_and(|name| name.to_string_lossy().contains("podman")) {
        Err(format!("the image runtime {path:?} is not Podman"))
    } else if owner.uid.0 == 0 && !runtime.is_crun {
        Err("root's own jobs need crun for an image, as runc would leave the job's cgroup".into())
    } else {
        Ok(path)
    }
}

struct Podman<'a> {
    path: &'a Path,
    runtime: &'a Runtime,
    state: &'a Path,
    variables: BTreeMap<String, String>,
    store_options: Vec<String>,
}

pub fn run(
    path: &Path,
    runtime: &Runtime,
    image: &str,
    view: &View,
    program: &Program,
) -> Result<Exit, Failure> {
    let private = fs::Permissions::from_mode(0o700);
    // Podman takes no path of over 50 bytes for its state.
    let state =
        tempfile::Builder::new().prefix("duly-podman-").permissions(private).tempdir_in("/tmp");
    let state = state.map_err(cannot("make a directory for Podman in /tmp"))?;
    let mut podman = Podman::new(path, runtime, state.path(), program)?;
    let exit = podman.fetch(image, program).and_then(|(id, own)| {
        podman.use_own_store()?;
        let exit = podman.run(&id, &own, view, program);
        // With `--rm`, the runtime's warnings would land in the job's standard error.
        let _ = podman.ask(&["rm", "--all", "--force", "--time=0"]);
        exit
    });
    podman.dismiss_helper();
    exit.map_err(|cause| format!("cannot run the image {image}: {cause}"))
}

impl<'a> Podman<'a> {
    fn new(
        path: &'a Path,
        runtime: &'a Runtime,
        state: &'a Path,
        program: &Program,
    ) -> Result<Self, Failure> {
        let dir = text(state)?;
        let settings = format!(
            "[containers]\npids_limit = 0\ndefault_sysctls = []\n[engine]\nstatic_dir = '{dir}/db'\n\
             tmp_dir = '{dir}/tmp'\nlock_type = 'file'\nevents_logger = 'none'\ncgroup_manager = 'cgroupfs'\n"
        );
        fs::write(state.join("containers.conf"), settings).map_err(cannot("configure Podman"))?;
        let own = [
            ("PATH", SYSTEM_PATH.to_owned()),
            ("XDG_RUNTIME_DIR", dir.to_owned()),
            ("CONTAINERS_CONF", format!("{dir}/containers.conf")),
        ];
        let kept = program.text_variables().filter(|(name, _)| !SERVICES.contains(name));
        let all = kept.map(|(name, value)| (name, value.to_owned())).chain(own);
        let variables = all.map(|(name, value)| (name.to_owned(), value)).collect();
        Ok(Self { path, runtime, state, variables, store_options: Vec::new() })
    }

    /// From now on the owner's store only lends its images. A container there would have its
    /// clean-up write this program's paths into the owner's own database.
    fn use_own_store(&mut self) -> Result<(), Failure> {
        let answer =
            self.ask(&["info", "--format={{.Store.GraphDriverName}} {{.Store.GraphRoot}}"])?;
        let unread = || format!("Podman describes its store as {answer:?}");
        let ((driver, images), dir) =
            (answer.split_once(' ').ok_or_else(unread)?, text(self.state)?);
        self.store_options = vec![
            format!("--root={dir}/store"),
            format!("--runroot={dir}/run"),
            format!("--storage-driver={driver}"),
            format!("--storage-opt={driver}.imagestore={images}"),
        ];
        Ok(())
    }

    fn command(&self) -> Command {
        let mut command = Command::new(self.path);
        command.env_clear().envs(&self.variables).arg("--log-level=fatal");
        command.args(&self.store_options).arg("--runtime").arg(&self.runtime.path);
        command.arg(format!("--runtime-flag={}", self.runtime.cgroup_option()));
        command
    }

    /// Its output, or its last words.
    fn ask(&self, arguments: &[&str]) -> Result<String, Failure> {
        let output = self.command().args(arguments).stdin(Stdio::null()).output();
        let output = output.map_err(cannot(format_args!("run {:?}", self.path)))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
        }
        let words = String::from_utf8_lossy(&output.stderr);
        let last = words.trim().lines().last().unwrap_or("Podman failed without a word");
        Err(last.trim_start_matches("Error: ").to_owned())
    }

    /// The image's id and its variables. One that is not in the store is pulled.
    fn fetch(&self, image: &str, program: &Program) -> Result<(String, Vec<String>), Failure> {
        let format = "--format={{.Digest}},{{.Id}} {{json .Config.Env}}";
        let inspect = |name: &str| self.ask(&["image", "inspect", format, "--", name]);
        let answer = inspect(image).or_else(|_| {
            let id = self.ask(&["pull", "--quiet", "--", image])?;
            inspect(id.lines().last().unwrap_or_default())
        })?;
        let unread = || format!("Podman describes it as {answer:?}");
        let (digest, rest) = answer.split_once(',').ok_or_else(unread)?;
        let (id, variables) = rest.split_once(' ').ok_or_else(unread)?;
        program.note_digest(digest);
        let variables: Option<_> = serde_json::from_str(variables).map_err(|_| unread())?;
        Ok((id.to_owned(), variables.unwrap_or_default()))
    }

    fn run(
        &self,
        id: &str,
        own: &[String],
        view: &View,
        program: &Program,
    ) -> Result<Exit, Failure> {
        let (mut command, pid_file) = (self.command(), self.state.join("pid"));
        command.args(OPTIONS.split(' ')).arg("--pidfile").arg(&pid_file);
        command.arg(format!("--umask={:04o}", program.umask)).arg("--workdir").arg(&view.work_dir);
        command.arg(format!("--preserve-fds={}", program.files.len()));
        command.args(program.has_terminal.then_some("--tty"));
        command.args(self.runtime.is_crun.then_some("--group-add=keep-groups"));
        command.args(Path::new("/dev/mqueue").exists().then_some("--ipc=host"));
        for bind in &view.binds {
            command.arg("--mount").arg(mount(bind)?);
        }
        for (name, value) in view.variables(own) {
            // A command line is public, and the job's own values may be secret.
            match self.variables.get(&name) == Some(&value) {
                true => command.arg(format!("--env={name}")),
                false => command.arg(format!("--env={name}={value}")),
            };
        }
        command.arg(id).args(program.text_words()?);
        let ended = sys::bequeath(&mut command, &program.files)
            .and_then(|()| attend(command, &pid_file, program));
        match ended.map_err(cannot(format_args!("run {:?}", self.path)))? {
            (exit, true) => Ok(exit),
            (_, false) => Err("Podman's words are in the job's standard error".into()),
        }
    }

    /// The process that holds its user namespace would stay for ever.
    fn dismiss_helper(&self) {
        let files = ["tmp/pause.pid", "libpod/tmp/pause.pid"].map(|it| self.state.join(it));
        for helper in files.iter().filter_map(|file| Process::of(read_pid(file)?)) {
            if helper.parent == std::process::id() as i32 && helper.signal(libc::SIGKILL) {
                let _ = reap_until(helper.pid, WaitOptions::empty());
            }
        }
    }
}

/// Podman reads it as a line of CSV.
fn mount(Bind { source, target, is_read_only }: &Bind) -> Result<String, Failure> {
    let quoted = |path: &Path| text(path).map(|it| it.replace('"', "\"\""));
    let access = if *is_read_only { ",ro=true" } else { "" };
    Ok(format!("type=bind,\"src={}\",\"dst={}\"{access}", quoted(source)?, quoted(target)?))
}
