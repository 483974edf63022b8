//! What the engine does when a session reports.

use std::os::unix::process::ExitStatusExt;
use std::sync::Weak;

use repld_session::{Exit, Input, Observer, Outcome, Report, Signal, TaskId};

use crate::Engine;
use crate::inbox::Draft;
use crate::slot::{Afterwards, Life, ModuleFile};
use crate::state::State;
use crate::tasks::{End, Phase, Role, Task};

pub struct SlotObserver {
    pub engine: Weak<Engine>,
    pub name: String,
}

impl Observer for SlotObserver {
    fn report(&self, report: Report<'_>) {
        if let Some(engine) = self.engine.upgrade() {
            engine.lock().hear(&self.name, report);
        }
    }
}

impl State {
    fn hear(&mut self, name: &str, report: Report<'_>) {
        match report {
            Report::Output { task, bytes } => {
                self.add_output(name, task, |task| task.output.write(bytes))
            }
            Report::FreshLine(task) => self.add_output(name, task, |task| task.output.fresh_line()),
            Report::Image { task, png } => {
                let folder = self.tasks.folder.clone();
                self.add_output(name, task, |task| task.add_image(png, &folder));
            }
            Report::Ready { pid, program } => {
                let Some(slot) = self.sessions.get_mut(name) else {
                    return;
                };
                slot.life = match std::mem::replace(&mut slot.life, Life::Ended(String::new())) {
                    Life::Starting(session) | Life::Live { session, .. } => Life::Live {
                        session,
                        pid,
                        description: program,
                    },
                    life => life,
                };
                self.changed();
            }
            Report::Signal(signal) => self.hear_signal(name, signal),
            Report::Checkpoint { task, pid } => self.add_checkpoint(name, task, pid),
            Report::Crashed(exit) => self.hear_exit(name, &exit, true),
            Report::Exited(exit) => self.hear_exit(name, &exit, false),
        }
    }

    fn add_output(&mut self, name: &str, id: TaskId, add: impl FnOnce(&mut Task)) {
        let id = if self.tasks.get(id).is_some_and(|task| task.session == name) {
            Some(id)
        } else {
            self.stray(name)
        };
        let Some((task, slot)) = id
            .and_then(|id| self.tasks.change(id))
            .zip(self.sessions.get_mut(name))
        else {
            return;
        };
        add(task);
        slot.talking.insert(task.id);
        // Each talking task may hold a descriptor and a buffer.
        if slot.talking.len() > 32 {
            task.output.close();
        }
        self.signals.activity.notify_waiters();
    }

    fn stray(&mut self, name: &str) -> Option<TaskId> {
        let slot = self.sessions.get(name)?;
        if let Some(kept) = slot.stray.filter(|id| self.tasks.get(*id).is_some()) {
            return Some(kept);
        }
        let starter = slot.starter.clone();
        let task = self.add_task(
            name,
            Role::Stray,
            &starter,
            Input::Code("(background output)".into()),
        );
        task.phase = Phase::Ended(End::Ran(Outcome::Ok), Default::default());
        task.announced = true;
        let id = task.id;
        self.tasks.ended.push_back(id);
        self.sessions.get_mut(name)?.stray = Some(id);
        Some(id)
    }

