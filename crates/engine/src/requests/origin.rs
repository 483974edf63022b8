//! The code in a session that asks something of the engine.

use std::sync::Arc;

use repld_sandbox::Sandbox;
use repld_session::TaskId;

use crate::clients::Caller;
use crate::components::Components;
use crate::flow::scheduling;
use crate::services::Refusal;
use crate::shared::Shared;
use crate::tasks::{Code, NewTask, Role};

#[derive(Clone)]
pub struct Origin {
    pub shared: Arc<Shared>,
    pub session: String,
    pub task: TaskId,
}

impl Origin {
    /// The client whose code this is.
    pub fn owner(&self) -> Result<Arc<Caller>, Refusal> {
        let parts = self.shared.read();
        let session = parts
            .sessions
            .get(&self.session)
            .ok_or_else(session_ending)?;
        let task = parts
            .tasks
            .get(self.task)
            .filter(|task| task.session() == self.session);
        Ok(task
            .map_or(&session.spec().starter, |task| task.owner())
            .clone())
    }

    pub fn sandbox(&self) -> Result<Option<Sandbox>, Refusal> {
        let parts = self.shared.read();
        let session = parts
            .sessions
            .get(&self.session)
            .ok_or_else(session_ending)?;
        Ok(session.spec().launch.sandbox.clone())
    }

    pub fn is_scratch(&self, parts: &Components) -> bool {
        let task = parts.tasks.get(self.task);
        task.is_some_and(|task| task.role() == Role::Scratch)
    }

    /// `text` without the secrets that this code must not show.
    pub fn mask(&self, text: &str) -> String {
        let secrets = self.shared.read().secrets_of(&self.session, self.task);
        secrets.mask(text).into()
    }

    /// Makes a task that the session runs by itself, for whoever owns the code that asked.
    pub fn begin_background(&self, role: Role, label: &str) -> Result<TaskId, Refusal> {
        let owner = self.owner()?;
        if self.is_scratch(&self.shared.read()) {
            let text = "a scratch cell's copy ends with it, and so would this; use a fork";
            return Err(Refusal::new("RuntimeError", text));
        }
        let code = Code::described(&self.mask(label));
        let new = NewTask {
            session: &self.session,
            role,
            owner: &owner,
            code,
        };
        scheduling::begin_background(&mut self.shared.lock(), new).ok_or_else(session_ending)
    }
}

fn session_ending() -> Refusal {
    Refusal::new("RuntimeError", "the session is ending")
}
