//! Shows an onlooker what runs, taking nothing from the clients that it belongs to.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use repld_output::Mark;
use repld_session::TaskId;

use crate::api::{Activity, Front, Push, Reply};
use crate::client::{Call, Caller};
use crate::reply::PREVIEW;
use crate::state::State;
use crate::tasks::{Phase, Role};

const RECENT_TASKS: usize = 20;
/// Keeps a flood of output to one preview at a time that the eye can follow.
const PACE: Duration = Duration::from_millis(30);
const SHORTEST_PACE: Duration = Duration::from_millis(1);

/// Room for what a person would scroll through.
const LIVE_PREVIEW: usize = 16 * PREVIEW;

struct Feed {
    caller: Arc<Caller>,
    budget: usize,
    revision: u64,
    last_event: u64,
    shown: BTreeMap<TaskId, Shown>,
}

#[derive(Default)]
struct Shown {
    output: Mark,
    image: Option<PathBuf>,
    ended: bool,
}

impl Feed {
    fn catch_up(&mut self, state: &mut State, first: TaskId) -> Vec<Activity> {
        let mut news = Vec::new();
        for task in state
            .tasks
            .all
            .values_mut()
            .filter(|task| task.revision > self.revision)
        {
            if matches!(task.phase, Phase::Queued(_)) {
                continue;
            }
            let task_id = task.id.to_string();
            let shown = self.shown.entry(task.id).or_insert_with(|| {
                if task.id < first {
                    return Shown {
                        output: task.output.mark(),
                        image: task.images.last().cloned(),
                        ended: task.end().is_some(),
                    };
                }
                let (session, code, by) = (
                    task.session.clone(),
                    task.shown_code(),
                    task.owner.hello.front.name().into(),
                );
                let own =
                    task.owner.connection == self.caller.connection && task.role == Role::Cell;
                news.push(Activity::Started {
                    task_id: task_id.clone(),
                    session,
                    by,
                    code,
                    own,
                });
                Shown::default()
            });
            if task.id < first {
                continue;
            }
            if task.output.has_text_since(&shown.output) {
                news.push(Activity::Output {
                    task_id: task_id.clone(),
                    redrawn: task.output.is_redrawn_since(&shown.output),
                    text: task.output.preview(&shown.output, self.budget),
                });
                shown.output = task.output.mark();
            }
            let new_images = task
                .images
                .rsplit(|path| Some(path) == shown.image.as_ref())
                .next()
                .unwrap_or_default();
            news.extend(new_images.iter().map(|path| Activity::Image {
                task_id: task_id.clone(),
                path: path.clone(),
            }));
            shown.image = task.images.last().cloned();
            if let Some(prompt) = task.prompt() {
                news.push(Activity::Asking {
                    task_id,
                    session: task.session.clone(),
                    prompt: prompt.into(),
                });
                if self.caller.hello.front == Front::Console {
                    task.show_prompt_to(&self.caller);
                }
            } else if task.end().is_some() {
                task.output.close();
                if !std::mem::replace(&mut shown.ended, true) {
                    news.push(Activity::Ended {
                        task_id,
                        state: task.state(),
                        seconds: task.elapsed().as_secs_f64(),
                    });
                }
            }
        }
        self.revision = state.tasks.revision;
        self.shown.retain(|id, _| state.tasks.all.contains_key(id));
        news.extend(
            state
                .inbox
                .recent_after(self.last_event)
                .cloned()
                .map(Activity::Event),
        );
        self.last_event = state.inbox.last_id();
        news
    }
}

impl Call {
    pub(crate) async fn log(&self, follow: bool) -> Reply {
        let (last_event, mut first) = {
            let state = self.engine.lock();
            // The console starts with what is running; a log also looks back.
            let recent = state
                .tasks
                .all
                .keys()
                .rev()
                .take(RECENT_TASKS)
                .next_back()
                .filter(|_| *self.front() != Front::Console);
            let running = state
                .sessions
                .values()
                .filter_map(|slot| slot.running.first())
                .min();
            (
                state.inbox.last_id(),
                recent.or(running).copied().unwrap_or(state.tasks.next),
            )
        };
        let budget = if follow { LIVE_PREVIEW } else { PREVIEW };
        let mut feed = Feed {
            caller: self.caller.clone(),
            budget,
            revision: 0,
            last_event,
            shown: BTreeMap::new(),
        };
        loop {
            let activity = self.engine.signals.activity.notified();
            let changed = self.engine.signals.changed.notified();
            let news = feed.catch_up(&mut self.engine.lock(), std::mem::take(&mut first));
            if !follow {
                return Reply {
                    data: serde_json::to_value(news).ok(),
                    ..Reply::default()
                };
            }
            for item in news {
                self.caller.pushes.deliver(Push::Activity(item)).await;
            }
            // Only output is paced. A task's end is what a person's prompt waits for.
            let _ = tokio::join!(
                activity,
                tokio::time::timeout(PACE, changed),
                tokio::time::sleep(SHORTEST_PACE)
            );
        }
    }
}
