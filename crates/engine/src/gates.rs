//! Questions that wait for a person.

use std::fmt;
use std::time::Duration;

use repld_session::TaskId;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::Error;
use crate::api::{Push, Reply};
use crate::inbox::Draft;
use crate::services::{Origin, Refusal};
use crate::state::State;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub kind: GateKind,
    pub prompt: String,
    #[serde(default)]
    pub options: Vec<String>,
    /// How the default reads. Its value stays in the session.
    pub default: Option<String>,
    pub timeout: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateKind {
    Ask,
    Confirm,
    Choose,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gate {
    pub gate_id: String,
    pub session: String,
    pub task_id: String,
    #[serde(flatten)]
    pub question: Question,
}

pub struct OpenGate {
    pub gate: Gate,
    pub task: TaskId,
    answer: oneshot::Sender<Result<Value, Refusal>>,
}

impl Question {
    /// Where options are themselves numbers, numbering them would make `2` mean two things.
    fn is_numbered(&self) -> bool {
        self.options
            .iter()
            .all(|option| option.trim().parse::<usize>().is_err())
    }

    /// What typed text means: text, a truth value, an option's index, or null for the default.
    pub fn read(&self, text: &str) -> Option<Value> {
        let word = text.trim();
        if word.is_empty() && self.default.is_some() {
            return Some(Value::Null);
        }
        match self.kind {
            GateKind::Ask => Some(text.into()),
            GateKind::Confirm => match word.to_lowercase().as_str() {
                "y" | "yes" | "true" => Some(true.into()),
                "n" | "no" | "false" => Some(false.into()),
                _ => None,
            },
            GateKind::Choose => {
                let number = word
                    .parse::<usize>()
                    .ok()
                    .filter(|n| self.is_numbered() && (1..=self.options.len()).contains(n));
                let exact = self.options.iter().position(|option| option == text);
                let alike = || {
                    self.options
                        .iter()
                        .position(|option| option.trim().eq_ignore_ascii_case(word))
                };
                exact
                    .or_else(alike)
                    .or(number.map(|number| number - 1))
                    .map(Value::from)
            }
        }
    }

    fn choices(&self) -> String {
        let number = |index: usize| {
            if self.is_numbered() {
                format!("{}) ", index + 1)
            } else {
                String::new()
            }
        };
        match self.kind {
            GateKind::Ask => "text".into(),
            GateKind::Confirm => "yes or no".into(),
            GateKind::Choose => self
                .options
                .iter()
                .enumerate()
                .map(|(index, option)| number(index) + option)
                .collect::<Vec<_>>()
                .join(", "),
        }
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let default = self
            .question
            .default
            .as_ref()
            .map(|default| format!("; default {default}"))
            .unwrap_or_default();
        write!(
            formatter,
            "{}: {} ({}{default})",
            self.gate_id,
            self.question.prompt,
            self.question.choices()
        )
    }
}

impl Gate {
    pub fn how_to_answer(&self) -> String {
        format!(
            "Only a person can answer: in the `repld` console, or with `repld gate answer {} VALUE`",
            self.gate_id
        )
    }
}

/// Closes the gate however its asking ends.
struct Asking<'a>(&'a Origin, TaskId);

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        self.0.engine.lock().close_gate(self.1);
    }
}

impl Origin {
    pub async fn ask(&self, mut question: Question) -> Result<Value, Refusal> {
        // A person reads these in a terminal, where escape codes could disguise the question.
        for text in question
            .options
            .iter_mut()
            .chain(&mut question.default)
            .chain([&mut question.prompt])
        {
            *text = repld_output::clean(text.as_bytes());
        }
        let patience = question
            .timeout
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let has_default = question.default.is_some();
        let (answer, answered) = oneshot::channel();
        let asking = Asking(self, self.engine.lock().open_gate(self, question, answer));
        match tokio::time::timeout(patience.unwrap_or(Duration::MAX), answered).await {
            Ok(Ok(answer)) => answer,
            _ if has_default => Ok(Value::Null),
            _ => Err(Refusal::new(
                "TimeoutError",
                format!("no one answered g{} in time", asking.1.0),
            )),
        }
    }
}

impl State {
    fn open_gate(
        &mut self,
        origin: &Origin,
        question: Question,
        answer: oneshot::Sender<Result<Value, Refusal>>,
    ) -> TaskId {
        // Numbers are never reused, so a late answer cannot land on another question.
        let number = self.take_id();
        let gate = Gate {
            gate_id: format!("g{}", number.0),
            session: origin.session.clone(),
            task_id: origin.task.to_string(),
            question,
        };
        let content = format!("{gate}\n{}.", gate.how_to_answer());
        self.publish(
            Draft::new("awaiting_human", content)
                .with("gate_id", &gate.gate_id)
                .with("task_id", origin.task)
                .about(number),
        );
        self.tell_all(|| Push::GateOpened(gate.clone()));
        self.gates.insert(
            number,
            OpenGate {
                gate,
                task: origin.task,
                answer,
            },
        );
        number
    }

    fn close_gate(&mut self, number: TaskId) -> Option<OpenGate> {
        let open = self.gates.remove(&number)?;
        self.inbox.retract(number);
        self.tell_all(|| Push::GateClosed(open.gate.gate_id.clone()));
        self.inbox_changed();
        Some(open)
    }

    fn tell_all(&self, push: impl Fn() -> Push) {
        for client in &self.clients {
            client.pushes.offer(push());
        }
    }

    pub fn list_gates(&self) -> Reply {
        let gates: Vec<&Gate> = self.gates.values().map(|open| &open.gate).collect();
        let mut text: String = gates.iter().map(|gate| format!("{gate}\n")).collect();
        text += if gates.is_empty() {
            "No gate is open."
        } else {
            "Answer with `repld gate answer ID VALUE`."
        };
        Reply {
            data: Some(json!({"gates": gates})),
            ..Reply::text(text)
        }
    }

    /// No `text` is a person declining.
    pub fn answer_gate(&mut self, id: &str, text: Option<&str>) -> Result<Reply, Error> {
        let number = id.strip_prefix('g').unwrap_or(id).parse().map(TaskId).ok();
        let (number, open) = number
            .and_then(|number| Some((number, self.gates.get(&number)?)))
            .ok_or_else(|| Error::UnknownGate(id.into()))?;
        let question = &open.gate.question;
        let answer = match text {
            Some(text) => Ok(question
                .read(text)
                .ok_or_else(|| Error::BadAnswer(id.into(), question.choices()))?),
            None if question.kind == GateKind::Confirm => Ok(false.into()),
            None => Err(Refusal::new("Declined", "the person declined to answer")),
        };
        self.close_gate(number).map(|open| open.answer.send(answer));
        Ok(Reply::text(format!("Answered {id}.")))
    }
}
