//! A program's wait for input, and whose input it takes.

use std::sync::Arc;

use repld_session::Asking;

use crate::clients::{Caller, Receipt};

const BACKSPACE: char = '\x7f';
/// Ctrl-U.
const ERASE_LINE: char = '\x15';

pub struct Prompt {
    asking: Asking,
    text: String,
    /// The client whose input led to it.
    owner: Arc<Caller>,
    /// Replies to the owner that show it, and that are not known to have arrived.
    on_the_way: Vec<Receipt>,
    is_shown: bool,
    /// The line so far, where a secret is typed key by key.
    typed: String,
}

impl Prompt {
    pub(super) fn new(asking: Asking, text: String, owner: Arc<Caller>) -> Self {
        Self {
            asking,
            text,
            owner,
            on_the_way: Vec::new(),
            is_shown: false,
            typed: String::new(),
        }
    }

    pub fn asking(&self) -> Asking {
        self.asking
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn owner(&self) -> &Arc<Caller> {
        &self.owner
    }

    pub fn belongs_to(&self, caller: &Caller) -> bool {
        self.owner.is_same_client(caller)
    }

    /// Input that was written before its sender saw the prompt cannot have been meant for it.
    pub fn takes_next_input_of(&self, caller: &Caller) -> bool {
        self.is_shown && self.belongs_to(caller)
    }

    pub fn wants_secret(&self) -> bool {
        let text = self.text.trim_end();
        let is_question = self.asking == Asking::Question && text.ends_with([':', '?', '>']);
        self.asking == Asking::Password || (is_question && repld_output::names_a_secret(text))
    }

    /// Follows keys that are typed at it. Returns the line once they end it.
    pub fn follow_keys(&mut self, keys: &str) -> Option<String> {
        for key in keys.chars() {
            match key {
                '\r' | '\n' => return Some(std::mem::take(&mut self.typed)),
                BACKSPACE => drop(self.typed.pop()),
                ERASE_LINE => self.typed.clear(),
                _ if self.wants_secret() => self.typed.push(key),
                _ => {}
            }
        }
        None
    }

    /// The reply to this call shows the prompt. Returns whether its arrival must be confirmed.
    pub fn show(&mut self, caller: &Caller, receipt: Receipt) -> bool {
        let matters = !self.is_shown && self.belongs_to(caller);
        if matters {
            self.on_the_way.push(receipt);
        }
        matters
    }

    pub fn confirm(&mut self, receipt: Receipt, delivered: bool) {
        let was_on_the_way = self.on_the_way.contains(&receipt);
        self.on_the_way.retain(|other| *other != receipt);
        self.is_shown |= was_on_the_way && delivered;
    }
}
