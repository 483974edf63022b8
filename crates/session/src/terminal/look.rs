//! A request for the screen, once some keys have had their effect.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::oneshot;

use super::conversation::Conversation;
use super::keys;
use super::readiness::SCREEN_SETTLES;
use super::waiting::Wait;

/// A program that has not stopped drawing by now is not going to.
pub const LONGEST_SETTLE: Duration = Duration::from_secs(2);

pub struct Look {
    keys: VecDeque<String>,
    reply: oneshot::Sender<Value>,
    /// When to stop waiting for the screen to settle. `None` until this look has had a turn.
    deadline: Option<Instant>,
}

impl Look {
    pub fn new(keys: Vec<String>, reply: oneshot::Sender<Value>) -> Self {
        Self {
            keys: keys.into(),
            reply,
            deadline: None,
        }
    }

    /// Presses the next keys if it is time to. Returns whether the screen can now be sent.
    pub fn advance(&mut self, conversation: &mut Conversation<'_>, wait: Option<Wait>) -> bool {
        let is_late = self.deadline.is_some_and(|time| Instant::now() >= time);
        let is_listening = matches!(
            wait,
            Some(
                Wait::Sure(_)
                    | Wait::Perhaps {
                        others_run: false,
                        ..
                    }
            )
        );
        let has_settled =
            conversation.is_ready() || (is_listening && conversation.quiet() >= 3 * SCREEN_SETTLES);
        // A first key goes at once; it may be the Ctrl-C that a busy program needs.
        let is_first_key = self.deadline.is_none() && !self.keys.is_empty();
        if !(is_first_key || is_late || has_settled) {
            self.deadline
                .get_or_insert_with(|| Instant::now() + 3 * SCREEN_SETTLES);
            return false;
        }
        if self.keys.is_empty() {
            return true;
        }
        let application_cursor = conversation.reading.display.screen().application_cursor();
        let mut bytes = String::new();
        // Keys go together, up to one that changes what the next mean: after Escape, the next would
        // be read as Alt.
        while (is_late || !bytes.ends_with(['\x1b', '\r', '\x03']))
            && let Some(key) = self.keys.pop_front()
        {
            bytes += &keys::encode(&key, application_cursor);
        }
        self.deadline = Some(Instant::now() + LONGEST_SETTLE);
        conversation.press(bytes.into());
        false
    }

    pub fn answer(self, conversation: &mut Conversation<'_>) {
        // The asker may have stopped waiting.
        let _ = self.reply.send(conversation.reading.display.text().into());
    }
}
