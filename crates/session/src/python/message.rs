//! What the worker says on its control channel.

use super::children::Claim;
use base64::Engine;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::{Outcome, Signal, TaskId, aside_if_large};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    Ready {
        pid: i32,
        program: String,
    },
    Image {
        task: TaskId,
        #[serde(deserialize_with = "from_base64")]
        png: Vec<u8>,
        tag: Option<u32>,
    },
    Answer {
        id: u64,
        value: Value,
    },
    Done {
        task: TaskId,
        outcome: Outcome,
        result: Option<String>,
    },
    Children(Claim),
    HoldsResults {},
    FreedResults {},
    Checkpoint {
        task: TaskId,
        pid: i32,
    },
    #[serde(untagged)]
    Signal(Signal),
}

impl Message {
    /// Each message starts with an empty line, and an interrupt can cut one short.
    pub fn parse(line: &[u8]) -> Option<Self> {
        if line.is_empty() {
            return None;
        }
        aside_if_large(line.len(), || serde_json::from_slice(line))
            .inspect_err(|error| tracing::debug!(%error, "a worker's message was cut short"))
            .ok()
    }
}

/// What is not Base64 becomes an empty image, which the observer refuses with a reason.
fn from_base64<'de, D: Deserializer<'de>>(text: D) -> Result<Vec<u8>, D::Error> {
    Ok(base64::engine::general_purpose::STANDARD
        .decode(String::deserialize(text)?)
        .unwrap_or_default())
}
