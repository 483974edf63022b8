//! Knows a prompt for the rest of a statement by what led to it, where its text alone is not
//! familiar.

use super::prompts::{self, Prompt, is_only_signs};
use super::readiness::Evidence;
use crate::Asking;

impl Evidence<'_, '_> {
    /// `prompt` is what the text alone says.
    pub fn shows_continuation(&self, prompt: &Prompt) -> bool {
        let since = &self.reading.since_input;
        let Some(typed_at) = &since.typed_at else {
            return false;
        };
        let is_in_editor = self.reading.echo.is_in_editor();
        let has_only_prompted = since.bytes > 0
            && !since.has_printed_line
            && (is_in_editor || self.reading.echo.is_over());
        if !has_only_prompted || !self.prompts.has_main(self.reader) || self.is_evaluating() {
            return false;
        }
        if prompt.is_familiar {
            let repeats = prompts::known(self.line).is_some_and(|known| known.repeats_when_open);
            return repeats && self.line == typed_at;
        }
        // `;; ` is not the output `;` before the main prompt `; `.
        let is_whole_line =
            prompt.text == self.line || (self.statement.is_open() && is_only_signs(self.line));
        if prompt.asking == Some(Asking::Password) || !is_whole_line {
            return false;
        }
        if is_in_editor {
            return self.is_on_next_row_of_editor();
        }
        self.prompts.is_variant(self.line, self.reader)
            || self.is_bare_prompt()
            || self.is_owed_rest()
    }

    /// The editor has not let go, and shows an indent or some signs.
    fn is_on_next_row_of_editor(&self) -> bool {
        let is_waiting = self.is_sure || self.is_reading || self.statement.is_open();
        is_only_signs(self.line)
            && !self.prompts.begins(self.line, self.reader)
            && (is_waiting || !self.line.is_empty())
    }

    /// Signs or spaces alone. Behind a relay those may be another shell's prompt.
    fn is_bare_prompt(&self) -> bool {
        let is_question = self.line.contains('?') || self.line.trim() == ":";
        is_only_signs(self.line) && self.line.ends_with(' ') && !is_question && !self.is_relayed()
    }

    fn is_owed_rest(&self) -> bool {
        let looks_right = self.line.ends_with(' ') && !self.line.ends_with(": ");
        let is_blocked = self.is_sure || (self.is_reading && self.line.is_empty());
        self.statement.is_open() && (is_blocked || looks_right)
    }
}
