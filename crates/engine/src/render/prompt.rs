//! Says that a program waits for input, whose prompt that is, and how to go on.

use repld_session::{Asking, TaskId};

use super::client::{deeds, name_for};
use crate::api::{Hint, MAIN, Text, text};
use crate::clients::Caller;
use crate::sessions::Abilities;
use crate::tasks::{Prompt, Task};

/// For a reply about the task that asks.
pub fn standing(task: &Task, prompt: &Prompt, has_screen: bool, reader: &Caller) -> Text {
    let session = task.session();
    let answer = answer_hint(task, prompt, reader);
    let advice = match prompt.asking() {
        Asking::Question => text!["; answer with ", answer],
        Asking::Continuation => text!["; send the rest with ", answer],
        Asking::Screen => text!["; send keys with ", Hint::Keys(session.into())],
        Asking::Password => text![
            format!(
                ". A person can type it {}",
                way_for_a_person(session, has_screen)
            ),
            "; or answer with ",
            answer,
            ", which is not logged"
        ],
    };
    text![waiting(task, prompt, reader), advice]
}

fn way_for_a_person(session: &str, has_screen: bool) -> String {
    match session {
        _ if has_screen => format!("after `repld attach {session}`"),
        MAIN => "in the `repld` console".into(),
        _ => format!("into `repld exec -s {session} --answer`"),
    }
}

/// For a reply about `held`, which was queued before the prompt opened.
pub fn holding(held: TaskId, task: &Task, prompt: &Prompt, reader: &Caller) -> Text {
    text![
        format!("{held} is held: {}. ", waiting(task, prompt, reader)),
        how_to_answer(task, prompt, reader),
        "; or ",
        Hint::Cancel(task.id())
    ]
}

/// For input that came while the prompt was open, and was not written for it.
pub fn refusal(task: &Task, prompt: &Prompt, abilities: Abilities, reader: &Caller) -> Text {
    let beside = if abilities.has_side_thread {
        text![Hint::Parallel(task.session().into()), ", "]
    } else {
        Text::default()
    };
    text![
        format!("Not run, and not kept: {}. ", waiting(task, prompt, reader)),
        how_to_answer(task, prompt, reader),
        ". For other work use ",
        beside,
        "another session, or first ",
        Hint::Cancel(task.id()),
        "."
    ]
}

/// For input that was written for a prompt of this task, which has closed since.
pub fn closed(task: Option<&Task>, reader: &Caller) -> String {
    let Some(task) = task else {
        return "the prompt that was open in this session has closed".into();
    };
    let closed = format!("{} no longer waits for input", task.id());
    match deeds(task, reader) {
        Some(deeds) => format!("{closed} ({deeds})"),
        None => closed,
    }
}

/// For an event, which goes to the prompt's owner.
pub fn event(task: &Task, prompt: &Prompt) -> Text {
    text![
        waiting(task, prompt, prompt.owner()),
        ". Take it up with ",
        Hint::Wait(task.id()),
        ", then answer with ",
        Hint::Exec(task.session().into())
    ]
}

fn waiting(task: &Task, prompt: &Prompt, reader: &Caller) -> String {
    let text = prompt.text();
    let what = match prompt.asking() {
        Asking::Question => format!("is waiting for input at {text:?}"),
        Asking::Continuation => format!("is waiting for input at the continuation prompt {text:?}"),
        Asking::Password => format!("is waiting for input: a password, at {text:?}"),
        Asking::Screen => "is a full-screen program".into(),
    };
    if prompt.belongs_to(reader) {
        format!("{} {what}", task.id())
    } else {
        let owner = prompt.owner();
        let name = name_for(owner, reader);
        let absence = if owner.has_left() {
            ", which has left"
        } else {
            ""
        };
        format!(
            "{} {what}; that prompt belongs to {name}{absence}",
            task.id()
        )
    }
}

fn answer_hint(task: &Task, prompt: &Prompt, reader: &Caller) -> Hint {
    let session = task.session().into();
    if prompt.belongs_to(reader) {
        Hint::Exec(session)
    } else {
        Hint::Answer(session)
    }
}

fn how_to_answer(task: &Task, prompt: &Prompt, reader: &Caller) -> Text {
    let start = if prompt.belongs_to(reader) {
        "The prompt is yours, so your next "
    } else {
        ""
    };
    text![start, answer_hint(task, prompt, reader), " answers it"]
}
