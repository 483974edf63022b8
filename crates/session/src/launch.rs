//! Starts a program under a [keeper](crate::keeper), in a sandbox if one is asked for.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use command_fds::{CommandFdExt, FdMapping};
use repld_sandbox::{Network, Sandbox};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, descriptors, keeper, orphans, processes};

const SECCOMP_FILTER: RawFd = 11;

/// Where and how a program runs.
#[derive(Clone, Debug)]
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
    bubblewrap: PathBuf,
    is_binary_replaced: bool,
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
        let mut environment = self.environment.clone();
        let (mut command, confined) = match &self.sandbox {
            Some(sandbox) => {
                let (command, confined) = confined_keeper(sandbox, &mut environment, &mut passed)?;
                (command, Some(confined))
            }
            None => (plain_keeper()?, None),
        };

        let mut descriptors = descriptors.into_iter();
        let mut standard = || descriptors.next().map_or_else(Stdio::null, Stdio::from);
        command
            .args(program)
            .process_group(0)
            .stdin(standard())
            .stdout(standard())
            .stderr(standard())
            .current_dir(&self.folder)
            .env_clear()
            .envs(environment)
            .env("PWD", &self.folder);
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
}

fn pass(ours: impl Into<OwnedFd>, child_fd: RawFd) -> FdMapping {
    FdMapping {
        parent_fd: ours.into(),
        child_fd,
    }
}

fn plain_keeper() -> io::Result<Command> {
    let mut command = Command::new(processes::own_binary()?);
    command.arg0("repld").arg(keeper::ARGUMENT);
    Ok(command)
}

fn confined_keeper(
    sandbox: &Sandbox,
    environment: &mut BTreeMap<String, String>,
    passed: &mut Vec<FdMapping>,
) -> Result<(Command, Confined), Error> {
    let (binary, is_binary_replaced) = installed_binary()?;
    let mut sandbox = sandbox.clone();
    sandbox.protected.push(binary.clone());
    let confinement = sandbox.confine(environment, SECCOMP_FILTER)?;
    passed.push(pass(confinement.filter, SECCOMP_FILTER));
    let bubblewrap = PathBuf::from(&confinement.command[0]);
    let mut command = Command::new(&bubblewrap);
    command.args(&confinement.command[1..]);
    if is_binary_replaced {
        // The file at that path may be another version. Our own is still in reach as a descriptor.
        passed.push(pass(File::open(processes::own_binary()?)?, keeper::BINARY));
        command.arg(format!("/proc/self/fd/{}", keeper::BINARY));
        command.args([keeper::ARGUMENT, keeper::FROM_DESCRIPTOR]);
    } else {
        command.arg(binary).arg(keeper::ARGUMENT);
    }
    let mut proxy = None;
    if let Network::Domains(patterns) = &sandbox.policy.network {
        let (outside, inside) = UnixStream::pair()?;
        passed.push(pass(inside.into_std()?, keeper::PROXY));
        command.arg(keeper::WITH_PROXY);
        let serving = repld_sandbox::proxy::serve(outside, patterns.clone());
        proxy = Some(AbortOnDropHandle::new(tokio::spawn(serving)));
    }
    let confined = Confined {
        bubblewrap,
        is_binary_replaced,
        _proxy: proxy,
    };
    Ok((command, confined))
}

/// The path that we were started from, and whether that file has since been replaced or deleted.
fn installed_binary() -> io::Result<(PathBuf, bool)> {
    let path = std::env::current_exe()?;
    Ok(
        match path.as_os_str().as_bytes().strip_suffix(b" (deleted)") {
            Some(original) => (std::ffi::OsStr::from_bytes(original).into(), true),
            None => (path, false),
        },
    )
}

impl Confined {
    /// Why bubblewrap exited before the keeper spoke. This blocks.
    pub fn explain_failure(&self) -> String {
        if !repld_sandbox::can_make_namespaces(&self.bubblewrap) {
            format!(
                "bubblewrap could not start: {}",
                repld_sandbox::NAMESPACE_FIX
            )
        } else if self.is_binary_replaced {
            "bubblewrap could not start repld, whose binary has been replaced or deleted since the \
             daemon started. Run `repld stop`, and try again"
                .into()
        } else {
            "bubblewrap could not start; its output says why".into()
        }
    }
}
