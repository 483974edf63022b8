//! What code inside a session can ask of the engine.

use std::path::PathBuf;
use std::sync::Arc;

use repld_sandbox::{Network, Sandbox};
use repld_session::{Command, Input, TaskId};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Engine;
use crate::gates::Question;
use crate::state::State;
use crate::tasks::{Phase, Role};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Service {
    Defer { label: String },
    Trigger { label: String, source: Source },
    Gate(Question),
    Browser(repld_browser::api::Operation),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    Every(f64),
    Watch { folder: PathBuf, glob: String },
    Webhook(String),
}

/// Raised in the session as the exception of that name.
#[derive(Debug, Serialize)]
pub struct Refusal {
    class: &'static str,
    message: String,
}

impl Refusal {
    pub fn new(class: &'static str, message: impl ToString) -> Self {
        Self {
            class,
            message: message.to_string(),
        }
    }
}

/// Where a call came from.
#[derive(Clone)]
pub struct Origin {
    pub engine: Arc<Engine>,
    pub session: String,
    pub task: TaskId,
}

impl State {
    /// The work is dropped if the caller withdraws, or its session ends.
    pub fn serve(&mut self, session: &str, task: TaskId, id: u64, call: Value) {
        let Some((engine, slot)) = self.engine.upgrade().zip(self.sessions.get_mut(session)) else {
            return;
        };
        let origin = Origin {
            engine,
            session: session.into(),
            task,
        };
        let serving = tokio::spawn(async move {
            let response = json!(origin.provide(call).await);
            if let Some(slot) = origin.engine.lock().sessions.get_mut(&origin.session) {
                slot.calls.remove(&id);
                slot.send(Command::Respond { id, response });
            }
        });
        slot.calls
            .insert(id, tokio_util::task::AbortOnDropHandle::new(serving));
    }
}

impl Origin {
    async fn provide(&self, call: Value) -> Result<Value, Refusal> {
        match serde_json::from_value(call).map_err(|error| Refusal::new("ValueError", error))? {
            Service::Defer { label } => Ok(json!(self.begin(Role::Deferred, label)?)),
            Service::Browser(operation) => self.browse(operation).await,
            Service::Gate(question) => self.ask(question).await,
            Service::Trigger {
                label,
                source: Source::Every(seconds),
            } => Ok(
                json!({"task": self.begin(Role::Trigger, format!("@every({seconds}) {label}"))?, "url": null}),
            ),
            Service::Trigger {
                label,
                source: Source::Watch { folder, glob },
            } => {
                let watch = crate::watch::Watch::writes(folder, &glob, self.sandbox()).await?;
                let task = self.begin(Role::Trigger, format!("@watch({glob:?}) {label}"))?;
                self.feed(
                    task,
                    watch.forward(Self {
                        task,
                        ..self.clone()
                    }),
                );
                Ok(json!({"task": task, "url": null}))
            }
            Service::Trigger {
                source: Source::Webhook(name),
                ..
            } => {
                if self
                    .sandbox()
                    .is_some_and(|sandbox| sandbox.policy.network != Network::Open)
                {
                    return Err(Refusal::new(
                        "PermissionError",
                        "the sandbox denied this: a webhook needs --network",
                    ));
                }
                let url = self.engine.lock().webhook_url(&self.session, &name)?;
                let task = self.begin(Role::Trigger, format!("@webhook({name:?})"))?;
                self.engine.lock().route_webhook(
                    &url,
                    Self {
                        task,
                        ..self.clone()
                    },
                );
                Ok(json!({"task": task, "url": url}))
            }
        }
    }

    fn sandbox(&self) -> Option<Sandbox> {
        self.engine
            .lock()
            .sessions
            .get(&self.session)?
            .launch
            .sandbox
            .clone()
    }

    /// A task that the session runs by itself, for whoever owns the code that asked.
    fn begin(&self, role: Role, label: String) -> Result<TaskId, Refusal> {
        let mut state = self.engine.lock();
        let slot = state
            .sessions
            .get(&self.session)
            .ok_or_else(|| Refusal::new("RuntimeError", "the session is ending"))?;
        let owner = state
            .tasks
            .get(self.task)
            .map_or(&slot.starter, |task| &task.owner)
            .clone();
        let task = state.add_task(&self.session, role, &owner, Input::Code(label));
        task.phase = Phase::Running;
        let id = task.id;
        state
            .sessions
            .get_mut(&self.session)
            .map(|slot| slot.background.insert(id, None));
        state.tasks.change(id);
        state.changed();
        Ok(id)
    }

    /// Runs `source` for as long as the task does.
    fn feed(&self, task: TaskId, source: impl Future<Output = ()> + Send + 'static) {
        if let Some(slot) = self.engine.lock().sessions.get_mut(&self.session) {
            slot.background.insert(
                task,
                Some(tokio_util::task::AbortOnDropHandle::new(tokio::spawn(
                    source,
                ))),
            );
        }
    }

    /// Calls this trigger. `None` if it has gone, and `false` if too many calls are waiting.
    pub async fn fire(&self, payload: Value) -> Option<bool> {
        let (reply, answer) = tokio::sync::oneshot::channel();
        {
            let state = self.engine.lock();
            let slot = state
                .sessions
                .get(&self.session)
                .filter(|slot| slot.background.contains_key(&self.task))?;
            slot.send(Command::Query {
                query: repld_session::Query::Fire {
                    task: self.task,
                    payload,
                },
                reply,
            });
        }
        answer.await.ok()?.as_bool()
    }
}
