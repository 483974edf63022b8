//! Starts a sandbox: its warden, and the command line of its bubblewrap.

use std::ffi::OsString;
use std::io::{self, PipeReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::process::Command;

use crate::{Error, Guard, Network, Sandbox, paths};

/// The first argument that makes the binary a warden.
pub const WARDEN_ARGUMENT: &str = "__warden";
/// How the first process inside exits when its warden has gone.
pub(crate) const WARDEN_GONE: i32 = 125;
/// The first with `mount_setattr`.
const OLDEST_LINUX: [u32; 2] = [5, 12];
const OLDEST_BUBBLEWRAP: [u32; 2] = [0, 4];
const NAMESPACE_FIX: &str = "the sandbox needs user namespaces. On Ubuntu 24.04 and later, \
    load the AppArmor profile bwrap-userns-restrict from the package apparmor-profiles; in Docker, \
    run with --security-opt seccomp=unconfined --security-opt systempaths=unconfined";

/// Not `--die-with-parent`, which acts when the *thread* that started it ends, and leaves no time
/// to finish a file. The root is writable only until the warden has been there.
const ARGUMENTS: &str = "--unshare-user --unshare-pid --unshare-ipc --unshare-uts \
    --unshare-cgroup-try --cap-drop ALL --new-session --as-pid-1 \
    --bind / / --dev /dev --proc /proc --chdir /";

pub struct Confinement {
    /// A command that calls [`enter`](crate::inside::enter) follows these. It must be run with no
    /// variables, as the client's could have it load a library from the project.
    pub command: Vec<OsString>,
    /// For that call.
    pub door: OwnedFd,
    pub guard: Guard,
    pub cause: Cause,
    pub temp: Temp,
}

/// The sandbox's files that live in memory: its temp folder and its `/dev/shm`.
#[derive(Clone)]
pub struct Temp(PathBuf);

impl Temp {
    pub fn bytes_used(&self) -> u64 {
        let about = rustix::fs::statvfs(&self.0);
        about.map_or(0, |it| (it.f_blocks - it.f_bfree) * it.f_frsize)
    }
}

/// Finds out why a sandbox has ended by itself.
#[derive(Clone)]
pub struct Cause {
    bubblewrap: PathBuf,
    /// The warden's errors, and what has been read of them.
    errors: Arc<Mutex<(PipeReader, Vec<u8>)>>,
}

impl Sandbox {
    /// Refuses what could never start. Returns the bubblewrap to use.
    pub fn check(&self) -> Result<PathBuf, Error> {
        if !cfg!(target_os = "linux") {
            return Err(Error::NotLinux);
        }
        require("Linux", OLDEST_LINUX, &kernel_release())?;
        let clients = self.environment.get("PATH").map_or("", String::as_str);
        let search_path = format!("/usr/bin:/usr/local/bin:{clients}");
        paths::find_program_outside("bwrap", search_path, &self.untrusted_folders())
            .ok_or(Error::NoBubblewrap)
    }

    /// Names the versions in use, and what is lost by them. This blocks.
    pub fn describe_system(&self) -> Result<String, Error> {
        let version = checked_version(&self.check()?)?;
        let mut text = format!("bubblewrap {version}, Linux {}", kernel_release());
        #[cfg(target_os = "linux")]
        text.push_str(crate::inside::describe_landlock());
        Ok(text)
    }

    /// `repld` is the path of our own binary. This blocks, and needs a tokio runtime.
    pub fn confine(&self, repld: &Path) -> Result<Confinement, Error> {
        let bubblewrap = self.check()?;
        let (orders, wardens_orders) = UnixStream::pair()?;
        let (door, wardens_door) = UnixStream::pair()?;
        let (wardens_last_words, errors) = io::pipe()?;
        rustix::io::ioctl_fionbio(&wardens_last_words, true).map_err(io::Error::from)?;
        // It exits when the sandbox does, and the runtime then reaps it.
        let warden = Command::new(repld)
            .arg0("repld")
            .arg(WARDEN_ARGUMENT)
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(OwnedFd::from(wardens_orders))
            .stdout(OwnedFd::from(wardens_door))
            .stderr(errors)
            .spawn()?;
        let pid = warden.id().unwrap_or_default();
        Ok(Confinement {
            temp: Temp(format!("/proc/{pid}/root/dev").into()),
            command: self.command(&bubblewrap),
            door: door.into(),
            guard: Guard::new(orders, self)?,
            cause: Cause {
                bubblewrap,
                errors: Arc::new(Mutex::new((wardens_last_words, Vec::new()))),
            },
        })
    }

    fn command(&self, bubblewrap: &Path) -> Vec<OsString> {
        let mut command = vec![bubblewrap.into()];
        command.extend(ARGUMENTS.split(' ').map(OsString::from));
        if self.policy.network != Network::Open {
            command.push("--unshare-net".into());
        }
        // The new /dev would cover these, such as a project in /dev/shm.
        let readable = self.policy.readable.iter().chain([&self.project]);
        let mut roots: Vec<&Path> = readable.map(PathBuf::as_path).collect();
        roots.extend(self.writable_roots());
        roots.retain(|root| root.starts_with("/dev") && *root != Path::new("/dev"));
        roots.sort();
        roots.dedup();
        for root in roots {
            command.extend(["--bind".into(), root.into(), root.into()]);
        }
        command.push("--".into());
        command
    }
}

impl Cause {
    /// Why the warden has ended the sandbox, if it has.
    pub fn wardens_reason(&self) -> Option<String> {
        let (pipe, said) = &mut *self.errors.lock();
        // It fails once there is no more to read, if the warden still runs.
        drop(pipe.read_to_end(said));
        (!said.is_empty()).then(|| String::from_utf8_lossy(said).trim().into())
    }

    /// `None` if the sandbox is not to blame. This blocks.
    pub fn explain(&self, status: ExitStatus, has_started: bool) -> Option<String> {
        self.wardens_reason().or_else(|| match status.code() {
            Some(WARDEN_GONE) => Some("the process that guards its sandbox was killed".into()),
            Some(1) if !has_started => Some(self.explain_failed_start()),
            _ => None,
        })
    }

    fn explain_failed_start(&self) -> String {
        if let Err(error) = checked_version(&self.bubblewrap) {
            return error.to_string();
        }
        let trial = "--unshare-user --unshare-pid --unshare-net --ro-bind / / --proc /proc true";
        match run(&self.bubblewrap, trial) {
            Ok(output) if output.status.success() => {
                "bubblewrap could not start; its output says why".into()
            }
            _ => format!("bubblewrap could not start: {NAMESPACE_FIX}"),
        }
    }
}

fn run(bubblewrap: &Path, arguments: &str) -> io::Result<std::process::Output> {
    let mut command = std::process::Command::new(bubblewrap);
    command.args(arguments.split(' ')).env_clear().output()
}

fn checked_version(bubblewrap: &Path) -> Result<String, Error> {
    let printed = run(bubblewrap, "--version")?.stdout;
    let printed = String::from_utf8_lossy(&printed);
    let version = printed.split_whitespace().last().unwrap_or("unknown");
    require("bubblewrap", OLDEST_BUBBLEWRAP, version)?;
    Ok(version.into())
}

fn kernel_release() -> String {
    rustix::system::uname().release().to_string_lossy().into()
}

fn require(name: &str, oldest: [u32; 2], version: &str) -> Result<(), Error> {
    let numbers = version.split(|character: char| !character.is_ascii_digit());
    let found: Vec<u32> = numbers.map_while(|number| number.parse().ok()).collect();
    if found.as_slice() >= oldest.as_slice() {
        return Ok(());
    }
    Err(Error::TooOld {
        needed: format!("{name} {}.{}", oldest[0], oldest[1]),
        found: version.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_compared_by_their_numbers() {
        for version in ["5.12.0", "5.15.0-91-generic", "6.1.0", "10.0-rc1"] {
            assert!(require("Linux", OLDEST_LINUX, version).is_ok(), "{version}");
        }
        for version in ["5.4.0-150-generic", "4.18.0", "unknown"] {
            let error = require("Linux", OLDEST_LINUX, version).unwrap_err();
            assert!(error.to_string().contains("needs Linux 5.12 or later"));
        }
    }
}
