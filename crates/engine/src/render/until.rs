//! Says how a wait for a line of output, or for a server, has come out.

use std::time::Duration;

use repld_output::{Found, Mark, Pattern};
use repld_session::{Ports, TaskId};

use crate::api::{Hint, Note, TaskState, Topic, text};
use crate::components::Components;
use crate::error::Error;
use crate::inbox::Draft;
use crate::sessions::Life;
use crate::tasks::Task;
use crate::words::{clip, duration};

fn quoted(pattern: &Pattern) -> String {
    format!("/{}/", clip(&pattern.to_string(), 100))
}

/// The reader had seen the output up to `seen`.
pub fn matched(task: &Task, found: &Found, seen: &Mark) -> Note {
    let id = task.id();
    let mut text = text![format!("line {} of {id} matches", found.number)];
    let output = task.transcript().output();
    let following = output
        .lines_after(found.number)
        .min(output.unseen_lines(seen));
    if found.is_erased {
        text = text.then(", and has been drawn over since");
    } else if found.left_out_since.is_some() {
        text = text.then(", which an earlier reply left out");
    } else if following > 0 {
        text = text.then(format!(
            "; {following} more line(s) come with the next reply"
        ));
    }
    if task.state() == TaskState::Running {
        text = text.then("; it is still running");
    }
    Note::new(Topic::Other, text)
}

pub fn told_before(task: TaskId, line: usize) -> Note {
    let text = format!("line {line} of {task} is not new: an event has reported it");
    Note::new(Topic::Other, text)
}

pub fn blind_to_screen() -> Note {
    let text = "`until` does not follow a full-screen program that takes keys; use `screen`";
    Note::new(Topic::Other, text.to_owned())
}

pub fn ended(parts: &Components, pattern: &Pattern, name: &str) -> Note {
    let text = text![format!("no new line matched {}", quoted(pattern))];
    let text = match parts.sessions.get(name).map(|session| session.life()) {
        Some(Life::Ended { how } | Life::Crashed { how }) => {
            text![text, format!(", and session {name} {how}")]
        }
        Some(_) => text![
            text,
            "; for what was left running in the background, ",
            Hint::WaitUntil(name.into())
        ],
        None => text![text, format!(", and session {name} was stopped")],
    };
    Note::new(Topic::Other, text)
}

pub fn left_behind(
    pattern: &Pattern,
    waited: Option<Duration>,
    will_wake: bool,
    replaced: Option<&Pattern>,
) -> Note {
    let when = waited.map_or("yet".into(), |waited| format!("in {}", duration(waited)));
    let mut text = format!("no new line matched {} {when}; ", quoted(pattern));
    text += if will_wake {
        "end your turn to be woken when one does"
    } else {
        "the first that does will be an event"
    };
    if let Some(replaced) = replaced.filter(|replaced| *replaced != pattern) {
        text += &format!(". {} is no longer watched for", quoted(replaced));
    }
    Note::new(Topic::Other, text)
}

pub fn event(session: &str, task: TaskId, pattern: &Pattern, found: &Found) -> Draft {
    let content = format!(
        "Line {} of {task}, in session {session}, matches {}:\n{}",
        found.number,
        quoted(pattern),
        found.text
    );
    Draft::new("output_matched", &content)
        .with("task_id", task)
        .with("session", session)
}

pub fn failure(session: &str, pattern: &Pattern, error: &Error) -> Draft {
    let pattern = quoted(pattern);
    let content = format!("Session {session} is no longer watched for {pattern}: {error}");
    Draft::new("storage_error", &content).with("session", session)
}

pub fn serving(session: &str, task: TaskId, ports: &Ports) -> Note {
    let text = text![
        format!("session {session} is running as {task}, {ports}; to wait for a line of its log, "),
        Hint::WaitUntil(session.into())
    ];
    Note::new(Topic::Standing, text)
}
