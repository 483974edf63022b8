//! The components that share the engine's lock. Each keeps its own state private, and knows
//! nothing of the others'.

use repld_session::TaskId;

use crate::api::TaskState;
use crate::clients::Clients;
use crate::inbox::Inbox;
use crate::services::Gates;
use crate::sessions::Sessions;
use crate::tasks::{Prompt, Task, Tasks};
use crate::typed::Typed;

pub struct Components {
    pub clients: Clients,
    pub sessions: Sessions,
    pub tasks: Tasks,
    pub inbox: Inbox,
    pub gates: Gates,
    pub typed: Typed,
}

/// Questions that take both sessions and tasks to answer.
impl Components {
    /// The tasks of this session that wait for input, the oldest first.
    pub fn prompts(&self, session: &str) -> impl Iterator<Item = (&Task, &Prompt)> {
        let session = self.sessions.get(session);
        let running = session
            .into_iter()
            .flat_map(|session| session.queue().running());
        self.tasks
            .among(running)
            .filter_map(|task| Some((task, task.prompt()?)))
    }

    /// The prompt that must be answered before anything happens to this task: its own, or if it
    /// is queued, any in its session.
    pub fn prompt_holding(&self, id: TaskId) -> Option<(&Task, &Prompt)> {
        let task = self.tasks.get(id)?;
        match task.state() {
            TaskState::Queued => self.prompts(task.session()).next(),
            _ => Some((task, task.prompt()?)),
        }
    }
}
