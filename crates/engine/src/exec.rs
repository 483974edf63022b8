//! Sends an input to a session, as new work or as the answer to a prompt.

use std::time::Duration;

use bytesize::ByteSize;
use repld_session::{Command, Input, Lane, TaskId};

use crate::Error;
use crate::api::{Exec, Front, MAIN, Reply, ToolCall, USUAL_TIMEOUT};
use crate::client::{Call, timeout};
use crate::state::State;
use crate::tasks::{Phase, Role};

/// How many of the console's cells an agent can be told of.
pub const TYPED_CELLS: usize = 100;

/// While it lives, a task's end or prompt is this call's to report, and makes no event.
pub(crate) struct Attendance<'a> {
    call: &'a Call,
    pub task: TaskId,
    pub reported: bool,
}

impl<'a> Attendance<'a> {
    pub fn begin(call: &'a Call, state: &mut State, id: TaskId) -> Self {
        if let Some(task) = state
            .tasks
            .all
            .get_mut(&id)
            .filter(|task| task.owner.reader == call.caller.reader)
        {
            task.attended_by.push(call.receipt());
        }
        Self {
            call,
            task: id,
            reported: false,
        }
    }
}

impl Drop for Attendance<'_> {
    fn drop(&mut self) {
        let mut state = self.call.engine.lock();
        let Some(task) = state.tasks.all.get_mut(&self.task) else {
            return;
        };
        let attending = task
            .attended_by
            .extract_if(.., |receipt| *receipt == self.call.receipt())
            .count()
            > 0;
        task.announced |=
            attending && self.reported && (task.end().is_some() || task.prompt().is_some());
        if task.end().is_none() && !(self.reported && task.prompt().is_some()) {
            task.overdue = true;
        }
        let session = task.session.clone();
        state.announce(self.task);
        state.advance(&session);
    }
}

impl Call {
    pub(crate) async fn exec(
        &self,
        Exec {
            code,
            timeout: seconds,
            session,
            parallel,
        }: Exec,
    ) -> Result<Reply, Error> {
        // From a file that an editor on Windows saved.
        let code = code
            .strip_prefix('\u{feff}')
            .map(Into::into)
            .unwrap_or(code);
        self.send(
            code.len(),
            Input::Code(code),
            session,
            parallel,
            timeout(seconds)?,
        )
        .await
    }

    pub(crate) async fn call_tool(&self, tool: ToolCall) -> Result<Reply, Error> {
        let size = tool.arguments.to_string().len();
        self.send(
            size,
            Input::Tool(serde_json::json!(tool)),
            MAIN.into(),
            false,
            Duration::from_secs(USUAL_TIMEOUT.into()),
        )
        .await
    }

    async fn send(
        &self,
        size: usize,
        input: Input,
        session: String,
        parallel: bool,
        patience: Duration,
    ) -> Result<Reply, Error> {
        let limit = self.caller.hello.limits.max_input();
        if size as u64 > limit {
            return Err(Error::InputTooLarge(ByteSize(size as u64), ByteSize(limit)));
        }
        let attendance = {
            let mut state = self.engine.lock();
            let id = state.submit(input, session, parallel, self)?;
            Attendance::begin(self, &mut state, id)
        };
        Ok(self.attend(attendance, patience).await)
    }

    /// Waits for a task, and reports on it.
    pub(crate) async fn attend(&self, mut attendance: Attendance<'_>, patience: Duration) -> Reply {
        let id = attendance.task;
        self.wait_for_task(id, patience).await;
        let mut state = self.engine.lock();
        let since = state
            .tasks
            .get(id)
            .map(|task| task.replied.clone())
            .unwrap_or_default();
        let reply = state.task_reply(id, &self.caller, &since, true);
        attendance.reported = state
            .tasks
            .get(id)
            .is_some_and(|task| task.end().is_some() || task.prompt().is_some());
        drop(state);
        reply
    }

    pub(crate) async fn wait_for_task(&self, id: TaskId, patience: Duration) {
        let settled = async {
            loop {
                let signal = {
                    let state = self.engine.lock();
                    let open = state
                        .tasks
                        .get(id)
                        .filter(|task| task.end().is_none() && !state.is_held_by_prompt(id));
                    let Some(task) = open else { return };
                    let is_queued = matches!(task.phase, Phase::Queued(_));
                    if is_queued {
                        &task.turn
                    } else {
                        &state.signals.changed
                    }
                    .clone()
                    .notified_owned()
                };
                signal.await;
            }
        };
        let describe = |state: &State| {
            let task = state.tasks.get(id);
            task.map(|task| format!("{id} {} {}", task.state(), task.output.current_line()))
                .unwrap_or_default()
        };
        self.wait_on(patience, settled, describe).await;
    }
}

impl State {
    fn submit(
        &mut self,
        input: Input,
        session: String,
        parallel: bool,
        call: &Call,
    ) -> Result<TaskId, Error> {
        self.ensure_live(&session, &call.caller)?;
        let was_shown = |phase: &Phase| matches!(phase, Phase::Asking { shown_to, .. } if shown_to.contains(&call.caller.viewer()));
        if !parallel
            && let Input::Code(text) = &input
            && let Some(id) = self
                .asking(&session)
                .filter(|task| was_shown(&task.phase))
                .map(|task| task.id)
        {
            self.answer(id, text.clone());
            return Ok(id);
        }

        let slot = &self.sessions[&session];
        if parallel && !slot.program.is_python() {
            return Err(Error::NotPython(session, "side thread for `parallel`"));
        }
        let lane = if parallel && slot.session().is_some() {
            Lane::Side
        } else {
            Lane::Front
        };
        let ahead = slot.queue.back().copied().or(slot.front);
        let follows = ahead.filter(|id| {
            self.tasks
                .get(*id)
                .is_some_and(|task| task.attended_by.is_empty())
        });
        let task = self.add_task(&session, Role::Cell, &call.caller, input);
        task.follows = follows;
        let id = task.id;
        if *call.front() == Front::Console {
            self.typed.push_back((id, Vec::new()));
            self.typed
                .drain(..self.typed.len().saturating_sub(TYPED_CELLS));
        }
        if lane == Lane::Side {
            self.start_task(id, lane);
        } else if let Some(slot) = self.sessions.get_mut(&session) {
            slot.queue.push_back(id);
            self.advance(&session);
        }
        Ok(id)
    }

    /// The answer is not echoed, as it may be a password.
    fn answer(&mut self, id: TaskId, text: String) {
        let Some(task) = self.tasks.change(id) else {
            return;
        };
        task.phase = Phase::Running;
        task.remarks.clear();
        task.output.fresh_line();
        task.replied = task.output.mark();
        task.passed_on = task.output.mark();
        self.sessions[&task.session].send(Command::Answer { task: id, text });
        self.inbox.retract(id);
    }
}
