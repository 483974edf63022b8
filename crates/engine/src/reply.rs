//! Puts tasks into words, for replies and for events.

use repld_output::Mark;
use repld_session::{Asking, Outcome, TaskId};

use crate::api::{Front, Reply, Topic, Verdict};
use crate::client::Caller;
use crate::hints::{clip, duration};
use crate::news::{LATE_PREVIEW, late_note};
use crate::state::State;
use crate::tasks::{End, Phase, Task};

pub const PREVIEW: usize = 4096;
const IMAGES_PER_REPLY: usize = 4;

impl Caller {
    fn budget(&self, usual: usize) -> usize {
        if self.hello.whole_output {
            u32::MAX as usize
        } else {
            usual
        }
    }
}

impl Task {
    pub fn unshown_images(&self) -> &[std::path::PathBuf] {
        &self.images[self.images.len() - self.unshown_images..]
    }

    pub fn command_status(&self) -> Option<i32> {
        self.exit_status
            .filter(|_| matches!(self.end(), Some(End::Ran(_))))
    }

    pub fn ending(&self) -> String {
        let (id, took) = (self.id, duration(self.elapsed()));
        match self.end() {
            Some(End::Ran(Outcome::Ok)) | None => format!("{id} done in {took}"),
            Some(End::Ran(Outcome::Error)) => format!("{id} failed after {took}"),
            Some(End::Ran(Outcome::Cancelled)) => format!("{id} stopped after {took}; state kept"),
            Some(End::Dropped(reason)) => format!("{id} did not run: {reason}"),
            Some(End::Lost(reason) | End::Quit(reason) | End::Undone(reason)) => {
                format!("{id} ended: {reason}")
            }
        }
    }
}

impl State {
    /// A task's output from `since`, its images, and where it stands. `routine` leaves an ordinary end unsaid.
    pub fn task_reply(
        &mut self,
        id: TaskId,
        caller: &Caller,
        since: &Mark,
        routine: bool,
    ) -> Reply {
        let Some(task) = self.tasks.all.get_mut(&id) else {
            return Reply::error(
                Verdict::Refused,
                crate::Error::ForgottenTask(id.to_string()),
            );
        };
        let mut reply = Reply::text(task.output.preview(since, caller.budget(PREVIEW)));
        let unshown = task.unshown_images();
        let (earlier, shown) = unshown.split_at(unshown.len().saturating_sub(IMAGES_PER_REPLY));
        reply.images = shown.to_vec();
        if let [first, ..] = earlier {
            reply.notes.add(
                Topic::Warning,
                format!(
                    "[{} earlier image(s) not shown, saved from {} on]",
                    earlier.len(),
                    first.display()
                ),
            );
        }
        let is_console = caller.hello.front == Front::Console;
        // Someone else who looks takes nothing from the owner.
        if task.owner.reader == caller.reader
            || !(is_console || self.inbox.is_connected(task.owner.reader))
        {
            task.replied = task.output.mark();
            task.passed_on = task.output.mark();
            task.unshown_images = 0;
        }
        self.add_standing(&mut reply, id, caller, routine);
        reply
    }

    /// Adds where a task stands, and what else has happened in its session.
    pub fn add_standing(&mut self, reply: &mut Reply, id: TaskId, caller: &Caller, routine: bool) {
        self.tasks.put_away(id, &self.limits);
        let Some(task) = self.tasks.get(id) else {
            return;
        };
        let session = task.session.clone();
        reply.task = Some(task.summary());
        reply.verdict = match task.end() {
            None if self.is_held_by_prompt(id) => Verdict::Ok,
            None => Verdict::Running,
            Some(_) if task.failed() => Verdict::Failed,
            Some(_) => Verdict::Ok,
        };
        let gate = self
            .gates
            .iter()
            .find(|(_, open)| open.task == id)
            .map(|(number, _)| *number);
        if !(routine && matches!(task.end(), Some(End::Ran(Outcome::Ok | Outcome::Error)))) {
            let topic = if gate.is_some() {
                Topic::Gate
            } else {
                Topic::Standing
            };
            reply.notes.add(
                topic,
                format!("[{}]", self.standing(task, &caller.hello.front)),
            );
        }
        reply.notes.extend(
            task.command_status()
                .map(|status| format!("[exit status {status}]")),
        );
        if let Some(sandbox) = self
            .sessions
            .get(&session)
            .and_then(|slot| slot.launch.sandbox.as_ref())
        {
            let end = &reply.output[reply
                .output
                .floor_char_boundary(reply.output.len().saturating_sub(PREVIEW))..];
            if let Some(denial) = sandbox.policy.explain_denial(end) {
                reply.notes.add(Topic::Warning, format!("[{denial}]"));
            }
        }
        let mut mentioned = vec![id];
        if matches!(task.phase, Phase::Queued(_)) {
            mentioned.extend(self.sessions.get(&session).and_then(|slot| slot.front));
        }
        let remarks = self
            .tasks
            .all
            .get_mut(&id)
            .map(|task| std::mem::take(&mut task.remarks));
        reply.notes.extend(
            remarks
                .into_iter()
                .flatten()
                .map(|remark| format!("[{remark}]")),
        );
        if self.is_held_by_prompt(id)
            && let Some(asking) = self.asking(&session).map(|task| task.id)
        {
            self.tasks
                .all
                .get_mut(&asking)
                .into_iter()
                .for_each(|task| task.show_prompt_to(caller));
            mentioned.push(asking);
            self.inbox.mark_known(caller.reader, asking);
        }
        if self.inbox.mark_known(caller.reader, gate.unwrap_or(id)) {
            self.inbox_changed();
        }
        self.add_session_notes(reply, &session, caller, &mentioned);
    }

