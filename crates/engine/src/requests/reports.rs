//! What the engine does when a session reports.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use repld_session::{Observer, Outcome, Report, Signal, TaskId, aside_if_large};

use super::admission::limit_hold_of_init;
use super::origin::Origin;
use super::{output, services};
use crate::components::Components;
use crate::flow::{self, checkpoints, lifecycle, news, prompts, scheduling};
use crate::inbox::Draft;
use crate::render;
use crate::shared::Shared;
use crate::tasks::{End, Role, Task, Traceback};

/// Hears one process of one session.
pub struct Listener {
    shared: Weak<Shared>,
    name: String,
}

impl Listener {
    pub fn shared(&self) -> Option<Arc<Shared>> {
        self.shared.upgrade()
    }

    pub fn new(shared: Weak<Shared>, name: &str) -> Self {
        Self {
            shared,
            name: name.into(),
        }
    }
}

impl Observer for Listener {
    fn report(&self, report: Report<'_>) {
        let Some(shared) = self.shared.upgrade() else {
            return;
        };
        let name = &self.name;
        let task_for = |claimed| flow::output::task_for(&mut shared.lock(), name, claimed);
        match report {
            Report::Output { task, bytes } => {
                if let Some(id) = task_for(task) {
                    output::write(&shared, id, bytes);
                }
            }
            Report::Image { task, png, tag } => {
                if let Some(id) = task_for(task) {
                    output::add_tagged_image(&shared, id, png, tag);
                }
            }
            Report::Block { task, block } => {
                flow::output::begin_block(&mut shared.lock(), name, task, block);
            }
            Report::FreshLine(task) => flow::output::fresh_line(&mut shared.lock(), name, task),
            Report::Ready { pid, program } => hear_ready(&shared, name, pid, program),
            Report::Signal(signal) => self.hear_signal(shared, signal),
            Report::Checkpoint { task, pid } => {
                checkpoints::hear_checkpoint(&mut shared.lock(), name, task, pid)
            }
            Report::Crashed(exit) => lifecycle::hear_exit(&mut shared.lock(), name, &exit, true),
            Report::Exited(exit) => lifecycle::hear_exit(&mut shared.lock(), name, &exit, false),
        }
    }
}

impl Listener {
    fn hear_signal(&self, shared: Arc<Shared>, signal: Signal) {
        let name = &self.name;
        let origin = |task| Origin {
            shared: shared.clone(),
            session: name.clone(),
            task,
        };
        match signal {
            Signal::Notify {
                task,
                content,
                meta,
            } => {
                let size = content.len() + meta.values().map(String::len).sum::<usize>();
                let draft = aside_if_large(size, || {
                    notification(&content, meta, |text| origin(task).mask(text))
                });
                news::publish_from(&mut shared.lock(), name, task, draft);
            }
            Signal::BackgroundError { task, text } => {
                let draft = aside_if_large(text.len(), || {
                    render::events::background_error(name, task, &origin(task).mask(&text))
                });
                news::publish_from(&mut shared.lock(), name, task, draft);
            }
            Signal::Blocked { task, stack } => {
                let stack = origin(task).mask(&stack);
                hear_blocked(&mut shared.lock(), name, task, stack);
            }
            Signal::Html { task, html, tag } => {
                let id = flow::output::task_for(&mut shared.lock(), name, task);
                if let Some(id) = id {
                    output::add_html(&shared, id, tag, || origin(task).mask(&html));
                }
            }
            Signal::Traceback { task, short, full } => {
                let as_output =
                    |text: &str| origin(task).mask(&repld_output::clean(text.as_bytes()));
                let traceback = aside_if_large(short.len() + full.len(), || {
                    Traceback::new(as_output(&short), as_output(&full))
                });
                hear_traceback(&mut shared.lock(), name, task, traceback);
            }
            Signal::Call { id, task, call } => services::serve(&origin(task), id, call),
            signal => hear_change(&mut shared.lock(), name, signal),
        }
    }
}

