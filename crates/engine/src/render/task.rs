//! Says where a task stands.

use std::path::PathBuf;

use repld_session::{Outcome, TaskId};

use super::client::{deeds, name_for};
use super::{prompt, session};
use crate::api::{Hint, Note, TaskState, Text, Topic, Verdict, text};
use crate::clients::Caller;
use crate::components::Components;
use crate::sessions::Session;
use crate::tasks::{End, Role, Task};
use crate::words::{clip, duration, list};

pub fn verdict(parts: &Components, task: &Task) -> Verdict {
    if matches!(task.end(), Some(End::Ran(Outcome::Refused))) {
        Verdict::Refused
    } else if task.has_failed() {
        Verdict::Failed
    } else if task.has_ended() || parts.prompt_holding(task.id()).is_some() {
        Verdict::Ok
    } else {
        Verdict::Running
    }
}

pub fn ending(task: &Task, end: &End) -> String {
    let id = task.id();
    let took = duration(task.elapsed());
    match end {
        End::Ran(Outcome::Ok) => format!("{id} done in {took}"),
        End::Ran(Outcome::Error) => format!("{id} failed after {took}"),
        End::Ran(Outcome::Cancelled) => format!("{id} stopped after {took}; state kept"),
        End::Ran(Outcome::Refused) => format!("{id} did not run: its sandbox refused it"),
        End::Dropped(reason) => format!("{id} did not run: {reason}"),
        End::Lost(reason) | End::Quit(reason) | End::Undone(reason) => {
            format!("{id} ended: {reason}")
        }
    }
}

/// Why a cell is dropped when `ahead` did not succeed.
pub fn failure_ahead(ahead: TaskId, state: TaskState) -> String {
    match state {
        TaskState::Failed => format!("{ahead}, ahead of it, failed"),
        _ => format!("{ahead}, ahead of it, was {state}"),
    }
}

/// Its id, and whose it is if it is not the reader's.
pub fn id_for(task: &Task, reader: &Caller) -> String {
    if task.is_owned_by(reader) {
        task.id().to_string()
    } else {
        format!("{} from {}", task.id(), name_for(task.owner(), reader))
    }
}

/// Where it stands, and the next step.
pub fn standing(parts: &Components, task: &Task, reader: &Caller) -> Note {
    let id = task.id();
    let session = parts.sessions.get(task.session());
    let text = if let Some(end) = task.end() {
        text![ending(task, end), after_loss(parts, task, end)]
    } else if let Some(prompt) = task.prompt() {
        let has_screen = session.is_some_and(|session| session.abilities().has_screen);
        prompt::standing(task, prompt, has_screen, reader)
    } else if let Some((asking, prompt)) = parts.prompt_holding(id) {
        prompt::holding(id, asking, prompt, reader)
    } else if task.state() == TaskState::Queued {
        queued(parts, id, session, reader)
    } else if let Some((_, gate)) = parts.gates.of_task(id) {
        let question = clip(&gate.to_string(), 1000).into_owned();
        let waiting = format!(
            "{id} is waiting at gate {question}. {}",
            gate.how_to_answer()
        );
        return Note::new(
            Topic::Gate,
            text![waiting, ". Tell them, then ", Hint::Wait(id)],
        );
    } else {
        let running = format!("{id} is still running after {}; ", duration(task.elapsed()));
        let will_wake = task.is_owned_by(reader) && parts.inbox.is_woken_by_hooks(reader.reader());
        let offer = if will_wake {
            "end your turn to be woken at its end, "
        } else {
            ""
        };
        text![running, offer, Hint::Wait(id), " or cancel"]
    };
    Note::new(Topic::Standing, text)
}

fn after_loss(parts: &Components, task: &Task, end: &End) -> Text {
    let Some(session) = parts
        .sessions
        .get(task.session())
        .filter(|_| matches!(end, End::Lost(_)) && task.role() != Role::Scratch)
    else {
        return Text::default();
    };
    match session::offer_rollback(parts, task.session()) {
        Some(offer) => text![". ", offer],
        None if session.abilities().starts_on_use => text![". The next call starts afresh"],
        None => Text::default(),
    }
}

