//! Interrupts a task, and checks that it stopped.

use std::time::Duration;

use repld_session::{Outcome, TaskId};

use super::attendance::Attendance;
use super::call::Call;
use super::reporting::Ending;
use crate::api::{Cancel, Data, MAIN, Reply, TaskState, Topic, Verdict};
use crate::components::Components;
use crate::error::Error;
use crate::flow::{lifecycle, scheduling};
use crate::render;
use crate::sessions::{Afterwards, is_built_in};
use crate::tasks::{End, Role, Task};

/// Long enough for ordinary clean-up in `finally` blocks.
pub const TIME_TO_STOP: Duration = Duration::from_secs(1);
const TIME_TO_DIE: Duration = Duration::from_secs(5);

pub async fn cancel(call: &Call, request: Cancel) -> Result<Reply, Error> {
    let attendance = {
        let mut parts = call.shared.lock();
        let session = request.session.as_deref().unwrap_or(MAIN);
        let task = match &request.task_id {
            Some(name) => Some(parts.tasks.find(name)?),
            None => foremost(&parts, session)?,
        };
        let Some(task) = task else {
            return Ok(nothing_running(&parts, session));
        };
        let id = task.id();
        if task.has_ended() {
            return Ok(Reply::text(format!(
                "{id} had already ended ({}).",
                task.state()
            )));
        }
        let attendance = Attendance::begin(call, &mut parts, id);
        scheduling::interrupt(&mut parts, id, &call.caller);
        attendance
    };
    let id = attendance.task();
    let has_ended = |parts: &Components| parts.tasks.get(id).is_none_or(Task::has_ended);
    let has_stopped = call
        .wait_until(TIME_TO_STOP, "interrupting", has_ended)
        .await;
    if !has_stopped && !end_if_scratch(&mut call.shared.lock(), id) && request.force {
        kill_session_of(call, id);
        call.wait_until(TIME_TO_DIE, "killing", has_ended).await;
    }
    Ok(report(call, &attendance))
}

/// The task that a person at this session would interrupt.
fn foremost<'a>(parts: &'a Components, name: &str) -> Result<Option<&'a Task>, Error> {
    if is_built_in(name) && parts.sessions.get(name).is_none() {
        return Ok(None);
    }
    let session = parts.sessions.find(name)?;
    let queue = session.queue();
    let asking = parts.prompts(name).next().map(|(task, _)| task.id());
    if let Some(cell) = asking.or(queue.front()).or(queue.running().next_back()) {
        return Ok(parts.tasks.get(cell));
    }
    let mut background = parts.tasks.among(session.background().rev());
    Ok(background.find(|task| task.role() == Role::Deferred))
}

fn nothing_running(parts: &Components, session: &str) -> Reply {
    let elsewhere = render::task::open_work(parts);
    let advice = elsewhere
        .as_deref()
        .unwrap_or("A trigger is cancelled by its task id");
    Reply::text(format!("Nothing is running in {session}. {advice}.")).with_data(Data::Idle)
}

/// Killing its copy loses nothing, and so needs no `force`.
fn end_if_scratch(parts: &mut Components, id: TaskId) -> bool {
    let task = parts.tasks.get(id);
    let is_scratch = task.is_some_and(|task| task.role() == Role::Scratch);
    if is_scratch {
        scheduling::end_and_advance(parts, id, End::Ran(Outcome::Cancelled));
    }
    is_scratch
}

fn kill_session_of(call: &Call, id: TaskId) {
    let mut parts = call.shared.lock();
    let task = parts.tasks.get(id).filter(|task| !task.has_ended());
    if let Some(name) = task.map(|task| task.session().to_owned()) {
        let how = "was killed by a forced cancel";
        lifecycle::stop(
            &mut parts,
            &name,
            how,
            Some(&call.caller),
            Afterwards::StayEnded,
        );
    }
}

fn report(call: &Call, attendance: &Attendance<'_>) -> Reply {
    let mut parts = call.shared.lock();
    let mut report = attendance.report(&mut parts, Ending::Always);
    match parts.tasks.get(attendance.task()) {
        // A failure is news, whereas any other end is what was asked for.
        Some(task) if task.state() == TaskState::Failed => {}
        Some(task) if task.has_ended() => report.reply.verdict = Verdict::Ok,
        Some(task) => {
            if task.prompt().is_none() {
                report.reply.notes.take(Topic::Standing);
            }
            report.reply.notes.say(render::task::not_stopped(task));
        }
        None => {}
    }
    drop(parts);
    report.finish()
}
