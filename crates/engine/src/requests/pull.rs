//! Has one session give a value to another. It goes as a pickle, through a pipe between the two.

use std::io;
use std::sync::Arc;

use repld_sandbox::is_at_least_as_confined;
use repld_session::{Command, Input};
use serde_json::Value;

use super::origin::Origin;
use crate::components::Components;
use crate::error::Error;
use crate::flow::{forks, scheduling};
use crate::services::Refusal;
use crate::sessions::Waiting;
use crate::tasks::{Code, NewTask, Role};

/// The value is worked out in its turn, as a cell would be. `call` is the asking code's call.
pub fn begin(origin: &Origin, call: u64, from: &str, expression: String) -> Result<Value, Refusal> {
    let owner = origin.owner()?;
    let (reader, writer) = io::pipe().map_err(|error| Refusal::new("OSError", error))?;
    let mut parts = origin.shared.lock();
    check(&parts, origin, from)?;
    let label = format!("pull by {}: {expression}", origin.session);
    let source = parts.sessions.find(from).map_err(as_exception)?;
    let code = Code::described(&source.secrets().mask(&label));
    let secrets = source.secrets().clone();
    let id = parts.tasks.add(NewTask {
        session: from,
        role: Role::Give,
        owner: &owner,
        code,
    });
    if let Some(source) = parts.sessions.get_mut(from) {
        let pipe = Arc::new(writer.into());
        source.enqueue(Waiting::of_our_own(id, Input::Give { expression, pipe }));
    }
    if let Some(asker) = parts.sessions.get_mut(&origin.session) {
        // The value may hold one.
        asker.add_secrets(&secrets);
        let pipe = reader.into();
        asker.send_for(origin.task, Command::HandPipe { id: call, pipe });
    }
    scheduling::advance(&mut parts, from);
    Ok(call.into())
}

fn check(parts: &Components, origin: &Origin, from: &str) -> Result<(), Refusal> {
    let source = parts.sessions.find(from).map_err(as_exception)?;
    let asker = parts.sessions.find(&origin.session).map_err(as_exception)?;
    if from == origin.session && !origin.is_scratch(parts) {
        let text = format!("this is session {from}; use the value directly");
        return Err(Refusal::new("ValueError", text));
    }
    if !source.abilities().has_checkpoints {
        return Err(Refusal::new(
            "ValueError",
            format!("session {from} is not Python"),
        ));
    }
    // Each side runs code that the other chose: one an expression, and the other a pickle.
    let (theirs, ours) = (source.spec().policy(), asker.spec().policy());
    if !(is_at_least_as_confined(theirs, ours) && is_at_least_as_confined(ours, theirs)) {
        let text = format!(
            "session {from} has another sandbox than this one, and a pickle can run any code. \
             Pass the value in a file, as JSON or Parquet"
        );
        return Err(Refusal::new("PermissionError", text));
    }
    forks::check_is_live(parts, from).map_err(as_exception)?;
    // The last pull of any circle finds both of these.
    let mut open = parts.tasks.among(asker.open_tasks());
    let is_awaited = open.any(|task| task.role() == Role::Give);
    if let Some(task) = forks::task_in_the_way(parts, from).filter(|_| is_awaited) {
        let text = format!(
            "{from} is busy with {}, while a pull waits for this session; each could wait for the \
             other for ever",
            task.id()
        );
        return Err(Refusal::new("RuntimeError", text));
    }
    Ok(())
}

fn as_exception(error: Error) -> Refusal {
    Refusal::new("RuntimeError", error)
}
