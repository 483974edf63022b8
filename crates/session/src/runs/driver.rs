//! A run as a session: it takes one input, which starts it, and ends with that task.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::Signal;
use tokio::net::unix::pipe::Receiver;
use tokio::sync::mpsc;

use super::{Job, Resolved, Signals, Templates};
use crate::{Command, Commands, Driver, Error, Exit, Launch, Observer, Outcome, Report, TaskId};

const CHUNK: usize = 64 << 10;
/// A pipe holds at most this much, and more would be from what the command left running.
const LAST_CHUNKS: usize = 16;

#[derive(Clone)]
pub struct Run {
    pub command: Resolved,
    pub templates: Templates,
    pub idle_time: Duration,
}

impl Run {
    async fn carry_out(
        self,
        launch: Launch,
        output: OwnedFd,
        mut signals: Signals,
        started: mpsc::UnboundedSender<i32>,
    ) -> Result<Exit, Error> {
        let job = Job {
            command: self.command,
            launch,
            descriptors: vec![
                (0, File::open("/dev/null")?.into()),
                (1, output.try_clone()?),
                (2, output),
            ],
            inherited: None,
            idle_time: self.idle_time,
            on_start: Arc::new(move |pid| started.send(pid).unwrap_or_default()),
        };
        match self.templates.run_warm(&job, &mut signals).await? {
            Some(exit) => Ok(exit),
            None => self.templates.run_cold(job, &mut signals).await,
        }
    }
}

impl Driver for Run {
    async fn run(
        self,
        mut launch: Launch,
        mut commands: Commands,
        observer: &dyn Observer,
    ) -> Result<Exit, Error> {
        let Some(Command::Run { task, .. }) = commands.recv().await else {
            return Ok(Exit::Stopped);
        };
        // Both streams go to one pipe, where they would otherwise be out of order.
        let unbuffered = launch.environment.entry("PYTHONUNBUFFERED".into());
        unbuffered.or_insert_with(|| "1".into());
        let folder = launch.folder.display().to_string();
        launch.environment.insert("PWD".into(), folder);
        let (output, output_end) = io::pipe()?;
        let output = Receiver::from_owned_fd(output.into())?;
        let (signals, received) = mpsc::unbounded_channel();
        let (started, mut pids) = mpsc::unbounded_channel();
        let program = shell_words::join(self.command.words());
        let mut running = pin!(self.carry_out(launch, output_end.into(), received, started));
        let mut is_open = true;
        let mut was_interrupted = false;
        let mut is_stopping = false;
        let exit = loop {
            tokio::select! {
                exit = &mut running => break exit?,
                Some(pid) = pids.recv() => {
                    observer.report(Report::Ready { pid, program: program.clone() });
                }
                _ = output.readable(), if is_open => {
                    let read = relay(|chunk| output.try_read(chunk), task, observer);
                    is_open = !matches!(read, Ok(0));
                    // A flood is always ready, and would keep other sessions and clients waiting.
                    tokio::task::yield_now().await;
                }
                command = commands.recv(), if !is_stopping => {
                    let signal = match command {
                        Some(Command::Interrupt(_)) => Signal::INT,
                        Some(Command::Stop { .. }) | None => Signal::KILL,
                        Some(_) => continue,
                    };
                    was_interrupted = true;
                    is_stopping = signal == Signal::KILL;
                    // The receiver lasts as long as this loop.
                    let _ = signals.send(signal);
                }
            }
        };
        // tokio may not have heard of the last output yet.
        let read_now = |chunk: &mut [u8]| Ok(rustix::io::read(&output, chunk)?);
        for _ in 0..LAST_CHUNKS {
            if !matches!(relay(read_now, task, observer), Ok(1..)) {
                break;
            }
        }
        if is_stopping {
            return Ok(Exit::Stopped);
        }
        report_end(task, &exit, was_interrupted, observer);
        Ok(exit)
    }
}

fn relay(
    read: impl FnOnce(&mut [u8]) -> io::Result<usize>,
    task: TaskId,
    observer: &dyn Observer,
) -> io::Result<usize> {
    let mut chunk = [0; CHUNK];
    let length = read(&mut chunk)?;
    if length > 0 {
        let bytes = &chunk[..length];
        observer.report(Report::Output { task, bytes });
    }
    Ok(length)
}

/// A task that gets no end here is lost with its session, for the reason that `exit` gives.
fn report_end(task: TaskId, exit: &Exit, was_interrupted: bool, observer: &dyn Observer) {
    let Exit::Status(status) = exit else { return };
    let signal = |signal| observer.report(Report::Signal(signal));
    if status.signal().is_some() && !was_interrupted {
        let text = format!("it {exit}");
        signal(crate::Signal::Remark { task, text });
    }
    let outcome = match (status.success(), was_interrupted) {
        (true, _) => Outcome::Ok,
        (false, true) => Outcome::Cancelled,
        (false, false) => Outcome::Error,
    };
    let status = status.code().unwrap_or(128 + status.signal().unwrap_or(0));
    signal(crate::Signal::ExitStatus { task, status });
    signal(crate::Signal::Done { task, outcome });
}
