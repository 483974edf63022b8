//! Hears what an agent is doing, and tells it of its events in a line.

use std::time::Duration;

use repld_session::{Query, Variable};

use super::call::Call;
use super::{query, status, variables};
use crate::api::{Data, Push, Reply, Turn};
use crate::components::Components;
use crate::render;

/// Lets a call that was waiting for the event carry it first, so that it wakes no one.
const GRACE: Duration = Duration::from_millis(10);
/// An agent's start must not wait long for a session that holds the GIL.
const TIME_TO_LIST: Duration = Duration::from_millis(500);

pub async fn hear(call: &Call, turn: Turn) -> Reply {
    let reader = call.caller.reader();
    if !call.shared.read().inbox.has_place(reader) {
        return Reply::default();
    }
    match turn {
        Turn::Busy { will_wait } => {
            let mut parts = call.shared.lock();
            parts.inbox.mark_busy(reader);
            parts.inbox.set_woken_by_hooks(reader, will_wait);
            let pointer = render::waking::pointer(&parts.inbox.take_headlines(reader));
            let unread = parts.inbox.unread_headlines(reader).len();
            Reply::text(pointer).with_data(Data::Unread(unread))
        }
        Turn::Idle => wait_for_news(call).await,
        Turn::Forgot => recall(call).await,
        Turn::SubagentsEnded => {
            call.shared.lock().inbox.mark_subagents_ended(reader);
            Reply::default()
        }
        Turn::Ended => {
            call.shared.lock().inbox.mark_ended(reader);
            Reply::default()
        }
    }
}

/// The output is empty if there is no reason to wake the agent after all.
async fn wait_for_news(call: &Call) -> Reply {
    let reader = call.caller.reader();
    let receipt = call.receipt();
    if !call.shared.lock().inbox.mark_idle(&call.caller, receipt) {
        return nothing_to_wait_for("something already waits to wake this client");
    }
    if has_work(&call.shared.read(), call) {
        call.caller.offer(Push::AwaitingWork);
    }
    let is_dismissed = |parts: &Components| !parts.inbox.is_waiter(reader, receipt);
    let is_over = |parts: &Components| is_dismissed(parts) || parts.inbox.has_headlines(reader);
    loop {
        call.shared.until(is_over).await;
        tokio::time::sleep(GRACE).await;
        let mut parts = call.shared.lock();
        if is_dismissed(&parts) {
            return nothing_to_wait_for("hooks wake this client, or it has ended");
        }
        let headlines = parts.inbox.take_headlines(reader);
        if !headlines.is_empty() {
            parts.inbox.mark_busy(reader);
            return Reply::text(render::waking::pointer(&headlines));
        }
    }
}

fn nothing_to_wait_for(reason: &str) -> Reply {
    let mut reply = Reply::default();
    reply.notes.say(reason);
    reply
}

fn has_work(parts: &Components, call: &Call) -> bool {
    let sessions = parts.sessions.iter();
    let mut open = parts
        .tasks
        .among(sessions.flat_map(|(_, it)| it.open_tasks()));
    open.any(|task| task.is_owned_by(&call.caller))
}

async fn recall(call: &Call) -> Reply {
    let status = status::survey(call);
    let names = status.sessions.iter().map(|session| session.name.as_str());
    let namespaces = futures_util::future::join_all(names.map(|name| namespace(call, name))).await;
    let mut parts = call.shared.lock();
    parts.inbox.take_headlines(call.caller.reader());
    let unread = parts.inbox.unread_headlines(call.caller.reader());
    let text = render::waking::briefing(&status, &namespaces) + &render::waking::pointer(&unread);
    Reply::text(text.trim_end())
}

/// Empty if the session has none, or cannot say now.
async fn namespace(call: &Call, name: &str) -> Vec<Variable> {
    if !matches!(
        variables::has_namespace(&call.shared.read(), name),
        Ok(true)
    ) {
        return Vec::new();
    }
    let answer = query::ask(call, name, Query::Vars, TIME_TO_LIST).await;
    answer.unwrap_or_default()
}
