//! The components that share the engine's lock. Each keeps its own state private, and knows
//! nothing of the others'.

use std::sync::Arc;

use repld_output::Secrets;
use repld_session::{Asking, TaskId};

use crate::api::{Detail, TaskState};
use crate::chronicle::Chronicle;
use crate::clients::{Caller, Clients, Receipt};
use crate::inbox::Inbox;
use crate::invitations::Invitations;
use crate::lookouts::Lookouts;
use crate::services::Gates;
use crate::sessions::Sessions;
use crate::tasks::{Prompt, Role, Task, Tasks};
use crate::typed::Typed;

pub struct Components {
    pub clients: Clients,
    pub sessions: Sessions,
    pub tasks: Tasks,
    pub inbox: Inbox,
    pub invitations: Invitations,
    pub lookouts: Lookouts,
    pub gates: Gates,
    pub typed: Typed,
    /// Those that the browser has seen, for the output of gists' tools.
    pub credentials: Arc<Secrets>,
    pub chronicle: Chronicle,
}

/// Questions that take both sessions and tasks to answer.
impl Components {
    /// What to mask in all that this task of this session says.
    pub fn secrets_of(&self, session: &str, task: TaskId) -> Arc<Secrets> {
        let session = self.sessions.get(session);
        let typed = session.map(|session| session.secrets().clone());
        if self.credentials.is_empty() || !self.is_tool_call(task) {
            return typed.unwrap_or_default();
        }
        let mut all = Secrets::clone(&self.credentials);
        all.add_all(&typed.unwrap_or_default());
        all.into()
    }

    pub fn is_tool_call(&self, task: TaskId) -> bool {
        let task = self.tasks.get(task);
        task.is_some_and(|task| task.code().is_tool_call())
    }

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

    /// What this session is running: its front task, else any other that will come to an end.
    pub fn work_of(&self, name: &str) -> Option<TaskId> {
        let session = self.sessions.get(name)?;
        let mut open = self.tasks.among(session.open_tasks());
        let other = || open.find(|task| task.role() != Role::Trigger).map(Task::id);
        session.queue().front().or_else(other)
    }

    /// As [`work_of`](Self::work_of), else its latest task if no one has heard of that one's end.
    pub fn work_or_news_of(&self, name: &str) -> Option<TaskId> {
        let latest = || self.tasks.of_session(name).next_back().map(Task::id);
        let news = || latest().filter(|id| self.inbox.is_news(*id));
        self.work_of(name).or_else(news)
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

impl Components {
    /// The reply to this call shows where the task stands, with its prompt if it has one. Returns
    /// whether the reply's arrival must be confirmed.
    pub fn show_task(&mut self, id: TaskId, caller: &Arc<Caller>, receipt: Receipt) -> bool {
        self.invitations.withdraw(id, caller);
        let Some(task) = self.tasks.get_mut(id) else {
            return false;
        };
        let session = task.session().to_owned();
        let Some(prompt) = task.prompt_mut() else {
            return false;
        };
        // A person marks each answer as one, and a transcript's reader is told of no prompts.
        let answers_unmarked =
            !caller.front().is_person() && caller.hello().detail != Detail::Transcript;
        if answers_unmarked && prompt.belongs_to(caller) && prompt.asking() != Asking::Screen {
            self.invitations
                .add(&session, id, caller, prompt.wants_secret());
        }
        prompt.show(caller, receipt)
    }
}
