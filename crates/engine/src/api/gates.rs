//! A gate: a question that only a person can answer.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gate {
    pub gate_id: String,
    pub session: String,
    pub task_id: String,
    #[serde(flatten)]
    pub question: Question,
}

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

impl Question {
    /// The answer is hidden as it is typed, and masked from then on.
    pub fn wants_secret(&self) -> bool {
        self.kind == GateKind::Ask && repld_output::names_a_secret(&self.prompt)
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
            GateKind::Choose => self.pick(text).map(Value::from),
        }
    }

    /// By its exact text, else by its text in any case, else by its number.
    fn pick(&self, text: &str) -> Option<usize> {
        let word = text.trim();
        let is_alike = |option: &String| option.trim().eq_ignore_ascii_case(word);
        let exact = self.options.iter().position(|option| option == text);
        if let Some(index) = exact.or_else(|| self.options.iter().position(is_alike)) {
            return Some(index);
        }
        let index = word.parse::<usize>().ok()?.checked_sub(1)?;
        (self.is_numbered() && index < self.options.len()).then_some(index)
    }

    /// Where options are themselves numbers, numbering them would make `2` mean two things.
    fn is_numbered(&self) -> bool {
        self.options
            .iter()
            .all(|option| option.trim().parse::<usize>().is_err())
    }

    pub(crate) fn choices(&self) -> String {
        match self.kind {
            GateKind::Ask => "text".into(),
            GateKind::Confirm => "yes or no".into(),
            GateKind::Choose if self.is_numbered() => {
                let numbered = (1..).zip(&self.options);
                let each: Vec<_> = numbered
                    .map(|(number, text)| format!("{number}) {text}"))
                    .collect();
                each.join(", ")
            }
            GateKind::Choose => self.options.join(", "),
        }
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            gate_id, question, ..
        } = self;
        write!(
            formatter,
            "{gate_id}: {} ({}",
            question.prompt,
            question.choices()
        )?;
        if let Some(default) = &question.default {
            write!(formatter, "; default {default}")?;
        }
        formatter.write_str(")")
    }
}

impl Gate {
    pub fn how_to_answer(&self) -> String {
        format!(
            "Only a person can answer: in the `repld` console, or with \
             `repld gate answer {} VALUE`",
            self.gate_id
        )
    }
}
