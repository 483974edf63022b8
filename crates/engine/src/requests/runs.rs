//! Runs a command in a new process: as a task, or in place of the client that asks.

use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;

use repld_session::runs::{self, Job, Resolved, passing};
use repld_session::{Exit, Input, aside};
use rustix::process::Signal;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::sync::mpsc;

use super::admission;
use super::attendance::Attendance;
use super::call::{Call, timeout};
use crate::api::{Data, Reply, Run, RunInPlace, Verdict};
use crate::error::Error;
use crate::flow::{lifecycle, scheduling};
use crate::sessions::{Program, Spec};

/// A template stays this many times as long as an unused daemon, since an agent thinks between runs.
const IDLE_TIMEOUTS: u32 = 10;

/// It has a session of its own, which goes when it ends.
pub async fn as_task(call: &Call, request: Run) -> Result<Reply, Error> {
    let patience = timeout(request.timeout)?;
    let words = runs::split(&request.command)
        .map_err(|_| Error::BadArguments("`command` has an unclosed quote."))?;
    let mut spec = admission::like_main(&call.shared, &call.caller)?;
    spec.program = Program::Run(runs::Run {
        command: resolve(&words, &mut spec)?,
        templates: call.shared.templates.clone(),
        idle_time: call.shared.read().clients.limits().idle_timeout() * IDLE_TIMEOUTS,
    });
    let attendance = {
        let mut parts = call.shared.lock();
        let numbered = (2..).map(|number| format!("run-{number}"));
        let mut names = std::iter::once("run".to_owned()).chain(numbered);
        let name = names.find(|name| parts.sessions.get(name).is_none());
        let name = name.unwrap_or_default();
        lifecycle::start(&mut parts, &name, spec)?;
        let input = Input::Code(request.command);
        let id = scheduling::submit(&mut parts, &name, input, false, &call.caller)?;
        Attendance::begin(call, &mut parts, id)
    };
    Ok(attendance.wait_and_report(patience).await)
}

fn resolve(words: &[String], spec: &mut Spec) -> Result<Resolved, Error> {
    let Program::Python { interpreter, .. } = &spec.program else {
        return Err(Error::BadArguments("main is not a Python session."));
    };
    Ok(aside(|| {
        Resolved::find(words, interpreter, &mut spec.launch)
    })?)
}

/// A reply with no wait status, and no error, means that the client must run it cold itself.
pub async fn in_place(call: &Call, request: RunInPlace) -> Result<Reply, Error> {
    let mut spec = admission::for_command(&call.shared, &call.caller)?;
    let is_confined = spec.policy().is_some();
    if !is_confined && !aside(|| request.inherited.can_be_passed_on()) {
        return Ok(Reply::default());
    }
    let command = resolve(&request.command, &mut spec)?;
    let (socket, descriptors) = take_descriptors(&request).await?;
    let job = Job {
        command,
        launch: spec.launch,
        descriptors: request.descriptors.into_iter().zip(descriptors).collect(),
        inherited: Some(request.inherited),
        idle_time: call.shared.read().clients.limits().idle_timeout() * IDLE_TIMEOUTS,
        on_start: Arc::new(|_| {}),
    };
    let (sender, mut signals) = mpsc::unbounded_channel();
    let _relay = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(relay(socket, sender)));
    let templates = &call.shared.templates;
    let mut exit = None;
    if !request.is_cold {
        exit = templates.run_warm(&job, &mut signals).await?;
    }
    if exit.is_none() && is_confined {
        exit = Some(templates.run_cold(job, &mut signals).await?);
    }
    Ok(match exit {
        None => Reply::default(),
        Some(Exit::Status(status)) => Reply::default().with_data(Data::Ran(status.into_raw())),
        Some(exit) => Reply::error(Verdict::Failed, format!("the command {exit}")),
    })
}

async fn take_descriptors(
    request: &RunInPlace,
) -> Result<(UnixStream, Vec<std::os::fd::OwnedFd>), repld_session::Error> {
    let socket = UnixStream::connect(&request.socket).await?;
    let descriptors = passing::receive(&socket).await?;
    if descriptors.len() != request.descriptors.len() {
        return Err(rustix::io::Errno::MFILE.into());
    }
    Ok((socket, descriptors))
}

/// Each byte is a signal's number.
async fn relay(mut socket: UnixStream, signals: mpsc::UnboundedSender<Signal>) -> Option<()> {
    loop {
        let number = socket.read_u8().await.ok()?;
        signals.send(Signal::from_named_raw(number.into())?).ok()?;
    }
}
