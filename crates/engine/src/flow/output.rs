//! Where a session's output goes, and who is given what no call was waiting for.

use repld_output::Compaction;
use repld_session::{Block, Outcome, TaskId};

use super::scheduling;
use crate::api::Detail;
use crate::clients::{Caller, ReaderId};
use crate::components::Components;
use crate::tasks::{Code, End, NewTask, Role, Task};

/// Shared by all the tasks whose late output one reply carries.
const LATE_PREVIEW: usize = 1500;
const LATE_TASKS: usize = 5;
/// Each task that talks holds a buffer, so past this many their output is put away at once.
const MAX_BUFFERS: usize = 32;

/// The task to file this session's output under: `claimed` if that is its own and is still kept.
pub fn task_for(parts: &mut Components, name: &str, claimed: TaskId) -> Option<TaskId> {
    if parts
        .tasks
        .get(claimed)
        .is_some_and(|task| task.session() == name)
    {
        return Some(claimed);
    }
    let session = parts.sessions.get_mut(name)?;
    if let Some(stray) = session.stray().filter(|id| parts.tasks.get(*id).is_some()) {
        return Some(stray);
    }
    let owner = session.spec().starter.clone();
    let code = Code::described("(background output)");
    let new = NewTask {
        session: name,
        role: Role::Stray,
        owner: &owner,
        code,
    };
    let stray = scheduling::begin_background(parts, new)?;
    scheduling::end(parts, stray, End::Ran(Outcome::Ok));
    parts.sessions.get_mut(name)?.set_stray(stray);
    Some(stray)
}

/// What the session prints next for this task starts on a line of its own.
pub fn fresh_line(parts: &mut Components, name: &str, claimed: TaskId) {
    let id = task_for(parts, name, claimed);
    if let Some(task) = id.and_then(|id| parts.tasks.get_mut(id)) {
        task.transcript_mut().output_mut().fresh_line();
    }
}

pub fn begin_block(parts: &mut Components, name: &str, claimed: TaskId, block: Block) {
    let id = task_for(parts, name, claimed);
    if let Some(task) = id.and_then(|id| parts.tasks.get_mut(id)) {
        task.transcript_mut().begin_block(block);
    }
}

/// Returns slow work that the task's file now needs.
pub fn write(parts: &mut Components, id: TaskId, bytes: &[u8]) -> Option<Compaction> {
    let secrets = parts.secrets_of(parts.tasks.get(id)?.session(), id);
    let task = parts.tasks.change_output(id)?;
    task.transcript_mut().write(bytes, &secrets);
    let compaction = task.transcript_mut().output_mut().compaction();
    has_grown(parts, id);
    compaction
}

/// The task has new output or a new image.
pub fn has_grown(parts: &mut Components, id: TaskId) {
    let Some(task) = parts.tasks.get(id) else {
        return;
    };
    let talking = parts
        .sessions
        .get_mut(task.session())
        .map(|session| session.add_talking(id));
    if talking > Some(MAX_BUFFERS) {
        parts.tasks.put_away(id);
    } else if task.has_ended() {
        parts.tasks.recount(id);
    }
}

/// Whether showing this task's output to `caller` counts as having passed it on. Someone who only
/// looks takes nothing from an owner who will come for it.
pub fn may_take(parts: &Components, task: &Task, caller: &Caller) -> bool {
    task.is_owned_by(caller)
        || !(caller.front().is_person() || parts.inbox.is_present(task.owner().reader()))
}

/// What this session's tasks have printed and drawn since anything was last said of them, for a
/// reply to `caller` about `subject`.
pub fn take_late(
    parts: &mut Components,
    name: &str,
    caller: &Caller,
    subject: Option<TaskId>,
) -> Vec<(TaskId, String)> {
    let mut wanted = unheard(parts, name);
    wanted.retain(|id| {
        let is_for_caller = |task: &Task| {
            // The shared shell's work, such as an init file's server, concerns whoever is there.
            may_take(parts, task, caller) || parts.inbox.is_shared(task.owner().reader())
        };
        Some(*id) != subject && parts.tasks.get(*id).is_some_and(is_for_caller)
    });
    let budget = match caller.hello().detail {
        Detail::Transcript => usize::MAX,
        Detail::Preview | Detail::Whole => LATE_PREVIEW,
    };
    take(parts, wanted, budget, Some(caller.reader()))
}

/// The same of any client's tasks, for the event of the session's end.
pub fn take_last_words(parts: &mut Components, name: &str) -> Vec<(TaskId, String)> {
    let unheard = unheard(parts, name);
    take(parts, unheard, LATE_PREVIEW, None)
}

/// The tasks with news that no reply is about to carry.
fn unheard(parts: &mut Components, name: &str) -> Vec<TaskId> {
    let has_news = |task: &Task| {
        let transcript = task.transcript();
        transcript.has_unpassed_text()
            || (task.is_announced() && !transcript.unshown_images().is_empty())
    };
    let Some(session) = parts.sessions.get_mut(name) else {
        return Vec::new();
    };
    let mut talking = session.talking(|id| parts.tasks.get(id).is_some_and(has_news));
    talking.retain(|id| parts.tasks.get(*id).is_some_and(|task| !task.is_attended()));
    talking
}

fn take(
    parts: &mut Components,
    mut ids: Vec<TaskId>,
    budget: usize,
    reader: Option<ReaderId>,
) -> Vec<(TaskId, String)> {
    ids.truncate(LATE_TASKS);
    let mut late = Vec::new();
    for id in &ids {
        let Some(task) = parts.tasks.get_mut(*id) else {
            continue;
        };
        let text = take_news(task, budget / ids.len(), reader);
        if !text.trim().is_empty() {
            late.push((*id, text));
        }
        parts.tasks.put_away(*id);
    }
    late
}

fn take_news(task: &mut Task, budget: usize, reader: Option<ReaderId>) -> String {
    // A shell that waits for the task later must still get every line on its stdout.
    let counts_as_reply = task.owner().hello().detail != Detail::Whole;
    let is_announced = task.is_announced();
    let has_ended = task.has_ended();
    let transcript = task.transcript_mut();
    let since = transcript.pass_on();
    let mut text = transcript.output_mut().preview(&since, budget);
    if counts_as_reply {
        transcript.mark_replied();
    }
    if let Some(reader) = reader.filter(|_| counts_as_reply || has_ended) {
        transcript.record_preview(reader, &since, transcript.passed_on(), budget);
    }
    if has_ended {
        transcript.mark_late();
    }
    if is_announced {
        if let Some(path) = transcript
            .unshown_images()
            .last()
            .filter(|path| path.exists())
        {
            text += &format!("[image: {}]", path.display());
        }
        transcript.mark_images_shown();
    }
    text
}