    /// Whether nothing will happen to this task until someone answers a prompt.
    pub fn is_held_by_prompt(&self, id: TaskId) -> bool {
        self.tasks.get(id).is_some_and(|task| match task.phase {
            Phase::Queued(_) => self.asking(&task.session).is_some(),
            _ => task.prompt().is_some(),
        })
    }

    fn standing(&self, task: &Task, front: &Front) -> String {
        let (id, slot) = (task.id, self.sessions.get(&task.session));
        let answer = front.answer(&task.session);
        match (&task.phase, self.asking(&task.session)) {
            (Phase::Ended(End::Lost(_), _), _)
                if let Some(offer) = self.offer_rollback(&task.session, front) =>
            {
                format!("{}. {offer}", task.ending())
            }
            (Phase::Ended(End::Lost(_), _), _)
                if slot.is_some_and(|slot| slot.program.starts_on_use()) =>
            {
                format!("{}. The next call starts afresh", task.ending())
            }
            (Phase::Ended(..), _) => task.ending(),
            (Phase::Asking { asking, prompt, .. }, _) => match asking {
                Asking::Question => {
                    format!("{id} is waiting for input at {prompt:?}; answer with {answer}")
                }
                Asking::Continuation => {
                    format!(
                        "{id} is waiting for input at the continuation prompt {prompt:?}; send the rest with {answer}"
                    )
                }
                Asking::Password => format!(
                    "{id} is waiting for input: a password, at {prompt:?}. A person can type it after `repld attach {}`; \
                     or answer with {answer}, which is not logged",
                    task.session
                ),
                Asking::Screen => {
                    format!(
                        "{id} is a full-screen program; send keys with {}",
                        front.screen(&task.session)
                    )
                }
            },
            (Phase::Queued(_), Some(asking)) => format!(
                "{id} is held: {0} is waiting for input at {1:?}. Your next {answer} answers that; or {2}",
                asking.id,
                asking.prompt().unwrap_or_default(),
                front.cancel(asking.id),
            ),
            (Phase::Queued(_), None) => match slot
                .and_then(|slot| slot.front)
                .and_then(|id| self.tasks.get(id))
            {
                Some(ahead) => format!(
                    "{id} is queued behind {} ({}); {} or {}",
                    ahead.id,
                    ahead.label(),
                    front.wait_for(id),
                    front.cancel(ahead.id)
                ),
                None => format!(
                    "{id} is queued until its session has restarted; {}",
                    front.wait_for(id)
                ),
            },
            (Phase::Running, _)
                if let Some(open) = self.gates.values().find(|open| open.task == id) =>
            {
                let gate = clip(&open.gate.to_string(), 1000).into_owned();
                format!(
                    "{id} is waiting at gate {gate}. {}. Tell them, then {}",
                    open.gate.how_to_answer(),
                    front.wait_for(id)
                )
            }
            (Phase::Running, _) => {
                format!(
                    "{id} is still running after {}; {} or cancel",
                    duration(task.elapsed()),
                    front.wait_for(id)
                )
            }
        }
    }

    pub fn add_session_notes(
        &mut self,
        reply: &mut Reply,
        name: &str,
        caller: &Caller,
        mentioned: &[TaskId],
    ) {
        let Some(slot) = self
            .sessions
            .get_mut(name)
            .filter(|_| caller.hello.front != Front::Console)
        else {
            return;
        };
        if let Some((task, stack)) = slot
            .blocked
            .as_ref()
            .filter(|_| reply.verdict == Verdict::Running)
        {
            reply.notes.push(format!(
                "[{task} blocks the event loop at:\n{}]",
                stack.trim_end()
            ));
        }
        let changed = slot.take_changed_modules();
        if !changed.is_empty() {
            let names = clip(&changed.join(", "), 300).into_owned();
            reply.notes.add(
                Topic::Warning,
                format!("[changed on disk since import: {names}; importlib.reload, or restart]"),
            );
        }
        let others = slot
            .running
            .iter()
            .filter(|id| !mentioned.contains(id))
            .filter_map(|id| self.tasks.get(*id));
        let others: Vec<_> = others
            .filter(|task| task.overdue)
            .map(|task| task.id.to_string())
            .collect();
        if !others.is_empty() {
            reply.notes.push(format!(
                "[still running: {}]",
                clip(&others.join(", "), 100)
            ));
        }

        let agents = self
            .clients
            .iter()
            .filter(|client| matches!(client.hello.front, Front::Mcp { .. }));
        let listening: Vec<_> = agents.map(|client| client.reader).collect();
        let late = self.take_late_output(name, caller.budget(LATE_PREVIEW), |task| {
            let is_ours =
                task.owner.reader == caller.reader || !listening.contains(&task.owner.reader);
            is_ours && task.attended_by.is_empty() && Some(&task.id) != mentioned.first()
        });
        if caller.hello.whole_output {
            reply.output.insert_str(
                0,
                &late.into_iter().map(|(_, text)| text).collect::<String>(),
            );
        } else {
            reply.notes.extend(late.iter().map(late_note));
        }
    }
}
