//! What the dashboard shows, a page at a time. Looking takes nothing from the clients that the tasks belong to.

use std::time::Duration;

use repld_output::Mark;
use repld_session::TaskId;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Engine;
use crate::api::TaskState;
use crate::state::State;

const PAGE: usize = 100;
const PREVIEW: usize = 4 * crate::reply::PREVIEW;
/// Elapsed times and the list of sessions are no older than this.
const REFRESH: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
pub struct Wanted {
    /// Only tasks that have changed since this revision; if none has, the answer waits.
    after: u64,
    before: Option<TaskId>,
    session: Option<String>,
}

pub async fn when_changed(engine: &Engine, wanted: Wanted) -> Value {
    let activity = engine.signals.activity.notified();
    if wanted.after > 0 && engine.lock().tasks.revision == wanted.after {
        let _ = tokio::time::timeout(REFRESH, activity).await;
    }
    page(&mut engine.lock(), &wanted)
}

fn page(
    state: &mut State,
    Wanted {
        after,
        before,
        session,
    }: &Wanted,
) -> Value {
    let tasks = state
        .tasks
        .all
        .range_mut(..before.unwrap_or(state.tasks.next))
        .rev()
        .map(|(_, task)| task);
    let mut tasks = tasks.filter(|task| {
        (*after == 0 || task.revision > *after)
            && session.as_ref().is_none_or(|name| *name == task.session)
    });
    let cells = tasks.by_ref().take(PAGE).map(|task| {
        let output = task.output.preview(&Mark::default(), PREVIEW);
        if task.end().is_some() {
            task.output.close();
        }
        json!({
            "id": task.id,
            "session": task.session,
            "by": task.owner.hello.front.name(),
            "state": if state.sessions.get(&task.session).is_some_and(|slot| slot.has_rolled_back(task.id)) { TaskState::Undone } else { task.state() },
            "took": task.end().map(|_| crate::hints::duration(task.elapsed())),
            "code": task.shown_code(),
            "output": output,
            "images": task.images.iter().filter_map(|path| path.file_name()?.to_str()).collect::<Vec<_>>(),
        })
    });
    let cells: Vec<Value> = cells.collect();
    let has_more = tasks.next().is_some();
    json!({"cells": cells, "has_more": has_more, "revision": state.tasks.revision, "status": state.status(false).data})
}
