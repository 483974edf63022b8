//! The `session` tool's actions, and the ends of sessions.

use std::sync::Arc;
use std::time::Duration;

use repld_session::{TaskId, runs};

use super::admission::{self, Started};
use super::attendance::Attendance;
use super::call::{Call, timeout};
use super::lookout::Scope;
use super::reporting::Report;
use super::until::{self, Until};
use super::{checkpoints, fork, serving, status, variables};
use crate::api::{
    Action, Kind, MAIN, Note, Reply, SessionRequest, Start, TaskState, Topic, Verdict, Wanted,
};
use crate::clients::Caller;
use crate::components::Components;
use crate::error::Error;
use crate::flow::lifecycle;
use crate::sessions::{Afterwards, Life, Session, StopOutcome};
use crate::shared::Shared;
use crate::tasks::Role;
use crate::words::list;

pub async fn act(call: &Call, request: SessionRequest) -> Result<Reply, Error> {
    check_arguments(&request)?;
    let name = request.name.as_deref().unwrap_or(MAIN);
    match request.action {
        Action::List => Ok(status::of_sessions(call)),
        Action::Vars => variables::list(call, name).await,
        Action::Checkpoint => checkpoints::checkpoint(call, name, request.label.clone()).await,
        Action::Rollback => checkpoints::rollback(call, name, request.label.as_deref()).await,
        Action::Fork => fork::fork(call, request).await,
        Action::Stop => stop(call, name).await,
        Action::Start | Action::Restart => {
            let request = Start {
                name: name.into(),
                restart: request.action == Action::Restart,
                program: wanted_by(&request)?,
                ..Start::until(request.until.clone())
            };
            start(call, request).await
        }
    }
}

/// An argument that the action would ignore shows that another was meant, and this one may lose
/// state.
fn check_arguments(request: &SessionRequest) -> Result<(), Error> {
    let is_given = |text: &Option<String>| text.as_ref().is_some_and(|text| !text.is_empty());
    let names_a_program = is_given(&request.command)
        || is_given(&request.prompt)
        || (request.kind.is_some() && request.name.is_none());
    let complaint = match request.action {
        action if action != Action::Fork && is_given(&request.from) => {
            "`from` is for fork; `name` says which session."
        }
        Action::Stop | Action::Restart | Action::Vars if is_given(&request.label) => {
            "`label` is for checkpoint, rollback and fork; `name` says which session. Checkpoints \
             end with their session."
        }
        Action::Stop | Action::Vars | Action::Checkpoint | Action::Rollback | Action::Fork
            if names_a_program =>
        {
            "`kind`, `command` and `prompt` are for start and restart; `name` says which session."
        }
        Action::Start | Action::Restart => return Ok(()),
        _ if is_given(&request.until) => "`until` is for start and restart, and for wait.",
        _ => return Ok(()),
    };
    Err(Error::BadArguments(complaint))
}

fn wanted_by(request: &SessionRequest) -> Result<Option<Wanted>, Error> {
    let command = request.command.as_deref();
    match (request.kind, command, &request.prompt) {
        (None, Some(command), prompt) => Ok(Some(Wanted::Terminal {
            command: split_command(command)?,
            prompt: prompt.clone(),
            transcript: None,
            size: None,
        })),
        (.., Some(_)) => Err(Error::BadArguments(
            "`prompt` is for a terminal program: give `command`, and no `kind`.",
        )),
        (Some(Kind::Python), ..) => Ok(Some(Wanted::Python(command.map(Into::into)))),
        (Some(Kind::R), ..) => Ok(Some(Wanted::R(command.map(Into::into)))),
        (None, None, _) => Ok(None),
    }
}

fn split_command(command: &str) -> Result<Vec<String>, Error> {
    let words = runs::split(command)
        .map_err(|_| Error::BadArguments("`command` has an unclosed quote."))?;
    let sets_a_variable = words.first().is_some_and(|word| word.contains('='));
    if sets_a_variable {
        return Ok(vec!["sh".into(), "-c".into(), command.into()]);
    }
    Ok(words)
}

