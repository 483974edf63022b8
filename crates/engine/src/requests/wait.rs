//! Looks at tasks and events without starting anything.

use std::time::Duration;

use repld_output::Mark;
use repld_session::aside;

use super::call::{Call, timeout};
use super::reporting::{Ending, PREVIEW, Report};
use crate::api::{Detail, GetTask, Reply, Verdict, Wait};
use crate::clients::Caller;
use crate::error::Error;
use crate::flow::news;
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
    let Some(name) = request.task_id else {
        return Ok(wait_for_event(call, patience).await);
    };
    let id = call.shared.read().tasks.find(&name)?.id();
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
    Ok(report.finish())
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
