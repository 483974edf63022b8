//! Looks at tasks and events without starting anything.

use std::time::Duration;

use repld_output::Mark;
use repld_session::{TaskId, aside};

use super::call::{Call, timeout};
use super::lookout::Scope;
use super::reporting::{Ending, PREVIEW, Report};
use super::until::{self, Until};
use crate::api::{Detail, GetTask, MAIN, Reply, Verdict, Wait};
use crate::clients::Caller;
use crate::components::Components;
use crate::error::Error;
use crate::flow::{lifecycle, news};
use crate::render;
use crate::tasks::Task;
use crate::words::duration;

/// More than a preview, since the agent asked for exactly this part.
const SELECTION: usize = 4 * PREVIEW;
/// A finished task's output up to this size is repeated whole, which costs less than a call to
/// fetch its start.
const WORTH_REPEATING: usize = 1024;

pub async fn wait(call: &Call, request: Wait) -> Result<Reply, Error> {
    let patience = timeout(request.timeout)?;
    let pattern = until::pattern(request.until.as_deref())?;
    let given = |argument: Option<String>| argument.filter(|text| !text.is_empty());
    let (session, scope) = match (given(request.task_id), given(request.session)) {
        (None, None) if pattern.is_none() => return Ok(wait_for_event(call, patience).await),
        (task, session) => subject(&call.shared.read(), task, session)?,
    };
    match (pattern, scope) {
        (Some(pattern), _) => {
            Until::begin(call, pattern, &session, scope)
                .wait(patience)
                .await
        }
        (None, Scope::Task(id) | Scope::Session { work: Some(id) }) => {
            Ok(wait_for_task(call, id, patience).await)
        }
        (None, _) => report_idle(call, &session),
    }
}

/// The session that is meant, and whose output in it.
fn subject(
    parts: &Components,
    task: Option<String>,
    session: Option<String>,
) -> Result<(String, Scope), Error> {
    let Some(task) = task else {
        let name = session.unwrap_or(MAIN.into());
        parts.sessions.find(&name)?;
        let work = parts.work_or_news_of(&name);
        return Ok((name, Scope::Session { work }));
    };
    let task = parts.tasks.find(&task)?;
    if session.is_some_and(|name| name != task.session()) {
        return Err(Error::BadArguments(
            "That task is of another session. Give `task_id` or `session`, not both.",
        ));
    }
    Ok((task.session().into(), Scope::Task(task.id())))
}

fn report_idle(call: &Call, name: &str) -> Result<Reply, Error> {
    let mut parts = call.shared.lock();
    lifecycle::check_takes_input(&parts, name)?;
    let mut report = Report::new(call, Reply::default());
    let note = format!("session {name} is running nothing");
    report.reply.notes.say(note);
    report.add_session_notes(&mut parts, name, &[]);
    drop(parts);
    Ok(report.finish())
}

async fn wait_for_task(call: &Call, id: TaskId, patience: Duration) -> Reply {
    call.wait_for_task(id, patience).await;
    let report = {
        let mut parts = call.shared.lock();
        let since = parts
            .tasks
            .get(id)
            .map(|task| resume_point(task, &call.caller));
        Report::on_task(
            call,
            &mut parts,
            id,
            &since.unwrap_or_default(),
            Ending::Always,
        )
    };
    report.finish()
}

/// Where the output in a reply to `wait` starts: for the owner, mostly where the last one ended.
fn resume_point(task: &Task, caller: &Caller) -> Mark {
    let output = task.transcript().output();
    let replied = task.transcript().replied();
    let is_long = output.unseen_bytes(&Mark::default()) > WORTH_REPEATING;
    let continues = !task.has_ended()
        || caller.hello().detail == Detail::Transcript
        || (is_long && output.has_text_since(&replied));
    if task.is_owned_by(caller) && continues {
        replied
    } else {
        Mark::default()
    }
}

async fn wait_for_event(call: &Call, patience: Duration) -> Reply {
    let reader = call.caller.reader();
    call.wait_until(patience, "no event yet", |parts| {
        parts.inbox.has_unseen(reader)
    })
    .await;
    let mut parts = call.shared.lock();
    let mut reply = Reply::default();
    news::add_events(&mut parts, &mut reply, &call.caller, call.receipt());
    if reply.events.is_empty() {
        let mut note = format!("no event in {}", duration(patience));
        if let Some(work) = render::task::open_work(&parts) {
            note += &format!("; {work}");
        }
        reply.notes.say(note);
        reply.verdict = Verdict::Running;
    }
    reply
}

pub fn get_task(call: &Call, request: &GetTask) -> Result<Reply, Error> {
    let lines = request.lines.as_deref().map(str::parse).transpose()?;
    let mut parts = call.shared.lock();
    let id = parts.tasks.find(&request.task_id)?.id();
    if lines.is_none() && request.grep.is_none() {
        let report = Report::on_task(call, &mut parts, id, &Mark::default(), Ending::Always);
        drop(parts);
        return Ok(report.unfolded().finish());
    }
    let task = parts.tasks.get_mut(id).ok_or(Error::ForgottenTask(id))?;
    let reader = task.transcript_mut().output_mut().reader();
    drop(parts);

    let budget = match call.caller.hello().detail {
        Detail::Preview => SELECTION,
        Detail::Whole | Detail::Transcript => u32::MAX as usize,
    };
    let selected = aside(|| reader.select(lines, request.grep.as_deref(), budget))?;
    let mut report = Report::new(call, Reply::text(selected));
    report.add_standing(&mut call.shared.lock(), id, Ending::IfUnusual);
    Ok(report.finish())
}
