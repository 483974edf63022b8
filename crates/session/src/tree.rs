//! The daemon's side of a [keeper](crate::keeper): starts a program under one, and hears of its end.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use command_fds::{CommandFdExt, FdMapping};
use repld_sandbox::{Network, Sandbox};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio_util::task::AbortOnDropHandle;

use crate::memory::MemoryWatch;
use crate::{Error, Exit, keeper, processes};

const SECCOMP_FILTER: RawFd = 11;
const TIME_TO_KILL: Duration = Duration::from_secs(3);

/// Where and how a program runs.
#[derive(Clone, Debug)]
pub struct Launch {
    pub folder: PathBuf,
    pub environment: BTreeMap<String, String>,
    pub memory_limit: u64,
    pub sandbox: Option<Sandbox>,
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
}

pub(crate) struct Tree {
    keeper: Child,
    lifeline: Lines<BufReader<UnixStream>>,
    /// As the keeper knows it, which in a sandbox is not as we do.
    program: Option<i32>,
    is_confined: bool,
    _proxy: Option<AbortOnDropHandle<std::io::Result<()>>>,
    pub memory: MemoryWatch,
}

impl Tree {
    /// The program gets `descriptors` in order, from 0 up.
    pub fn spawn(
        command: &[OsString],
        launch: &Launch,
        descriptors: Vec<OwnedFd>,
    ) -> Result<Self, Error> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let (mut environment, mut extras, mut proxy) = (
            launch.environment.clone(),
            vec![(theirs.into(), keeper::LIFELINE)],
            None,
        );
        let mut spawner;
        if let Some(sandbox) = &launch.sandbox {
            let binary = std::env::current_exe()?;
            let sandbox = Sandbox {
                protected: [&sandbox.protected[..], std::slice::from_ref(&binary)].concat(),
                ..sandbox.clone()
            };
            let confinement = sandbox.confine(&mut environment, SECCOMP_FILTER)?;
            extras.push((confinement.filter, SECCOMP_FILTER));
            spawner = Command::new(&confinement.command[0]);
            spawner
                .args(&confinement.command[1..])
                .arg(binary)
                .arg(keeper::ARGUMENT);
            if let Network::Domains(patterns) = &sandbox.policy.network {
                let (outside, inside) = UnixStream::pair()?;
                extras.push((inside.into_std()?.into(), keeper::PROXY));
                proxy = Some(AbortOnDropHandle::new(tokio::spawn(
                    repld_sandbox::proxy::serve(outside, patterns.clone()),
                )));
                spawner.arg(keeper::WITH_PROXY);
            }
        } else {
            spawner = Command::new(processes::own_binary()?);
            spawner.arg0("repld").arg(keeper::ARGUMENT);
        }
        let mut descriptors = descriptors.into_iter();
        let mut standard = || descriptors.next().map_or_else(Stdio::null, Stdio::from);
        spawner
            .args(command)
            .process_group(0)
            .stdin(standard())
            .stdout(standard())
            .stderr(standard());
        spawner
            .current_dir(&launch.folder)
            .env_clear()
            .envs(environment)
            .env("PWD", &launch.folder);
        let numbered = descriptors.zip(3..).chain(extras);
        spawner
            .as_std_mut()
            .fd_mappings(
                numbered
                    .map(|(parent_fd, child_fd)| FdMapping {
                        parent_fd,
                        child_fd,
                    })
                    .collect(),
            )
            .map_err(std::io::Error::other)?;
        crate::restore_descriptor_limit(spawner.as_std_mut());
        let keeper = spawner.spawn().map_err(|error| {
            std::io::Error::new(
                error.kind(),
                format!("cannot start in {}: {error}", launch.folder.display()),
            )
        })?;
        let memory = MemoryWatch::new(keeper.id().unwrap_or_default() as i32, launch.memory_limit);
        Ok(Self {
            keeper,
            lifeline: BufReader::new(UnixStream::from_std(ours)?).lines(),
            program: None,
            is_confined: launch.sandbox.is_some(),
            _proxy: proxy,
            memory,
        })
    }

    /// The program's pid, once it has started.
    pub async fn program(&mut self) -> Option<i32> {
        if self.program.is_none() {
            self.program = self.lifeline.next_line().await.ok()??.parse().ok();
        }
        self.find(self.program?)
    }

    /// Our number for a process of this tree. What confined code claims never leads to a process outside.
    pub fn find(&self, pid: i32) -> Option<i32> {
        if self.is_confined {
            processes::with_inner_pid(self.keeper.id()? as i32, pid)
        } else {
            Some(pid)
        }
    }

    /// Resolves when the program has ended, or must be ended. Cancel-safe.
    pub async fn ending(&mut self) -> Exit {
        loop {
            let line = tokio::select! {
                line = self.lifeline.next_line() => line,
                exit = self.memory.exceeded() => return exit,
            };
            let Ok(Some(line)) = line else {
                let status = self.keeper.wait().await;
                if self.is_confined
                    && self.program.is_none()
                    && status.is_ok_and(|status| status.code() == Some(1))
                {
                    return Exit::Failed(format!(
                        "bubblewrap could not start. If it speaks of namespaces: {}",
                        repld_sandbox::NAMESPACE_FIX
                    ));
                }
                return self
                    .keeper
                    .wait()
                    .await
                    .map_or_else(|error| Exit::Failed(error.to_string()), Exit::Status);
            };
            let mut numbers = line.split(' ').map(|word| word.parse::<i32>().ok());
            match (numbers.next().flatten(), numbers.next().flatten()) {
                (pid, None) => self.program = pid,
                (pid, Some(status)) if pid == self.program => {
                    return Exit::Status(ExitStatus::from_raw(status));
                }
                _ => {}
            }
        }
    }

    /// From now on, the program is the process that the keeper knows by this number; 0 is none.
    pub fn follow(&mut self, program: i32) {
        self.program = Some(program);
        self.memory.start_over();
    }

    pub fn is_following(&self, pid: i32) -> bool {
        self.program == Some(pid)
    }

    pub fn kill_all_but(&self, spared: &[i32]) {
        let keeper = if self.is_confined {
            self.find(1)
        } else {
            self.keeper.id().map(|pid| pid as i32)
        };
        for process in keeper.map(processes::descendants).unwrap_or_default() {
            if !spared.contains(&process.pid) {
                processes::signal(process.pid, rustix::process::Signal::KILL);
            }
        }
    }

    /// Returns when no process of the tree is left.
    pub async fn kill(self) {
        let Self {
            mut keeper,
            lifeline,
            ..
        } = self;
        let mut lifeline = lifeline.into_inner().into_inner();
        let _ = lifeline.write_all(b"k").await;
        drop(lifeline);
        // A keeper that has been stopped does not act, but its children die with it.
        if tokio::time::timeout(TIME_TO_KILL, keeper.wait())
            .await
            .is_err()
        {
            let _ = keeper.kill().await;
        }
    }
}
