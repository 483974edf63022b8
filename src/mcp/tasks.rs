//! Long cells as tasks of MCP's tasks extension.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use repld_engine::api::{
    Cancel, Data, GetTask, Reply, Request, SessionState, Status, TaskState, Topic, Verdict,
};
use rmcp::model::{CreateTaskResult, DetailedTask, GetTaskResult, Task, TaskPayload, TaskStatus};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde_json::{Value, json};

use super::link::Link;

const POLL_MS: u64 = 500;
const KEPT: usize = 256;

#[derive(Default)]
pub struct Tasks(Mutex<VecDeque<Entry>>);

struct Entry {
    task: Task,
    /// The reply that the task stood in for. Its images and notes go with the result.
    first: Reply,
    end: Option<TaskPayload>,
}

fn now() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}

impl Tasks {
    /// Takes a reply that says only that its cell runs on. One that tells of a gate must reach the
    /// agent now.
    pub fn adopt(&self, reply: &mut Reply) -> Option<CreateTaskResult> {
        let id = reply
            .task
            .as_ref()
            .filter(|_| reply.verdict == Verdict::Running)?
            .task_id
            .clone();
        reply.notes.take(Topic::Standing).first()?;
        reply.notes.take(Topic::Event);
        let task = Task::new(id, TaskStatus::Working, now(), now()).with_poll_interval_ms(POLL_MS);
        let mut entries = self.0.lock();
        if entries.len() >= KEPT
            && let Some(oldest) = entries.iter().position(|entry| entry.end.is_some())
        {
            entries.remove(oldest);
        }
        entries.push_back(Entry {
            task: task.clone(),
            first: std::mem::take(reply),
            end: None,
        });
        Some(CreateTaskResult::new(task))
    }

    fn with<T>(&self, id: &str, act: impl FnOnce(&mut Entry) -> T) -> Result<T, ErrorData> {
        let unknown = || {
            ErrorData::invalid_params(
                format!("There is no task {id:?} here; try the get_task tool."),
                None,
            )
        };
        self.0
            .lock()
            .iter_mut()
            .rfind(|entry| entry.task.task_id == id)
            .map(act)
            .ok_or_else(unknown)
    }

    pub async fn get(
        &self,
        id: &str,
        link: &Arc<Link>,
        context: &RequestContext<RoleServer>,
    ) -> Result<GetTaskResult, ErrorData> {
        if self.with(id, |entry| entry.end.is_none())? {
            // Unlike a look at the task itself, this marks nothing as seen.
            let status = link.call(Request::Survey, context).await.data;
            if !matches!(status, Some(Data::Status(status)) if is_working(&status, id)) {
                let last = link
                    .call(
                        Request::GetTask(GetTask {
                            task_id: id.into(),
                            lines: None,
                            grep: None,
                        }),
                        context,
                    )
                    .await;
                self.with(id, |entry| entry.finish(last))?;
            }
        }
        self.with(id, |entry| {
            GetTaskResult::new(DetailedTask::new(
                entry.task.clone(),
                entry.end.clone().unwrap_or(TaskPayload::Working),
            ))
        })
    }

    pub async fn cancel(
        &self,
        id: &str,
        link: &Arc<Link>,
        context: &RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.with(id, |_| ())?;
        let reply = link
            .call(
                Request::Cancel(Cancel {
                    task_id: Some(id.into()),
                    ..Cancel::default()
                }),
                context,
            )
            .await;
        if reply.needs_confirming {
            // The answer to a cancel has no room for events.
            link.confirm(&context.id, false);
        }
        let has_stopped = reply
            .task
            .is_some_and(|task| matches!(task.state, TaskState::Cancelled | TaskState::Dropped));
        self.with(id, |entry| {
            entry.end = entry
                .end
                .take()
                .or(has_stopped.then_some(TaskPayload::Cancelled))
        })
    }
}

impl Entry {
    fn finish(&mut self, mut last: Reply) {
        let first = std::mem::take(&mut self.first);
        last.images = [first.images, last.images].concat();
        last.notes.put_first(first.notes);
        self.task.last_updated_at = now();
        if let Value::Object(result) = json!(super::tools::result(last)) {
            self.end.get_or_insert(TaskPayload::Completed { result });
        }
    }
}

/// A prompt or a gate ends the MCP task, so that the agent hears of it. The cell goes on.
fn is_working(status: &Status, id: &str) -> bool {
    let mut unheld = status
        .sessions
        .iter()
        .filter(|session| session.state != SessionState::Asking);
    let is_open = unheld.any(|session| session.tasks.iter().any(|task| task.task_id == id));
    is_open && !status.gates.iter().any(|gate| gate.task_id == id)
}
