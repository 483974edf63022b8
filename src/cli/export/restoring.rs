//! Puts back what a task had left behind, where its code cannot be run to the same end.

use repld_engine::api::Notes;
use repld_session::{State, TaskId, Value};

use super::cell::{Cell, Role, some_of};

/// How a language says each step.
pub trait Spelling {
    /// For a value that the state has, or knows to be absent.
    fn set(&self, name: &str, value: &Value) -> String;

    /// Stops the export, unless each variable has that digest. None has a digest of `None`.
    fn expect(&self, task: TaskId, digests: &[(&str, Option<u32>)]) -> String;
}

/// `None` if there is nothing to put back.
pub fn cell<'a>(
    task: TaskId,
    state: &State,
    is_wanted: impl Fn(&str, &Value) -> bool,
    spelling: &impl Spelling,
    notes: &mut Notes,
) -> Option<Cell<'a>> {
    let mut lines = Vec::new();
    let mut digests = Vec::new();
    for (name, value) in &state.variables {
        match value {
            _ if !is_wanted(name, value) => {}
            Value::Digest(digest) => digests.push((name.as_str(), Some(*digest))),
            Value::Lost => digests.push((name, None)),
            _ => lines.push(spelling.set(name, value)),
        }
    }
    lines.extend(state.generators.iter().cloned());
    if !digests.is_empty() {
        lines.push(spelling.expect(task, &digests));
        notes.say(describe_stop(task, &digests));
    }
    (!lines.is_empty()).then(|| Cell {
        code: format!("# As {task} had left them:\n{}", lines.join("\n")),
        role: Role::Restoring(task),
    })
}

fn describe_stop(task: TaskId, digests: &[(&str, Option<u32>)]) -> String {
    let why = "too large, not data, or secret";
    let lost = digests.iter().filter(|(_, digest)| digest.is_none());
    let lost = some_of(lost.map(|(name, _)| name));
    if lost.is_empty() {
        let names = some_of(digests.iter().map(|(name, _)| name));
        format!(
            "it stops if {task} had changed {names}, which it cannot hold ({why}); --check tells"
        )
    } else {
        format!("it stops after {task}: later cells use {lost}, which it cannot hold ({why})")
    }
}
