//! Describes sessions: their state, and their variables.

use std::fmt::Write;
use std::time::Duration;

use repld_session::{Command, Query, Variable};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::Error;
use crate::api::{MAIN, R, Reply};
use crate::client::Call;
use crate::hints::duration;
use crate::slot::{Life, Slot};
use crate::state::State;

/// A session that holds the GIL never answers.
const TIME_TO_ANSWER: Duration = Duration::from_secs(3);
const LISTED_TASKS: usize = 20;
const LISTED_VARIABLES: usize = 100;

fn flags(policy: Option<&repld_sandbox::Policy>) -> String {
    policy
        .map(|policy| format!(" ({policy})"))
        .unwrap_or_default()
}

impl State {
    /// Names the cells that have started and not ended, if there are any.
    pub fn open_work(&self) -> Option<String> {
        let tasks = self
            .sessions
            .values()
            .flat_map(|slot| &slot.running)
            .filter_map(|id| self.tasks.get(*id));
        let each: Vec<_> = tasks
            .map(|task| format!("{} is {} in {}", task.id, task.state(), task.session))
            .collect();
        (!each.is_empty()).then(|| crate::hints::clip(&each.join(", "), 300).into())
    }

    pub fn status(&self, with_daemon: bool) -> Reply {
        let mut text = String::new();
        if with_daemon {
            let _ = writeln!(
                text,
                "daemon {} for {}{}",
                std::process::id(),
                self.folders.project.display(),
                flags(self.policy.as_ref())
            );
        }
        let sessions: Vec<Value> = self
            .sessions
            .iter()
            .map(|(name, slot)| self.describe(name, slot, &mut text))
            .collect();
        if sessions.is_empty() {
            text += "No sessions; main starts on first use.";
        }
        let gates: Vec<_> = self.gates.values().map(|open| &open.gate).collect();
        for gate in gates.iter().take(LISTED_TASKS) {
            let _ = writeln!(
                text,
                "waiting for a person at gate {}",
                crate::hints::clip(&gate.to_string(), 200)
            );
        }
        let data = json!({
            "gates": gates,
            "sandbox": self.policy.as_ref().map(ToString::to_string),
            "pid": std::process::id(),
            "project": self.folders.project,
            "clients": self.clients.len().saturating_sub(1),
            "sessions": sessions,
        });
        Reply {
            data: Some(data),
            ..Reply::text(text)
        }
    }

    fn describe(&self, name: &str, slot: &Slot, text: &mut String) -> Value {
        let (state, pid, detail) = match &slot.life {
            Life::Starting(_) => ("starting", None, slot.program.to_string()),
            Life::Live {
                pid, description, ..
            } => {
                let busy = if slot.running.is_empty() {
                    "idle"
                } else {
                    "busy"
                };
                let state = if self.asking(name).is_some() {
                    "waiting for input"
                } else {
                    busy
                };
                (state, Some(*pid), format!("{description}, pid {pid}"))
            }
            Life::Stopping { .. } => ("stopping", None, slot.program.to_string()),
            Life::Crashed { how, .. } => ("ended", None, format!("{how}; it can be rolled back")),
            Life::Ended(how) => ("ended", None, how.clone()),
        };
        let own_policy = slot
            .launch
            .sandbox
            .as_ref()
            .map(|sandbox| &sandbox.policy)
            .filter(|_| self.policy.is_none());
        let _ = writeln!(text, "{name}: {state}; {detail}{}", flags(own_policy));
        let tasks: Vec<_> = slot
            .running
            .iter()
            .chain(&slot.queue)
            .chain(slot.background.keys())
            .filter_map(|id| self.tasks.get(*id))
            .collect();
        for task in tasks.iter().take(LISTED_TASKS) {
            let _ = writeln!(
                text,
                "  {} {} {}: {}",
                task.id,
                task.state(),
                duration(task.elapsed()),
                task.label()
            );
        }
        if tasks.len() > LISTED_TASKS {
            let _ = writeln!(text, "  and {} more", tasks.len() - LISTED_TASKS);
        }
        let tasks = tasks.iter().map(|task| {
            json!({"task_id": task.id.to_string(), "state": task.state(), "seconds": task.elapsed().as_secs_f64(), "label": task.label()})
        });
        json!({"name": name, "state": state, "pid": pid, "program": slot.program.to_string(), "tasks": tasks.collect::<Vec<_>>(), "checkpoints": slot.describe_checkpoints(text)})
    }
}

impl Call {
    pub(crate) async fn query<T: DeserializeOwned>(
        &self,
        name: &str,
        query: Query,
    ) -> Result<T, Error> {
        // A terminal sets its own deadline for each key.
        let patience = if matches!(query, Query::Screen(_)) {
            TIME_TO_ANSWER * 20
        } else {
            TIME_TO_ANSWER
        };
        let (reply, answer) = oneshot::channel();
        self.engine
            .lock()
            .slot(name, self.front())?
            .send(Command::Query { query, reply });
        let value = tokio::time::timeout(patience, answer)
            .await
            .ok()
            .and_then(Result::ok);
        value
            .and_then(|value| serde_json::from_value(value).ok())
            .ok_or_else(|| Error::NoAnswer(name.into()))
    }

    pub(crate) async fn complete(&self, word: String) -> Result<Reply, Error> {
        Ok(Reply {
            data: Some(self.query(MAIN, Query::Complete(word)).await?),
            ..Reply::default()
        })
    }

    pub(crate) async fn vars(&self, name: &str) -> Result<Reply, Error> {
        if self
            .engine
            .lock()
            .sessions
            .get(name)
            .is_some_and(|slot| !slot.program.has_variables())
        {
            return Err(Error::NoVariables(name.into()));
        }
        if self
            .engine
            .lock()
            .sessions
            .get(name)
            .is_some_and(|slot| slot.program.has_terminal() && slot.front.is_some())
        {
            return Err(Error::Busy);
        }
        self.engine.lock().refuse_if_crashed(name, self.front())?;
        let is_live = self
            .engine
            .lock()
            .sessions
            .get(name)
            .map(|slot| slot.session().is_some());
        let variables: Vec<Variable> = match is_live {
            Some(false) => Vec::new(),
            None if [MAIN, R].contains(&name) => Vec::new(),
            _ => self.query(name, Query::Vars).await?,
        };
        let (modules, values): (Vec<_>, Vec<_>) = variables
            .iter()
            .partition(|variable| variable.type_name == "module");
        let mut text = String::new();
        let (earlier, latest) = values.split_at(values.len().saturating_sub(LISTED_VARIABLES));
        for Variable {
            name,
            type_name,
            size,
            repr,
        } in latest
        {
            let _ = writeln!(
                text,
                "{name}: {} = {repr}",
                format!("{type_name} {size}").trim_end()
            );
        }
        for (title, group) in [
            (format!("{} earlier", earlier.len()), earlier),
            ("modules".into(), &modules),
        ] {
            let names: Vec<_> = group
                .iter()
                .map(|variable| variable.name.as_str())
                .collect();
            if !names.is_empty() {
                let _ = writeln!(
                    text,
                    "{title}: {}",
                    crate::hints::clip(&names.join(", "), 1000)
                );
            }
        }
        let mut reply = Reply::text(if text.is_empty() {
            "(no variables)".into()
        } else {
            text
        });
        reply.data = Some(json!({ "variables": variables }));
        self.engine
            .lock()
            .add_session_notes(&mut reply, name, &self.caller, &[]);
        Ok(reply)
    }
}