fn queued(parts: &Components, id: TaskId, session: Option<&Session>, reader: &Caller) -> Text {
    let front = session.and_then(|session| session.queue().front());
    let Some(ahead) = front.and_then(|front| parts.tasks.get(front)) else {
        return text![
            format!("{id} is queued until its session has restarted; "),
            Hint::Wait(id)
        ];
    };
    text![
        format!(
            "{id} is queued behind {} ({}); ",
            id_for(ahead, reader),
            ahead.code().label()
        ),
        Hint::Wait(id),
        " or ",
        Hint::Cancel(ahead.id())
    ]
}

/// For a task that has outlasted a cancel.
pub fn not_stopped(task: &Task) -> Text {
    let id = task.id();
    let force = Hint::ForceCancel(id);
    if task.prompt().is_some() {
        return text![
            format!("{id} did not stop: the program asks again. Answer it, or "),
            force
        ];
    }
    text![
        format!("{id} did not stop: it is in a call that cannot be interrupted, "),
        "or it caught the interrupt. ",
        force,
        " kills the session, and loses its state"
    ]
}

/// Names the cells of every session that have started and not ended, if there are any.
pub fn open_work(parts: &Components) -> Option<String> {
    let describe = |task: &Task| format!("{} is {} in {}", task.id(), task.state(), task.session());
    let each: Vec<String> = parts
        .tasks
        .among(parts.sessions.running())
        .map(describe)
        .collect();
    (!each.is_empty()).then(|| clip(&list(each), 300).into())
}

/// For a client that asked to hear of progress.
pub fn progress(task: &Task) -> String {
    let line = task.transcript().output().current_line();
    format!("{} {} {line}", task.id(), task.state())
}

/// What a task printed when no call was waiting for it.
pub fn late_output(id: TaskId, text: &str) -> Note {
    Note::new(Topic::Other, format!("output of {id}")).quoting(text.trim_end())
}

pub fn folded_frames(id: TaskId) -> Note {
    Note::new(Topic::Other, text!["all frames: ", Hint::GetTask(id)])
}

pub fn full_traceback(text: &str) -> Note {
    Note::new(Topic::Other, "the traceback in full").quoting(text.trim_end())
}

pub fn whereabouts(place: &str, holds_lock: bool) -> Note {
    let mut text = format!("at {}", clip(place, 300));
    if holds_lock {
        text += ", in a call of C code that holds the interpreter's lock";
    }
    // A front that words a task's standing in its own way leaves this out too.
    Note::new(Topic::Standing, text)
}

/// What else a reply about the task should say, wherever it stands.
pub fn asides(task: &Task, reader: &Caller) -> Vec<Note> {
    let mut notes = Vec::new();
    if let Some(deeds) = deeds(task, reader) {
        notes.push(Note::new(Topic::Other, deeds));
    }
    if let Some(status) = task.command_status() {
        notes.push(Note::new(Topic::Other, format!("exit status {status}")));
    }
    if task.transcript().has_masked() {
        notes.push(Note::new(
            Topic::Warning,
            "a secret that was typed is shown as stars",
        ));
    }
    notes
}

/// The images that a reply leaves out: `earlier` ones for lack of room, and others that are gone.
pub fn unshown_images(earlier: &[PathBuf], deleted: usize) -> Vec<Note> {
    let mut notes = Vec::new();
    if let Some(first) = earlier.first() {
        let count = earlier.len();
        let text = format!(
            "{count} earlier image(s) not shown, saved from {} on",
            first.display()
        );
        notes.push(Note::new(Topic::Warning, text));
    }
    if deleted > 0 {
        let text = format!("{deleted} image(s) not shown: something deleted their files");
        notes.push(Note::new(Topic::Warning, text));
    }
    notes
}
