//! Whose prompt it is, and what becomes of input while one is open.

use std::sync::Arc;

use repld_session::{Asking, Command, TaskId};

use super::{news, scheduling};
use crate::api::PastAnswer;
use crate::clients::Caller;
use crate::components::Components;
use crate::tasks::{Deed, End};

/// The program wants input. Without `text`, the prompt is the last line of the task's output.
/// `typist` is the client whose keys led to it, if the task's own input did not.
pub fn open(
    parts: &mut Components,
    id: TaskId,
    asking: Asking,
    text: Option<String>,
    typist: Option<Arc<Caller>>,
) {
    let Some(task) = parts.tasks.change(id) else {
        return;
    };
    let text = text.unwrap_or_else(|| task.transcript().output().current_line());
    task.ask(asking, text, typist);
    if let Some(session) = parts.sessions.get(task.session()) {
        // Calls that wait in the queue are told what holds them.
        for held in parts.tasks.among(session.queue().waiting()) {
            held.wake_waiters();
        }
    }
    parts.inbox.retract(id);
    news::announce(parts, id);
}

/// The task no longer waits for input.
pub fn close(parts: &mut Components, id: TaskId) {
    let Some(task) = parts.tasks.change(id) else {
        return;
    };
    task.resume();
    let name = task.session().to_owned();
    parts.inbox.retract(id);
    scheduling::advance(parts, &name);
}

/// The task whose prompt input from `sender` meets: its own if it has one, else the oldest.
pub fn facing(parts: &Components, name: &str, sender: &Caller) -> Option<TaskId> {
    let own = parts
        .prompts(name)
        .find(|(_, prompt)| prompt.belongs_to(sender));
    let (task, _) = own.or_else(|| parts.prompts(name).next())?;
    Some(task.id())
}

/// The answer is never echoed or logged, as any answer may be a password. Unless it is known to be
/// one, it is kept in memory for an export, which judges it again.
pub fn answer(parts: &mut Components, id: TaskId, text: String, sender: &Arc<Caller>) {
    let Some(task) = parts.tasks.change(id) else {
        return;
    };
    let name = task.session().to_owned();
    let is_secret = task.prompt().is_some_and(|prompt| prompt.wants_secret());
    if let Some(prompt) = task.prompt() {
        let answer = PastAnswer {
            prompt: prompt.text().into(),
            text: (!is_secret).then(|| text.clone()),
            is_code: prompt.asking() == Asking::Continuation,
        };
        task.replay_mut().add_answer(answer);
    }
    task.take_input_from(sender);
    task.transcript_mut().output_mut().fresh_line();
    if task.is_owned_by(sender) {
        task.transcript_mut().mark_replied();
    }
    if is_secret {
        learn_secret(parts, &name, &text);
    }
    parts.invitations.take(&name, sender);
    if let Some(session) = parts.sessions.get(&name) {
        session.send(Command::Answer { task: id, text });
    }
    close(parts, id);
}

/// A copy that was sent too early, and is still queued, must not run as code.
pub(super) fn learn_secret(parts: &mut Components, name: &str, secret: &str) {
    let Some(session) = parts.sessions.get_mut(name) else {
        return;
    };
    session.add_secret(secret);
    let secrets = session.secrets();
    for id in session.queue().waiting() {
        if let Some(task) = parts.tasks.change(id) {
            task.mask_code(secrets);
        }
    }
    for id in session.queue().waiting_with(|code| secrets.has(code)) {
        let reason = "it was a secret, sent before its prompt".into();
        scheduling::end(parts, id, End::Dropped(reason));
    }
}

/// Keys go straight to a terminal, but a line that they end at a prompt is an answer too.
pub fn follow_keys(parts: &mut Components, name: &str, keys: &str, typist: &Arc<Caller>) {
    if let Some(session) = parts.sessions.get_mut(name) {
        session.set_typist(typist);
    }
    parts.invitations.take(name, typist);
    let Some(task) = facing(parts, name, typist).and_then(|id| parts.tasks.get_mut(id)) else {
        return;
    };
    let Some(line) = task
        .prompt_mut()
        .and_then(|prompt| prompt.follow_keys(keys))
    else {
        return;
    };
    if typist.front().is_person() {
        // They see the terminal itself, so the next prompt is still for the client to hear of.
        task.record(Deed::Answered, typist);
    } else {
        task.take_input_from(typist);
    }
    if !line.is_empty() {
        learn_secret(parts, name, &line);
    }
}

/// The task whose prompt would take these keys, though it is another client's. Anyone may use a
/// full-screen program.
pub fn barring_keys(parts: &Components, name: &str, typist: &Caller) -> Option<TaskId> {
    let id = facing(parts, name, typist)?;
    let prompt = parts.tasks.get(id)?.prompt()?;
    (!prompt.belongs_to(typist) && prompt.asking() != Asking::Screen).then_some(id)
}
