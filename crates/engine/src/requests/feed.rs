//! Shows an onlooker what runs, taking nothing from the clients that it belongs to.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use repld_output::Mark;
use repld_session::TaskId;

use super::call::Call;
use super::reporting::PREVIEW;
use crate::api::{Activity, Data, Push, Reply, TaskState};
use crate::clients::Caller;
use crate::components::Components;
use crate::tasks::{Role, Task};

const RECENT_TASKS: usize = 20;
/// Keeps a flood of output to one preview at a time that the eye can follow.
const PACE: Duration = Duration::from_millis(30);
const SHORTEST_PACE: Duration = Duration::from_millis(1);
/// Room for what a person would scroll through.
const LIVE_PREVIEW: usize = 16 * PREVIEW;

pub async fn log(call: &Call, follow: bool) -> Reply {
    let budget = if follow { LIVE_PREVIEW } else { PREVIEW };
    let mut feed = Feed::begin(&call.shared.read(), &call.caller, budget);
    loop {
        let news = feed.catch_up(&mut call.shared.lock());
        if !follow {
            return Reply::default().with_data(Data::Log(news));
        }
        for item in news {
            call.caller.deliver(Push::Activity(item)).await;
        }
        // Only output is paced. A task's end is what a person's prompt waits for.
        let urgent = call
            .shared
            .until(|parts| feed.has_missed_more_than_output(parts));
        tokio::select! {
            () = urgent => tokio::time::sleep(SHORTEST_PACE).await,
            () = tokio::time::sleep(PACE) => {}
        }
        call.shared.until(|parts| feed.is_behind(parts)).await;
    }
}

struct Feed<'a> {
    onlooker: &'a Caller,
    budget: usize,
    revision: u64,
    milestones: u64,
    last_event: u64,
    shown: BTreeMap<TaskId, Shown>,
}

/// How much of one task the onlooker has been shown.
#[derive(Default)]
struct Shown {
    output: Mark,
    last_image: Option<PathBuf>,
    has_ended: bool,
}

impl<'a> Feed<'a> {
    fn begin(parts: &Components, onlooker: &'a Caller, budget: usize) -> Self {
        // The console starts with what is running. A log also looks back.
        let looks_back = if onlooker.front().is_person() {
            0
        } else {
            RECENT_TASKS
        };
        let recent = parts
            .tasks
            .iter()
            .rev()
            .take(looks_back)
            .map(Task::id)
            .last();
        let first = recent
            .or(parts.sessions.running().min())
            .unwrap_or(parts.tasks.next_id());
        let mut shown = BTreeMap::new();
        for task in parts.tasks.iter().take_while(|task| task.id() < first) {
            if task.state() != TaskState::Queued {
                shown.insert(task.id(), Shown::all_of(task));
            }
        }
        Self {
            onlooker,
            budget,
            revision: 0,
            milestones: 0,
            last_event: parts.inbox.last_id(),
            shown,
        }
    }

    fn has_missed_more_than_output(&self, parts: &Components) -> bool {
        parts.tasks.milestones() != self.milestones || parts.inbox.last_id() != self.last_event
    }

    fn is_behind(&self, parts: &Components) -> bool {
        parts.tasks.revision() != self.revision || parts.inbox.last_id() != self.last_event
    }

    fn catch_up(&mut self, parts: &mut Components) -> Vec<Activity> {
        let mut news = Vec::new();
        for id in parts.tasks.changed_since(self.revision) {
            if let Some(task) = parts
                .tasks
                .get_mut(id)
                .filter(|task| task.state() != TaskState::Queued)
            {
                self.show(task, &mut news);
            }
        }
        news.extend(
            parts
                .inbox
                .recent_after(self.last_event)
                .cloned()
                .map(Activity::Event),
        );
        self.revision = parts.tasks.revision();
        self.milestones = parts.tasks.milestones();
        self.last_event = parts.inbox.last_id();
        self.shown.retain(|id, _| parts.tasks.get(*id).is_some());
        news
    }

    fn show(&mut self, task: &mut Task, news: &mut Vec<Activity>) {
        let task_id = task.id().to_string();
        let shown = self.shown.entry(task.id()).or_insert_with(|| {
            news.push(started(task, self.onlooker));
            Shown::default()
        });
        let output = task.transcript_mut().output_mut();
        if output.has_text_since(&shown.output) {
            news.push(Activity::Output {
                task_id: task_id.clone(),
                redrawn: output.is_redrawn_since(&shown.output),
                text: output.preview(&shown.output, self.budget),
            });
        }
        let images = task.transcript().images();
        let last_shown = images
            .iter()
            .rposition(|path| Some(path) == shown.last_image.as_ref());
        for path in &images[last_shown.map_or(0, |place| place + 1)..] {
            news.push(Activity::Image {
                task_id: task_id.clone(),
                path: path.clone(),
            });
        }
        if let Some(prompt) = task.prompt() {
            news.push(Activity::Asking {
                task_id,
                session: task.session().into(),
                prompt: prompt.text().into(),
                secret: prompt.wants_secret(),
            });
        } else if task.has_ended() && !shown.has_ended {
            news.push(Activity::Ended {
                task_id,
                state: task.state(),
                seconds: task.elapsed().as_secs_f64(),
            });
        }
        *shown = Shown::all_of(task);
    }
}

impl Shown {
    fn all_of(task: &Task) -> Self {
        Self {
            output: task.transcript().output().mark(),
            last_image: task.transcript().images().pop(),
            has_ended: task.has_ended(),
        }
    }
}

fn started(task: &Task, onlooker: &Caller) -> Activity {
    Activity::Started {
        task_id: task.id().to_string(),
        session: task.session().into(),
        by: task.owner().hello().name().into(),
        code: task.shown_code(),
        own: task.owner().connection() == onlooker.connection() && task.role() == Role::Cell,
    }
}
