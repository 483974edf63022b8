//! The questions that wait for a person.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use repld_session::TaskId;
use serde_json::Value;
use tokio::sync::oneshot;

use super::refusal::Refusal;
use crate::api::{Gate, GateKind, Question};
use crate::error::Error;

pub type GateAnswer = Result<Value, Refusal>;

/// A gate's number comes from the same series as task ids. None is used twice, so a late answer
/// cannot land on another question.
#[derive(Default)]
pub struct Gates(BTreeMap<TaskId, Open>);

struct Open {
    gate: Gate,
    task: TaskId,
    opened: Instant,
    answer: Option<oneshot::Sender<GateAnswer>>,
}

impl Gates {
    pub fn open(
        &mut self,
        number: TaskId,
        session: &str,
        task: TaskId,
        question: Question,
    ) -> (Gate, oneshot::Receiver<GateAnswer>) {
        let gate = Gate {
            gate_id: format!("g{}", number.0),
            session: session.into(),
            task_id: task.to_string(),
            question,
        };
        let (answer, answered) = oneshot::channel();
        self.0.insert(
            number,
            Open {
                gate: gate.clone(),
                task,
                opened: Instant::now(),
                answer: Some(answer),
            },
        );
        (gate, answered)
    }

    pub fn get(&self, number: TaskId) -> Option<&Gate> {
        self.0.get(&number).map(|open| &open.gate)
    }

    pub fn close(&mut self, number: TaskId) -> Option<Gate> {
        self.0.remove(&number).map(|open| open.gate)
    }

    /// Hands the answer to the code that asked, and returns the gate's number. No `text` is a
    /// person declining.
    pub fn answer(&mut self, id: &str, text: Option<&str>) -> Result<TaskId, Error> {
        let unknown = || Error::UnknownGate(id.into());
        let number = id.strip_prefix('g').unwrap_or(id);
        let number = TaskId(number.parse().map_err(|_| unknown())?);
        let open = self.0.get_mut(&number).ok_or_else(unknown)?;
        let question = &open.gate.question;
        let answer = match text.map(|text| question.read(text)) {
            Some(Some(value)) => Ok(value),
            Some(None) => {
                return Err(Error::BadAnswer {
                    gate: id.into(),
                    choices: question.choices(),
                });
            }
            None if question.kind == GateKind::Confirm => Ok(false.into()),
            None => Err(Refusal::new("Declined", "the person declined to answer")),
        };
        let asker = open.answer.take().ok_or_else(unknown)?;
        asker.send(answer).map_err(|_| unknown())?;
        Ok(number)
    }

    /// The oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &Gate> {
        self.0.values().map(|open| &open.gate)
    }

    /// As [`iter`](Self::iter), each with the task that asks and how long it has waited.
    pub fn waiting(&self) -> impl Iterator<Item = (&Gate, TaskId, Duration)> {
        let open = self.0.values();
        open.map(|open| (&open.gate, open.task, open.opened.elapsed()))
    }

    /// The oldest gate that this task waits at, with its number.
    pub fn of_task(&self, task: TaskId) -> Option<(TaskId, &Gate)> {
        let (number, open) = self.0.iter().find(|(_, open)| open.task == task)?;
        Some((*number, &open.gate))
    }
}
