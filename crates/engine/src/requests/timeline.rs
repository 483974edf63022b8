//! Tasks and happenings, for a person. Looking takes nothing from the clients that own them.

use std::collections::BTreeSet;
use std::time::Duration;

use repld_session::{TaskId, aside};

use super::call::Call;
use super::cancel::TIME_TO_STOP;
use super::shown::Unread;
use super::status;
use crate::api::{
    Cursor, Data, Happening, Reply, Timeline, TimelineCell, TimelinePart, TimelineRequest,
};
use crate::components::Components;
use crate::render;
use crate::tasks::Task;

/// The most tasks in one reply, beside those that have not ended. More changes wait for the next.
const PAGE: usize = 100;
/// Elapsed times and the states of sessions are no older than this.
const REFRESH: Duration = Duration::from_secs(1);

/// What one reply is to hold.
struct Selection {
    tasks: BTreeSet<TaskId>,
    happenings: Vec<Happening>,
    earlier: Option<TaskId>,
    cursor: Cursor,
    is_behind: bool,
}

pub async fn page(call: &Call, request: &TimelineRequest) -> Reply {
    if let TimelinePart::Since(cursor) = request.part {
        let has_news = |parts: &Components| latest(parts) != cursor;
        call.wait_until(REFRESH, "", has_news).await;
    }
    let selection = Scope {
        parts: &call.shared.read(),
        session: request.session.as_deref(),
    }
    .select(request.part);
    let read = |id: &TaskId| read_cell(call, *id);
    let cells = if selection.tasks.is_empty() {
        Vec::new()
    } else {
        aside(|| selection.tasks.iter().filter_map(read).collect())
    };
    let status = status::survey(call);
    Reply::default().with_data(Data::Timeline(Box::new(Timeline {
        cells,
        happenings: selection.happenings,
        earlier: selection.earlier,
        cursor: selection.cursor,
        is_behind: selection.is_behind,
        overview: render::overview::of(&call.shared.read(), status, TIME_TO_STOP),
    })))
}

fn latest(parts: &Components) -> Cursor {
    Cursor {
        revision: parts.tasks.revision(),
        happening: parts.chronicle.last_number(),
        event: parts.inbox.last_id(),
    }
}

/// One session, or all.
struct Scope<'a> {
    parts: &'a Components,
    session: Option<&'a str>,
}

impl Scope<'_> {
    fn select(&self, part: TimelinePart) -> Selection {
        match part {
            TimelinePart::Latest => {
                let mut page = self.before(self.parts.tasks.next_id());
                page.tasks.extend(self.open_tasks());
                page
            }
            TimelinePart::Before(end) => self.before(end),
            TimelinePart::Since(cursor) => self.since(cursor),
        }
    }

    fn has(&self, session: &str) -> bool {
        self.session.is_none_or(|name| name == session)
    }

    fn open_tasks(&self) -> impl Iterator<Item = TaskId> {
        let sessions = self.parts.sessions.iter();
        sessions
            .filter(|(name, _)| self.has(name))
            .flat_map(|(_, session)| session.open_tasks().take(PAGE))
    }

    /// A person hears of any session's end, whichever they are looking at.
    fn happenings(&self, is_wanted: impl Fn(&Happening) -> bool) -> Vec<Happening> {
        let is_ours = |each: &Happening| {
            each.kind == "session_exited"
                || each.session.as_deref().is_none_or(|name| self.has(name))
        };
        let all = self.parts.chronicle.iter();
        all.filter(|each| is_wanted(each) && is_ours(each))
            .cloned()
            .collect()
    }

    fn before(&self, end: TaskId) -> Selection {
        let newest_first = self.parts.tasks.iter().rev();
        let mut ids = newest_first
            .filter(|task| task.id() < end && self.has(task.session()))
            .map(Task::id);
        let tasks: BTreeSet<TaskId> = ids.by_ref().take(PAGE).collect();
        let earlier = ids.next().and(tasks.first().copied());
        Selection {
            happenings: self.happenings(|each| Some(each.before) > earlier && each.before <= end),
            tasks,
            earlier,
            cursor: latest(self.parts),
            is_behind: false,
        }
    }

    fn since(&self, from: Cursor) -> Selection {
        let kept = &self.parts.tasks;
        let mut changes = kept
            .changes_since(from.revision)
            .filter(|(_, task)| self.has(task.session()));
        let id_of = |(_, task): (u64, &Task)| task.id();
        let mut tasks: BTreeSet<TaskId> = changes.by_ref().take(PAGE).map(id_of).collect();
        let mut cursor = latest(self.parts);
        if let Some((first_left_out, _)) = changes.next() {
            cursor.revision = first_left_out - 1;
            // A task that keeps printing is always at the back of the line.
            let running = self.open_tasks().collect::<BTreeSet<_>>();
            tasks.extend(changes.map(id_of).filter(|id| running.contains(id)));
        }
        Selection {
            tasks,
            happenings: self.happenings(|each| each.number > from.happening),
            earlier: None,
            cursor,
            is_behind: cursor != latest(self.parts),
        }
    }
}

fn read_cell(call: &Call, id: TaskId) -> Option<TimelineCell> {
    let mut parts = call.shared.lock();
    let unread = Unread::of(parts.tasks.get_mut(id)?);
    let cell = render::cell::of(&parts, parts.tasks.get(id)?);
    drop(parts);
    Some(TimelineCell {
        output: unread.read(),
        ..cell
    })
}