    fn hear_signal(&mut self, name: &str, signal: Signal) {
        let Some(slot) = self.sessions.get_mut(name) else {
            return;
        };
        match signal {
            Signal::Suspended { task }
            | Signal::WantsInput { task, .. }
            | Signal::Resumed { task }
            | Signal::Remark { task, .. }
            | Signal::ExitStatus { task, .. }
            | Signal::Done { task, .. }
                if !slot.running.contains(&task) && !slot.background.contains_key(&task) => {}
            Signal::Suspended { task } => {
                self.tasks
                    .change(task)
                    .into_iter()
                    .for_each(|task| task.suspended = true);
                self.advance(name);
            }
            Signal::Remark { task, text } => self
                .tasks
                .change(task)
                .into_iter()
                .for_each(|task| task.remarks.push(text.clone())),
            Signal::ExitStatus { task, status } => self
                .tasks
                .change(task)
                .into_iter()
                .for_each(|task| task.exit_status = Some(status)),
            Signal::Resumed { task } => {
                self.tasks
                    .change(task)
                    .into_iter()
                    .for_each(|task| task.phase = Phase::Running);
                self.inbox.retract(task);
                self.changed();
            }
            Signal::WantsInput {
                task: id,
                asking,
                prompt,
            } => {
                let Some(task) = self.tasks.change(id) else {
                    return;
                };
                task.phase = Phase::Asking {
                    asking,
                    prompt: prompt.unwrap_or_else(|| task.output.current_line()),
                    shown_to: Vec::new(),
                };
                task.announced = false;
                slot.queue
                    .iter()
                    .filter_map(|held| self.tasks.get(*held))
                    .for_each(|held| held.turn.notify_waiters());
                self.announce(id);
                self.changed();
            }
            Signal::Done { task, outcome } => {
                // A task that is interrupted only so that its session can stop is lost with that session.
                if outcome == Outcome::Ok || slot.session().is_some() {
                    self.end_task(task, End::Ran(outcome));
                    self.advance(name);
                }
            }
            Signal::Notify { content, mut meta } => {
                let kind = meta.remove("kind").unwrap_or_else(|| "notify".into());
                self.publish(
                    meta.into_iter()
                        .fold(Draft::new(&kind, content), |draft, (key, value)| {
                            draft.with(&key, value)
                        }),
                );
            }
            Signal::BackgroundError { task, text } => {
                self.publish(
                    Draft::new("bg_task_error", text)
                        .with("session", name)
                        .with("task_id", task),
                );
            }
            Signal::Blocked { task, stack } => {
                let content = format!(
                    "Code of {task} blocks the event loop of session {name}, so no cell, server or trigger runs:\n{stack}"
                );
                slot.blocked = Some((task, stack));
                // A reply that is still to come will say the same.
                if self
                    .tasks
                    .get(task)
                    .is_none_or(|task| task.attended_by.is_empty())
                {
                    self.publish(
                        Draft::new("loop_blocked", content)
                            .with("session", name)
                            .with("task_id", task),
                    );
                }
            }
            Signal::Call { id, task, call } => self.serve(name, task, id, call),
            Signal::Withdraw { id } => drop(slot.calls.remove(&id)),
            Signal::Unblocked {} => slot.blocked = None,
            Signal::Imported {
                name: module,
                path,
                modified,
                size,
            } => {
                // Confined code must learn nothing of files outside, not even whether they have changed.
                if slot.launch.sandbox.is_none()
                    || path.canonicalize().is_ok_and(|path| {
                        path.starts_with(&self.folders.project)
                            && path.extension().is_some_and(|end| end == "py")
                    })
                {
                    slot.modules.insert(
                        module,
                        ModuleFile {
                            path,
                            modified,
                            size,
                        },
                    );
                }
            }
        }
    }

    fn hear_exit(&mut self, name: &str, exit: &Exit, has_checkpoints: bool) {
        let Some(slot) = self.sessions.get_mut(name) else {
            return;
        };
        let (how, by, then) = match &slot.life {
            Life::Stopping { how, by, then, .. } => (how.clone(), *by, *then),
            _ => (exit.to_string(), None, Afterwards::StayEnded),
        };
        let was_asked = matches!(slot.life, Life::Stopping { .. });
        if has_checkpoints && then != Afterwards::StayEnded {
            // The stop that is on its way ends the rest.
            return;
        }
        match std::mem::replace(&mut slot.life, Life::Ended(how.clone())) {
            Life::Starting(session)
            | Life::Live { session, .. }
            | Life::Stopping { session, .. }
                if has_checkpoints =>
            {
                slot.life = Life::Crashed {
                    session,
                    how: how.clone(),
                };
            }
            _ => slot.checkpoints.clear(),
        }
        slot.blocked = None;
        slot.modules.clear();
        slot.calls.clear();
        let running: Vec<TaskId> = slot.running.iter().copied().collect();
        let background: Vec<TaskId> = slot.background.keys().copied().collect();
        let has_quit =
            slot.program.has_terminal() && matches!(exit, Exit::Status(status) if status.success());
        let lost = if has_checkpoints {
            "state lost since its checkpoint"
        } else {
            "state lost"
        };
        let loss = format!("session {name} {how}; {lost}");
        if !was_asked || has_checkpoints {
            self.drop_queue(name, &loss);
        }

        // Those who asked for this, or are about to read it in a reply, are told once.
        let attended = running
            .iter()
            .filter_map(|id| self.tasks.get(*id))
            .filter(|task| !task.attended_by.is_empty());
        let told: Vec<_> = attended.map(|task| task.owner.reader).chain(by).collect();
        for id in running.iter().chain(&background) {
            if let (Some(task), Exit::Status(status)) = (self.tasks.change(*id), exit) {
                task.exit_status = status.code().or(status.signal().map(|signal| 128 + signal));
            }
            self.end_task(
                *id,
                if has_quit {
                    End::Quit(format!("session {name} {how}"))
                } else {
                    End::Lost(loss.clone())
                },
            );
        }
        let mut content = format!("Session {name} {how}; {lost}.");
        content.extend(
            self.offer_rollback(name, &self.sessions[name].starter.hello.front)
                .map(|offer| format!(" {offer}.")),
        );
        if !background.is_empty() {
            content += &format!(
                " Its {} trigger(s) and deferred task(s) ended with it.",
                background.len()
            );
        }
        if running.is_empty() {
            content += &self.last_words(name);
        }
        self.publish(
            Draft::new("session_exited", content)
                .with("session", name)
                .known_to(told),
        );

        let has_work = self
            .sessions
            .get(name)
            .is_some_and(|slot| !slot.queue.is_empty());
        if !self.closing && (has_work || then == Afterwards::StartAgain) {
            self.launch(name);
        } else if then == Afterwards::Remove {
            self.sessions.remove(name);
        }
        self.inbox_changed();
    }
}
