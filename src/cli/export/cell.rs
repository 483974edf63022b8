//! What an export is made from, and what it is made of.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use repld_engine::api::{History, Notes, PastCell, TaskState};
use repld_session::TaskId;

/// A note names this many things, and counts the rest.
const MOST_NAMED: usize = 8;
const DOES_NOT_RUN: &str = "so this does not run:";

pub struct Source<'a> {
    pub history: &'a History,
    /// Those of its cells that were asked for.
    pub chosen: Vec<&'a PastCell>,
    /// Where the export goes, as an absolute path.
    pub file: PathBuf,
    pub project: &'a Path,
}

/// What will run the code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Script,
    /// A Jupyter kernel.
    Notebook,
}

pub struct Cell<'a> {
    pub code: String,
    pub role: Role<'a>,
}

#[derive(Clone, Copy)]
pub enum Role<'a> {
    /// Stands in for what a session offers. It comes first.
    Setup,
    /// Our own code between the session's cells.
    Link,
    /// Puts back what that task had left, where the export cannot compute it again.
    Restoring(TaskId),
    /// It has only comments.
    Prose(&'a PastCell),
    Whole(&'a PastCell),
    /// As much of a cell as can be repeated.
    Part(&'a PastCell),
}

impl<'a> Role<'a> {
    /// For a cell that ran to its end.
    pub fn of_whole(past: &'a PastCell) -> Self {
        let is_comment = |line: &str| line.trim().is_empty() || line.trim().starts_with('#');
        if past.code.lines().all(is_comment) {
            Self::Prose(past)
        } else {
            Self::Whole(past)
        }
    }
}

impl<'a> Cell<'a> {
    pub fn past(&self) -> Option<&'a PastCell> {
        match self.role {
            Role::Setup | Role::Link | Role::Restoring(_) => None,
            Role::Prose(past) | Role::Whole(past) | Role::Part(past) => Some(past),
        }
    }
}

impl Source<'_> {
    /// The export's own.
    pub fn folder(&self) -> PathBuf {
        let folder = self.file.parent().unwrap_or(&self.file);
        folder.canonicalize().unwrap_or_else(|_| folder.into())
    }

    /// From the export's folder if both are in the project, so that it can be moved or cloned.
    pub fn quoted_path(&self, path: &Path) -> String {
        let home = self.folder();
        let path = match (
            home.strip_prefix(self.project),
            path.strip_prefix(self.project),
        ) {
            (Ok(depth), Ok(inside)) => depth.iter().map(|_| "..").collect::<PathBuf>().join(inside),
            _ => path.into(),
        };
        quoted(&path.to_string_lossy())
    }

    pub fn note_omissions(&self, cells: &[Cell<'_>], notes: &mut Notes) {
        let kept = cells.iter().filter_map(Cell::past).map(|past| past.run.id);
        let kept: HashSet<_> = kept.collect();
        let is_commented = |cell: &&Cell<'_>| cell.code.contains(DOES_NOT_RUN);
        let commented = cells.iter().filter(is_commented).filter_map(Cell::past);
        let commented: HashSet<_> = commented.map(|past| past.run.id).collect();
        let mut failed = Vec::new();
        let mut looks = Vec::new();
        let mut tool_calls = Vec::new();
        let mut unfinished = Vec::new();
        for past in self
            .chosen
            .iter()
            .filter(|past| !past.code.trim().is_empty())
        {
            let has_comments = commented.contains(&past.run.id);
            let list = match (kept.contains(&past.run.id), past.run.state) {
                (false, _) if past.is_tool_call => &mut tool_calls,
                (false, TaskState::Failed) => &mut failed,
                (false, _) => &mut looks,
                (true, TaskState::Done | TaskState::Failed) if !has_comments => continue,
                (true, _) => &mut unfinished,
            };
            list.push(past.run.id);
        }
        let has_comments = !unfinished.is_empty();
        for (ids, what) in [
            (failed, "left out, as they failed"),
            (looks, "left out, as they only looked"),
            (tool_calls, "left out, as they were calls of tools"),
            (
                unfinished,
                "commented out from where they cannot be repeated",
            ),
        ] {
            if !ids.is_empty() {
                notes.say(format!("{what}: {}", some_of(ids)));
            }
        }
        if has_comments {
            notes.say(
                "what that code did inside libraries, connections or servers is not put back; \
                 --check shows whether that matters",
            );
        }
    }
}

/// The rest of a cell that did not finish, in a form that does not run.
pub fn commented_out(past: &PastCell, rest: &str) -> String {
    let why = match past.run.state {
        TaskState::Cancelled => "was cancelled here",
        TaskState::Running | TaskState::Asking => "was still running",
        TaskState::Done | TaskState::Failed => "was changed from a debugger here",
        TaskState::Undone => "was ended by a rollback",
        _ => "ended with its session",
    };
    commented_out_as(&format!("{} {why}", past.run.id), rest)
}

pub fn commented_out_as(why: &str, rest: &str) -> String {
    let mut text = format!("# {why}, {DOES_NOT_RUN}\n");
    for line in rest.trim_end().split(['\n', '\r']) {
        text += format!("# {line}").trim_end();
        text.push('\n');
    }
    text
}

/// A string, as both Python and R read it.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let named = items.by_ref().take(MOST_NAMED).map(|item| item.to_string());
    let named = named.collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