pub async fn start(call: &Call, request: Start) -> Result<Reply, Error> {
    let name = &request.name;
    let patience = timeout(request.timeout)?;
    let pattern = until::pattern(request.until.as_deref())?;
    let next_task = call.shared.read().tasks.next_id();
    let (started, attendance) = {
        let (mut parts, started) = admission::start(&call.shared, &request, &call.caller)?;
        let task = lifecycle::start_task(&parts, name);
        (
            started,
            task.map(|id| Attendance::begin(call, &mut parts, id)),
        )
    };
    let what = match started {
        Started::Already => "is already running",
        Started::After(_) if request.restart => "restarted; state lost",
        Started::Afresh | Started::After(_) => "started",
    };
    let follows_output = pattern.is_some() || attendance.is_some();
    let mut reply = match (pattern, attendance) {
        (Some(pattern), attendance) => {
            let scope = Scope::Start {
                first: match started {
                    Started::Already => first_task(&call.shared.read(), name),
                    Started::Afresh | Started::After(_) => next_task,
                },
                task: attendance.as_ref().map(Attendance::task),
            };
            let until = Until::begin(call, pattern, name, scope);
            until.attending(attendance).wait(patience).await?
        }
        (None, Some(attendance)) => {
            serving::wait_and_report(call, name, attendance, patience).await
        }
        (None, None) => report_when_ready(call, name, what, patience).await,
    };
    let is_done = reply
        .task
        .as_ref()
        .is_some_and(|task| task.state == TaskState::Done);
    if is_done || (follows_output && matches!(started, Started::Already)) {
        reply
            .notes
            .put_first(Note::new(Topic::Other, format!("session {name} {what}")).into());
    }
    if let Started::After(outcome) = started {
        reply.notes.extend(note_on_kill(name, &outcome));
    }
    Ok(reply)
}

/// Of the session's present process.
fn first_task(parts: &Components, name: &str) -> TaskId {
    let session = parts.sessions.get(name);
    let first = session.map(|session| session.checkpoints().first_task());
    first.unwrap_or_default()
}

/// For a program whose start is no task.
async fn report_when_ready(call: &Call, name: &str, what: &str, patience: Duration) -> Reply {
    call.wait_until(patience, "starting", |parts| {
        lifecycle::has_settled(parts, name)
    })
    .await;
    let mut parts = call.shared.lock();
    let mut reply = match parts.sessions.get(name).map(Session::life) {
        Some(Life::Live { description, .. }) => {
            Reply::text(format!("Session {name} {what}: {description}."))
        }
        Some(Life::Starting | Life::Stopping(_)) => Reply::error(
            Verdict::Running,
            format!("Session {name} is still starting; input sent now will wait for it."),
        ),
        _ => {
            return Reply::error(
                Verdict::Failed,
                format!("Session {name} ended as it started."),
            );
        }
    };
    let latest = parts.tasks.of_session(name).next_back();
    if latest.is_some_and(|task| task.role() == Role::Init && task.has_failed()) {
        reply.verdict = Verdict::Failed;
    }
    let mut report = Report::new(call, reply);
    report.add_session_notes(&mut parts, name, &[]);
    drop(parts);
    report.finish()
}

async fn stop(call: &Call, name: &str) -> Result<Reply, Error> {
    call.shared.read().sessions.find_to_stop(name)?;
    let notes = stop_each(
        &call.shared,
        &[name.into()],
        "was stopped",
        Some(&call.caller),
    )
    .await;
    let mut reply = Reply::text(format!("Session {name} stopped; state lost."));
    reply.notes.extend(notes);
    Ok(reply)
}

pub async fn leave(call: &Call) -> Reply {
    let mut own = Vec::new();
    for (name, session) in call.shared.read().sessions.iter() {
        if session.spec().starter.reader() == call.caller.reader() {
            own.push(name.to_owned());
        }
    }
    let how = "was stopped when its client's sandbox policy changed";
    let mut reply = Reply::default();
    reply
        .notes
        .extend(stop_each(&call.shared, &own, how, Some(&call.caller)).await);
    reply
}

pub async fn shut_down(call: &Call) -> Reply {
    stop_all(&call.shared, Some(&call.caller)).await
}

/// No session can start afterwards.
pub async fn stop_all(shared: &Shared, by: Option<&Arc<Caller>>) -> Reply {
    let names: Vec<String> = {
        let mut parts = shared.lock();
        parts.sessions.begin_closing();
        parts.sessions.live().map(Into::into).collect()
    };
    let mut reply = match names.as_slice() {
        [] => Reply::text("Daemon stopped."),
        _ => Reply::text(format!("Daemon stopped; state lost in: {}.", list(&names))),
    };
    reply
        .notes
        .extend(stop_each(shared, &names, "was stopped with the daemon", by).await);
    reply
}

/// Returns once their processes have gone, with a note on each that had to be killed.
async fn stop_each(
    shared: &Shared,
    names: &[String],
    how: &'static str,
    by: Option<&Arc<Caller>>,
) -> Vec<Note> {
    let mut stopping = Vec::new();
    for name in names {
        let outcome = lifecycle::stop(&mut shared.lock(), name, how, by, Afterwards::Remove);
        stopping.extend(outcome.map(|outcome| (name, outcome)));
    }
    let mut notes = Vec::new();
    for (name, outcome) in stopping {
        shared.until(|_| outcome.get().is_some()).await;
        notes.extend(note_on_kill(name, &outcome));
    }
    notes
}

fn note_on_kill(name: &str, outcome: &StopOutcome) -> Option<Note> {
    let exit = outcome.get().filter(|exit| exit.has_killed())?;
    Some(Note::new(
        Topic::Warning,
        format!("the program of {name} {exit}"),
    ))
}
