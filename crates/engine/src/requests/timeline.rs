//! Tasks a page at a time, for a person. Looking takes nothing from the clients that own them.

use std::path::PathBuf;
use std::time::Duration;

use repld_output::Mark;
use repld_session::{TaskId, aside};

use super::call::Call;
use super::reporting::PREVIEW;
use super::status;
use crate::api::{Data, Reply, TaskState, Timeline, TimelineCell, TimelineRequest};
use crate::components::Components;
use crate::error::Error;
use crate::shared::Shared;
use crate::tasks::Task;
use crate::words::duration;

const PAGE: usize = 100;
const CELL_PREVIEW: usize = 4 * PREVIEW;
/// Elapsed times and the list of sessions are no older than this.
const REFRESH: Duration = Duration::from_secs(2);

pub async fn page(call: &Call, request: &TimelineRequest) -> Reply {
    if request.after > 0 {
        let last_event = call.shared.read().inbox.last_id();
        let has_news = |parts: &Components| {
            parts.tasks.revision() != request.after || parts.inbox.last_id() != last_event
        };
        call.wait_until(REFRESH, "", has_news).await;
    }
    let parts = call.shared.read();
    let revision = parts.tasks.revision();
    let ids = select(&parts, request);
    drop(parts);

    let read = |id: &TaskId| read_cell(&call.shared, *id);
    let timeline = Timeline {
        cells: aside(|| ids.iter().take(PAGE).filter_map(read).collect()),
        has_more: ids.len() > PAGE,
        revision,
        status: status::survey(call),
    };
    Reply::default().with_data(Data::Timeline(timeline))
}

/// The newest first, and one more than a page if there are that many.
fn select(parts: &Components, request: &TimelineRequest) -> Vec<TaskId> {
    let candidates = match request.after {
        0 => parts.tasks.iter().map(Task::id).collect(),
        revision => parts.tasks.changed_since(revision),
    };
    let is_wanted = |task: &&Task| {
        request.before.is_none_or(|before| task.id() < before)
            && request
                .session
                .as_deref()
                .is_none_or(|name| name == task.session())
    };
    let wanted = parts
        .tasks
        .among(candidates.into_iter().rev())
        .filter(is_wanted);
    wanted.take(PAGE + 1).map(Task::id).collect()
}

fn read_cell(shared: &Shared, id: TaskId) -> Option<TimelineCell> {
    let mut parts = shared.lock();
    let output = parts.tasks.get_mut(id)?.transcript_mut().output_mut();
    let excerpt = output.excerpt(&Mark::default(), CELL_PREVIEW);
    let task = parts.tasks.get(id)?;
    let session = parts.sessions.get(task.session());
    let is_undone = session.is_some_and(|session| session.checkpoints().has_rolled_back(id));
    let mut cell = TimelineCell {
        id,
        session: task.session().into(),
        by: task.owner().hello().name().into(),
        state: if is_undone {
            TaskState::Undone
        } else {
            task.state()
        },
        took: task.has_ended().then(|| duration(task.elapsed())),
        code: task.shown_code(),
        output: String::new(),
        images: file_names(&task.transcript().images()),
        html: file_names(&task.transcript().html()),
    };
    drop(parts);
    cell.output = excerpt.read();
    Some(cell)
}

fn file_names(paths: &[PathBuf]) -> Vec<String> {
    let name = |path: &PathBuf| Some(path.file_name()?.to_str()?.to_owned());
    paths.iter().filter_map(name).collect()
}

pub fn html(call: &Call, id: TaskId, name: &str) -> Result<Reply, Error> {
    let kept = call
        .shared
        .read()
        .tasks
        .get(id)
        .map(|task| task.transcript().html());
    let path = kept.into_iter().flatten().find(|path| path.ends_with(name));
    let html = path.and_then(|path| aside(|| std::fs::read_to_string(path)).ok());
    html.map(Reply::text).ok_or(Error::ForgottenTask(id))
}

pub fn images(call: &Call, id: TaskId) -> Result<Reply, Error> {
    let parts = call.shared.read();
    let task = parts.tasks.get(id).ok_or(Error::ForgottenTask(id))?;
    Ok(Reply {
        images: task.transcript().images(),
        ..Reply::default()
    })
}
