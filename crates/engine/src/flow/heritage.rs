//! Which cells a state came of.

use crate::api::TaskState;
use crate::components::Components;
use crate::sessions::{Checkpoint, Heritage};
use crate::tasks::{Role, Task};

/// Of the session as it is, or of one of its checkpoints.
pub fn of(parts: &Components, name: &str, checkpoint: Option<&Checkpoint>) -> Heritage {
    let Some(session) = parts.sessions.get(name) else {
        return Heritage::default();
    };
    let checkpoints = session.checkpoints();
    let has_counted = |task: &&Task| {
        let is_remembered = match checkpoint {
            Some(checkpoint) => checkpoint.remembers(task.id()),
            None => checkpoints.remembers(task.id()),
        };
        matches!(task.role(), Role::Cell | Role::Init)
            && task.state() != TaskState::Dropped
            && is_remembered
    };
    let mut heritage = session.heritage().clone();
    let own = parts.tasks.of_session(name).filter(has_counted);
    heritage.cells.extend(own.map(Task::id));
    let last_forgotten = parts.tasks.last_forgotten(name);
    heritage.has_gaps |= last_forgotten.is_some_and(|id| !checkpoints.is_before_start(id));
    heritage
}
