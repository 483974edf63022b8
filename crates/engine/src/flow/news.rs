//! Who hears of what. A task's end or prompt goes in a reply if a call is waiting for it, and
//! otherwise becomes an event.

use std::sync::Arc;

use repld_session::TaskId;

use crate::api::{Detail, Event, Front, Hint, Note, Reply, Topic, text};
use crate::clients::{Caller, Receipt};
use crate::components::Components;
use crate::inbox::{Draft, Room};
use crate::render;

const EVENT_PREVIEW: usize = 1500;
/// A shell command ends with these and with its own events. The rest are for `repld wait`.
const CONCERN_EVERY_SHELL: [&str; 4] = [
    "session_exited",
    "init_error",
    "storage_error",
    "project_moved",
];
/// A person sees these in a cell or as a question, so the chronicle leaves them out.
const SHOWN_IN_PLACE: [&str; 4] = [
    "task_done",
    "awaiting_input",
    "awaiting_human",
    "rolled_back",
];

pub fn publish(parts: &mut Components, draft: Draft) {
    publish_of(parts, None, draft);
}

/// `source` is the session that the event is about, in case it does not name one.
fn publish_of(parts: &mut Components, source: Option<&str>, draft: Draft) {
    let last = parts.inbox.last_id();
    parts.inbox.publish(draft, parts.clients.iter());
    for event in parts.inbox.recent_after(last) {
        if !SHOWN_IN_PLACE.contains(&event.kind.as_str()) {
            let session = source.or(event.meta.get("session").map(String::as_str));
            let before = parts.tasks.next_id();
            parts
                .chronicle
                .add(before, session, &event.kind, &event.content);
        }
    }
}

/// For an event that the code of a task has caused. It wakes that task's owner.
pub fn publish_from(parts: &mut Components, session: &str, source: TaskId, draft: Draft) {
    let task = parts
        .tasks
        .get(source)
        .filter(|task| task.session() == session);
    let starter = || Some(&parts.sessions.get(session)?.spec().starter);
    let draft = match task.map(|task| task.owner()).or_else(starter) {
        Some(owner) => draft.waking(owner.reader(), task.map(|task| task.id())),
        None => draft,
    };
    publish_of(parts, Some(session), draft);
}

pub fn announce_storage_trouble(parts: &mut Components) {
    if let Some(draft) = parts.inbox.take_trouble() {
        publish(parts, draft);
    }
}

/// Makes an event of a task's end or prompt, unless a reply has carried it or is about to.
pub fn announce(parts: &mut Components, id: TaskId) {
    let Some(task) = parts.tasks.get_mut(id) else {
        return;
    };
    let Some(reader) = task.take_announcement() else {
        return;
    };
    let Some(kind) = render::events::kind_for(task) else {
        return;
    };
    let mut text = String::new();
    let mut file = None;
    // Such a client reads no events, and gets the output with its next reply.
    if reader.hello().detail != Detail::Transcript {
        let transcript = task.transcript_mut();
        let since = transcript.pass_on();
        let output = transcript.output_mut();
        text = output.preview_without_path(&since, EVENT_PREVIEW);
        if output.unseen_bytes(&since) > EVENT_PREVIEW {
            file = output.saved_path().map(Into::into);
        }
    }
    let mut draft = render::events::of_task(task, kind, &text, &reader);
    if let Some(file) = file {
        draft = draft.cut_from(file);
    }
    publish(parts, draft);
}

/// Makes the unseen events the reply's output.
pub fn add_events(
    parts: &mut Components,
    reply: &mut Reply,
    caller: &Arc<Caller>,
    receipt: Receipt,
) {
    let left = carry(parts, reply, caller, receipt, &Room::WAIT, |_, _| true);
    reply.output = reply
        .events
        .iter()
        .map(|event| format!("{event}\n"))
        .collect();
    reply.notes.extend(left);
}

/// Ends a reply with what the client has not heard of: the person's cells, and events.
pub fn add_digest(
    parts: &mut Components,
    reply: &mut Reply,
    caller: &Arc<Caller>,
    receipt: Receipt,
) {
    let typed = parts.typed.take_untold(caller.reader());
    reply
        .notes
        .extend(render::session::typed_cells(parts, typed));
    if !reply.events.is_empty() {
        return;
    }
    let is_wanted = |event: &Event, is_own: bool| {
        *caller.front() != Front::Cli
            || is_own
            || CONCERN_EVERY_SHELL.contains(&event.kind.as_str())
    };
    let left = carry(parts, reply, caller, receipt, &Room::DIGEST, is_wanted);
    for event in &reply.events {
        reply.notes.add(Topic::Event, event.to_string());
    }
    reply.notes.extend(left);
}

/// Returns a note on the events that there was no room for.
fn carry(
    parts: &mut Components,
    reply: &mut Reply,
    caller: &Arc<Caller>,
    receipt: Receipt,
    room: &Room,
    is_wanted: impl Fn(&Event, bool) -> bool,
) -> Option<Note> {
    announce_storage_trouble(parts);
    let taken = parts.inbox.take(caller.reader(), receipt, room, is_wanted);
    for (event, about) in taken.events {
        if let Some(id) = about {
            parts.show_task(id, caller, receipt);
        }
        reply.events.push(event);
        reply.needs_confirming = true;
    }
    let text = text![
        format!("{} more unseen events: ", taken.left),
        Hint::WaitForEvents
    ];
    (taken.left > 0).then(|| Note::new(Topic::Other, text))
}

/// Says whether the reply to this call reached its user.
pub fn confirm(parts: &mut Components, receipt: Receipt, delivered: bool) {
    parts.inbox.settle(|other| other == receipt, delivered);
    for id in parts.sessions.running() {
        if let Some(prompt) = parts.tasks.get_mut(id).and_then(|task| task.prompt_mut()) {
            prompt.confirm(receipt, delivered);
        }
    }
}