fn notification(
    content: &str,
    mut meta: BTreeMap<String, String>,
    mask: impl Fn(&str) -> String,
) -> Draft {
    let kind = meta.remove("kind").unwrap_or_else(|| "notify".into());
    let mut draft = Draft::new(&mask(&kind), &mask(content));
    for (key, value) in meta {
        draft = draft.with(&key, mask(&value));
    }
    draft
}

fn hear_ready(shared: &Arc<Shared>, name: &str, pid: i32, description: String) {
    let mut parts = shared.lock();
    let parts = &mut *parts;
    let Some(session) = parts.sessions.get_mut(name) else {
        return;
    };
    session.mark_ready(pid, description);
    for task in parts
        .tasks
        .among(session.open_tasks())
        .filter(|task| task.role() == Role::Init)
    {
        limit_hold_of_init(shared, task.id());
    }
}

fn hear_blocked(parts: &mut Components, name: &str, id: TaskId, stack: String) {
    // A reply that is still to come will say the same.
    if !parts.tasks.get(id).is_some_and(Task::is_attended) {
        news::publish_from(
            parts,
            name,
            id,
            render::events::loop_blocked(name, id, &stack),
        );
    }
    if let Some(session) = parts.sessions.get_mut(name) {
        session.set_blocked(Some((id, stack)));
    }
}

fn hear_traceback(parts: &mut Components, name: &str, id: TaskId, traceback: Traceback) {
    let task = parts.tasks.get_mut(id);
    if let Some(task) = task.filter(|task| task.session() == name) {
        task.transcript_mut().keep_traceback(traceback);
    }
}

/// The signals that only change what we know.
fn hear_change(parts: &mut Components, name: &str, signal: Signal) {
    let Some(session) = parts.sessions.get_mut(name) else {
        return;
    };
    match signal {
        // A program speaks only for the tasks that it has in hand.
        Signal::Suspended { task }
        | Signal::WantsInput { task, .. }
        | Signal::Resumed { task }
        | Signal::Remark { task, .. }
        | Signal::Fact { task, .. }
        | Signal::ExitStatus { task, .. }
        | Signal::Done { task, .. }
            if !session.is_working_on(task) => {}
        Signal::Suspended { task } => {
            if let Some(task) = parts.tasks.get_mut(task) {
                task.suspend();
            }
            scheduling::advance(parts, name);
        }
        Signal::WantsInput {
            task,
            asking,
            prompt,
            is_inherited,
        } => {
            session.bring_forward(task);
            let prompt = prompt.map(|text| session.secrets().mask(&text).into());
            let typist = session.typist().filter(|_| is_inherited).cloned();
            prompts::open(parts, task, asking, prompt, typist);
        }
        Signal::Resumed { task } => prompts::close(parts, task),
        Signal::Remark { task, text } => {
            if let Some(task) = parts.tasks.get_mut(task) {
                task.add_remark(session.secrets().mask(&text).into());
            }
        }
        Signal::Fact { task, fact } => {
            if let Some(task) = parts.tasks.get_mut(task) {
                task.replay_mut().add_fact(fact);
            }
        }
        Signal::ExitStatus { task, status } => {
            if let Some(task) = parts.tasks.get_mut(task) {
                task.set_exit_status(status);
            }
        }
        // A task that is interrupted only so that its session can stop is lost with that session.
        Signal::Done { outcome, .. } if outcome != Outcome::Ok && !session.life().is_running() => {}
        Signal::Done { task, outcome } => {
            scheduling::end(parts, task, End::Ran(outcome));
            scheduling::advance(parts, name);
        }
        Signal::ProcessesLeft { task, text } => {
            let mut draft = render::events::processes_left(name, task, &text);
            if let Some(task) = parts.tasks.get(task).filter(|task| task.session() == name) {
                draft = draft.to(task.owner().reader());
            }
            news::publish(parts, draft);
        }
        Signal::Withdraw { id } => session.remove_call(id),
        Signal::Unblocked {} => session.set_blocked(None),
        Signal::Stale { text } => {
            session.set_stale(text.map(|text| session.secrets().mask(&text).into()));
        }
        Signal::Notify { .. }
        | Signal::BackgroundError { .. }
        | Signal::Blocked { .. }
        | Signal::Html { .. }
        | Signal::Traceback { .. }
        | Signal::Call { .. } => {}
    }
}
