//! Starts a program under a [keeper](crate::keeper), in a sandbox if one is asked for.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{OwnedFd, RawFd};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use command_fds::{CommandFdExt, FdMapping};
use repld_sandbox::{Cause, Guard, Network, Sandbox, Temp};
use serde::{Deserialize, Serialize};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, descriptors, keeper, orphans, processes};

/// Where and how a program runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub folder: PathBuf,
    pub environment: BTreeMap<String, String>,
    pub memory_limit: u64,
    pub sandbox: Option<Sandbox>,
}

/// A keeper that has been started.
pub(crate) struct Started {
    /// In a sandbox this is bubblewrap, whose child the keeper is.
    pub child: Child,
    pub lifeline: UnixStream,
    pub confined: Option<Confined>,
}

pub(crate) struct Confined {
    pub guard: Guard,
    pub cause: Cause,
    pub temp: Temp,
    _proxy: Option<AbortOnDropHandle<io::Result<()>>>,
}

impl Launch {
    /// Finds `program` as the client's own shell would.
    pub fn find(&self, program: &Path, advice: &'static str) -> Result<PathBuf, Error> {
        let path = self
            .environment
            .get("PATH")
            .map_or("/usr/local/bin:/usr/bin:/bin", String::as_str);
        which::which_in(program, Some(path), &self.folder).map_err(|_| Error::NotFound {
            program: program.display().to_string(),
            advice,
        })
    }

    /// The program gets `descriptors` in order, from 0 up. This blocks.
    pub(crate) fn start(
        &self,
        program: &[OsString],
        descriptors: Vec<OwnedFd>,
    ) -> Result<Started, Error> {
        descriptors::check_room()?;
        let (lifeline, keepers_end) = std::os::unix::net::UnixStream::pair()?;
        lifeline.set_nonblocking(true)?;
        let lifeline = UnixStream::from_std(lifeline)?;
        let mut passed = vec![pass(keepers_end, keeper::LIFELINE)];
        let (mut command, confined) = match &self.sandbox {
            Some(sandbox) => {
                let (command, confined) = self.confined_keeper(sandbox, &mut passed)?;
                (command, Some(confined))
            }
            None => (self.plain_keeper()?, None),
        };

        let mut descriptors = descriptors.into_iter();
        let mut standard = || descriptors.next().map_or_else(Stdio::null, Stdio::from);
        command
            .args(program)
            .process_group(0)
            .stdin(standard())
            .stdout(standard())
            .stderr(standard());
        passed.extend(descriptors.zip(3..).map(|(ours, at)| pass(ours, at)));
        let inner = command.as_std_mut();
        inner.fd_mappings(passed).map_err(io::Error::other)?;
        descriptors::restore_descriptor_limit(inner);
        orphans::mark(inner);
        let child = command.spawn().map_err(|error| Error::Start {
            folder: self.folder.clone(),
            error,
        })?;
        Ok(Started {
            child,
            lifeline,
            confined,
        })
    }

    fn plain_keeper(&self) -> io::Result<Command> {
        let mut command = Command::new(processes::own_binary()?);
        command
            .arg0("repld")
            .arg(keeper::ARGUMENT)
            .current_dir(&self.folder)
            .env_clear()
            .envs(&self.environment)
            .env("PWD", &self.folder);
        Ok(command)
    }

    /// The keeper gets its variables from the sandbox's warden, once it is confined.
    fn confined_keeper(
        &self,
        sandbox: &Sandbox,
        passed: &mut Vec<FdMapping>,
    ) -> Result<(Command, Confined), Error> {
        let mut sandbox = Sandbox {
            environment: self.environment.clone(),
            ..sandbox.clone()
        };
        sandbox.protected.extend(installed_binary());
        let binary = processes::own_binary()?;
        let confinement = sandbox.confine(&binary)?;
        passed.push(pass(confinement.door, keeper::DOOR));
        // By a descriptor, as the file at our path may be another version by now.
        passed.push(pass(File::open(binary)?, keeper::BINARY));
        let mut command = Command::new(&confinement.command[0]);
        command
            .args(&confinement.command[1..])
            .arg(format!("/proc/self/fd/{}", keeper::BINARY))
            .args([keeper::ARGUMENT, keeper::CONFINED])
            .current_dir(&self.folder)
            .env_clear();
        let mut proxy = None;
        if let Network::Domains(patterns) = &sandbox.policy.network {
            let (outside, inside) = UnixStream::pair()?;
            passed.push(pass(inside.into_std()?, keeper::PROXY));
            command.arg(keeper::WITH_PROXY);
            let serving = repld_sandbox::proxy::serve(outside, patterns.clone());
            proxy = Some(AbortOnDropHandle::new(tokio::spawn(serving)));
        }
        let confined = Confined {
            guard: confinement.guard,
            cause: confinement.cause,
            temp: confinement.temp,
            _proxy: proxy,
        };
        Ok((command, confined))
    }
}

fn pass(ours: impl Into<OwnedFd>, child_fd: RawFd) -> FdMapping {
    FdMapping {
        parent_fd: ours.into(),
        child_fd,
    }
}

/// The path that we were started from, which clients will run again.
fn installed_binary() -> Option<PathBuf> {
    let path = std::env::current_exe().ok()?;
    let original = path.to_str()?.trim_end_matches(" (deleted)");
    Some(original.into())
}
