//! Says what became of a gate.

use super::client::name_of;
use crate::api::{Gate, GateKind, Question};
use crate::clients::Caller;
use crate::words::clip;

#[derive(Clone, Copy)]
pub enum Closing<'a> {
    /// Without `text`, the person declined.
    Answered {
        by: &'a Caller,
        text: Option<&'a str>,
    },
    TimedOut,
    /// The code that asked has stopped waiting.
    Withdrawn,
}

pub fn closed(gate: &Gate, how: Closing<'_>) -> String {
    let question = &gate.question;
    let outcome = match (how, &question.default) {
        (Closing::Answered { by, text: None }, _) => format!("Declined by {}.", name_of(by)),
        (
            Closing::Answered {
                by,
                text: Some(text),
            },
            _,
        ) => match choice(question, text) {
            Some(choice) => format!("Answered by {}: {choice}", name_of(by)),
            None => format!("Answered by {}.", name_of(by)),
        },
        (Closing::TimedOut, Some(default)) => {
            format!("No one answered in time, so it took its default: {default}")
        }
        (Closing::TimedOut, None) => "No one answered in time, so it raised TimeoutError.".into(),
        (Closing::Withdrawn, _) => "Its task stopped waiting for an answer.".into(),
    };
    format!("{}\n{outcome}", clip(&question.prompt, 1000))
}

/// Free text is not repeated, as it may be a secret.
fn choice<'a>(question: &'a Question, text: &str) -> Option<&'a str> {
    let answer = question.read(text)?;
    match question.kind {
        _ if answer.is_null() => question.default.as_deref(),
        GateKind::Ask => None,
        GateKind::Confirm => Some(if answer.as_bool()? { "yes" } else { "no" }),
        GateKind::Choose => Some(question.options.get(answer.as_u64()? as usize)?),
    }
}
