//! Puts back what a task had left behind, where its code cannot be run to the same end.

use std::collections::HashSet;

use repld_engine::api::{Notes, PastCell};
use repld_session::{Cause, State, TaskId, Value};

use super::cell::{Cell, Role, some_of};
use super::files::{File, Reader};

/// Names of variables or files, each with its checksum in the session, if it has one.
pub type Digests<'s> = [(&'s str, Option<u32>)];

/// How a language says each step.
pub trait Spelling {
    /// For a value that the state has, or knows to be absent.
    fn set(&self, name: &str, value: &Value) -> String;

    /// Stops the export, unless each variable has that digest. None has a digest of `None`.
    fn expect(&self, task: TaskId, digests: &Digests<'_>) -> String;

    /// The same for files.
    fn expect_files(&self, task: TaskId, digests: &Digests<'_>) -> String;
}

/// What the cells after a state may need of it.
pub struct Needs<'n> {
    pub variable: &'n dyn Fn(&str, &Value) -> bool,
    pub readers: &'n [Reader],
}

pub struct Restorer<'r> {
    cells: &'r [&'r PastCell],
    notes: &'r mut Notes,
    /// Beside a trigger, cell after cell can give the same warning.
    said: HashSet<String>,
}

impl<'r> Restorer<'r> {
    pub fn new(cells: &'r [&'r PastCell], notes: &'r mut Notes) -> Self {
        let said = HashSet::new();
        Self { cells, notes, said }
    }

    /// `None` if there is nothing to put back.
    pub fn cell<'a>(
        &mut self,
        task: TaskId,
        state: &State,
        needs: &Needs<'_>,
        spelling: &impl Spelling,
    ) -> Option<Cell<'a>> {
        let mut lines = Vec::new();
        let mut digests = Vec::new();
        for (name, value) in &state.variables {
            match value {
                _ if !(needs.variable)(name, value) => {}
                Value::Digest(digest) => digests.push((name.as_str(), Some(*digest))),
                Value::Lost => digests.push((name, None)),
                // First, as the import of a module may depend on it.
                Value::SetBy(statement) => lines.insert(0, statement.clone()),
                _ => lines.push(spelling.set(name, value)),
            }
        }
        lines.extend(state.generators.iter().cloned());
        if !digests.is_empty() {
            lines.push(spelling.expect(task, &digests));
            self.warn(describe_stop(task, &digests));
        }
        let files = self.files_at_risk(state, needs.readers);
        if !files.is_empty() {
            lines.push(spelling.expect_files(task, &files));
            let paths = some_of(files.iter().map(|(path, _)| path));
            self.warn(format!(
                "it stops unless it finds {paths} as in the session: {task} does not run again, \
                 and later cells could read what it wrote"
            ));
        }
        if state.has_more_files && needs.readers.iter().any(Reader::could_read_any) {
            self.warn(format!(
                "there are too many files to check all that {task} may have changed; --check \
                 tells whether later cells differ"
            ));
        }
        (!lines.is_empty()).then(|| Cell {
            code: format!("# As {task} had left them:\n{}", lines.join("\n")),
            role: Role::Restoring(task),
        })
    }

    fn files_at_risk<'s>(
        &self,
        state: &'s State,
        readers: &[Reader],
    ) -> Vec<(&'s str, Option<u32>)> {
        let is_at_risk = |path: &str| {
            let file = File::new(path, self.cells.iter().map(|past| past.code.as_str()));
            match (state.cause, readers) {
                // That work goes on writing, and each cell has its own record of it.
                (Cause::Found(Some(_)), [reader, ..]) => file.could_be_read_by(reader),
                _ => file.could_be_read_as_left(readers),
            }
        };
        let files = state.files.iter().filter(|(path, _)| is_at_risk(path));
        files
            .map(|(path, digest)| (path.as_str(), *digest))
            .collect()
    }

    fn warn(&mut self, text: String) {
        if self.said.insert(text.clone()) {
            self.notes.say(text);
        }
    }
}

fn describe_stop(task: TaskId, digests: &Digests<'_>) -> String {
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
