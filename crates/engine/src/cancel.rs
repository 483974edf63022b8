//! Interrupts a task, and checks that it stopped.

use std::time::Duration;

use repld_session::{Command, Outcome, TaskId};

use crate::Error;
use crate::api::{Cancel, MAIN, R, Reply, Topic, Verdict};
use crate::client::Call;
use crate::exec::Attendance;
use crate::inbox::Receipt;
use crate::slot::Afterwards;
use crate::state::State;
use crate::tasks::{End, Phase, Role};

/// Long enough for ordinary clean-up in `finally` blocks.
const TIME_TO_STOP: Duration = Duration::from_secs(1);
const TIME_TO_DIE: Duration = Duration::from_secs(5);

impl Call {
    pub(crate) async fn cancel(&self, cancel: Cancel) -> Result<Reply, Error> {
        let (id, mut attendance) = {
            let mut state = self.engine.lock();
            let id = match (&cancel.task_id, cancel.session.as_deref()) {
                (Some(name), _) => state.tasks.find(name, self.front())?,
                (None, name) => match state.foremost(name.unwrap_or(MAIN), self)? {
                    Some(id) => id,
                    None => {
                        let others = state
                            .open_work()
                            .unwrap_or("A trigger is cancelled by its task id".into());
                        return Ok(Reply::text(format!(
                            "Nothing is running in {}. {others}.",
                            name.unwrap_or(MAIN)
                        )));
                    }
                },
            };
            if let Some(task) = state.tasks.get(id).filter(|task| task.end().is_some()) {
                return Ok(Reply::text(format!(
                    "{id} had already ended ({}).",
                    task.state()
                )));
            }
            let attendance = Attendance::begin(self, &mut state, id);
            state.interrupt(id);
            (id, attendance)
        };
        let has_ended =
            |state: &mut State| state.tasks.get(id).is_none_or(|task| task.end().is_some());
        let stopped = self
            .wait_until(TIME_TO_STOP, has_ended, |_| "interrupting".into())
            .await;
        if !stopped && cancel.force {
            self.engine.lock().kill_session_of(id, self);
            self.wait_until(TIME_TO_DIE, has_ended, |_| "killing".into())
                .await;
        }

        let mut state = self.engine.lock();
        let since = state
            .tasks
            .get(id)
            .map(|task| task.replied.clone())
            .unwrap_or_default();
        let mut reply = state.task_reply(id, &self.caller, &since, false);
        attendance.reported = true;
        match state.tasks.get(id).and_then(|task| task.end()) {
            Some(End::Ran(Outcome::Error)) => {}
            Some(_) => reply.verdict = Verdict::Ok,
            None if reply.verdict == Verdict::Running => {
                reply.notes.take(Topic::Standing);
                reply.notes.push(format!(
                    "[{id} did not stop: it is in a call that cannot be interrupted, or it caught the interrupt. \
                     {} kills the session, and loses its state]",
                    self.front().force(id)
                ));
            }
            None => reply.notes.push(format!(
                "[{id} did not stop: the program asks again. Answer it, or {}]",
                self.front().force(id)
            )),
        }
        drop(state);
        Ok(reply)
    }
}

impl State {
    /// The task that a person at this session would interrupt.
    fn foremost(&self, name: &str, call: &Call) -> Result<Option<TaskId>, Error> {
        match self.sessions.get(name) {
            Some(slot) => {
                let cell = self
                    .asking(name)
                    .map(|task| task.id)
                    .or(slot.front)
                    .or(slot.running.last().copied());
                let is_deferred = |id: &TaskId| {
                    self.tasks
                        .get(*id)
                        .is_some_and(|task| task.role == Role::Deferred)
                };
                Ok(cell.or_else(|| slot.background.keys().copied().rfind(is_deferred)))
            }
            None if [MAIN, R].contains(&name) => Ok(None),
            None => Err(self.unknown_session(name, call.front())),
        }
    }

    fn interrupt(&mut self, id: TaskId) {
        let Some(task) = self.tasks.change(id) else {
            return;
        };
        match task.phase {
            Phase::Queued(_) => {
                self.end_task(id, End::Dropped("it was cancelled while queued".into()))
            }
            Phase::Ended(..) => {}
            _ => {
                task.phase = Phase::Running;
                self.sessions[&task.session].send(Command::Interrupt(id));
            }
        }
    }

    pub(crate) fn interrupt_started_by(&mut self, is_call: impl Fn(&Receipt) -> bool) {
        if let Some(id) = self
            .tasks
            .all
            .values()
            .rev()
            .find(|task| task.attended_by.iter().any(&is_call))
            .map(|task| task.id)
        {
            self.interrupt(id);
        }
    }

    fn kill_session_of(&mut self, id: TaskId, call: &Call) {
        if let Some(name) = self.tasks.get(id).map(|task| task.session.clone()) {
            self.stop(
                &name,
                "was killed by a forced cancel",
                Some(call.caller.reader),
                Afterwards::StayEnded,
            );
        }
    }
}
