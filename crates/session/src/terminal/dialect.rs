//! What differs between the languages of terminal programs.

use std::collections::VecDeque;

use serde_json::Value;
use tokio::sync::oneshot;

use super::knowledge::{PASTED_TABS, SHELL_SETUPS, interactive_name};
use super::prompts::{self, Prompt};
use super::readiness::Ready;
use super::reading::Reading;
use crate::{Fact, Outcome, processes};

/// The points at which a dialect has a say in a conversation. The defaults suit any program.
pub trait Rules: Send + Sync {
    /// How to name the program to a user.
    fn name(&self, command: &[String]) -> String {
        shell_words::join(command)
    }

    /// Lines of our own to type, now that the program wants input. `is_new` says that this main
    /// prompt has not been seen before, and `mark` is the opening of a mark.
    fn setup(&mut self, ready: &Ready, is_new: bool, mark: &str) -> Setup;

    /// Called after each piece of output, to act on marks and parcels.
    fn hear(&mut self, reading: &mut Reading<'_>) {
        reading.parcels.clear();
    }

    /// The prompt that `line` is, where the dialect can tell better than the general rules.
    /// `is_at_top` says that the program is blocked just where it was at its main prompt.
    fn prompt(&self, _reading: &Reading<'_>, _line: &str, _is_at_top: bool) -> Option<Prompt> {
        None
    }

    /// Whether main prompts have to be learned by watching the program.
    fn learns_prompts(&self) -> bool {
        true
    }

    /// Whether the output of each line of an input starts on a line of its own.
    fn separates_outputs(&self) -> bool {
        true
    }

    /// Whether what is typed at this prompt runs as code.
    fn takes_code(&self, prompt: &Prompt) -> bool {
        prompt.asking.is_none()
    }

    /// Whether the last line failed, so that the rest of its input must not run.
    fn has_failed(&self, _reading: &Reading<'_>) -> bool {
        false
    }

    /// May replace the lines that are about to be typed at the main prompt, or give a line of our
    /// own to type first.
    fn prepare(&mut self, _lines: &mut VecDeque<String>) -> Option<String> {
        None
    }

    /// Cuts a line of code down to what the program can take at once, and returns the rest.
    fn split_off_excess(&self, _line: &mut String) -> Option<String> {
        None
    }

    /// Whether a control character in a line is text, rather than a key that edits the line.
    fn takes_controls_as_text(&self) -> bool {
        false
    }

    /// Called as a line of a task is typed at a prompt that reads code.
    fn note_code(&mut self, _line: &str, _prompt: &Prompt) -> Option<Fact> {
        None
    }

    /// Lines of our own to type when a task's lines have run, at a prompt that takes code.
    fn closing(&mut self, _outcome: Outcome, _prompt: &Prompt) -> Vec<String> {
        Vec::new()
    }

    /// Whether an input's next line answers any question, however that is worded.
    fn answers_any_question(&self) -> bool {
        false
    }

    /// What to tell the user when an input's next line is taken as the answer to this question.
    fn remark_on_answer(&self, _question: &str) -> Option<String> {
        None
    }

    /// The line that has the program list its variables. Dropping `reply` says that it cannot.
    fn ask_for_variables(&mut self, _reply: oneshot::Sender<Value>) -> Option<String> {
        None
    }
}

#[derive(Default)]
pub struct Setup {
    pub lines: Vec<String>,
    /// The lines change the prompt, so the present one is not worth telling of.
    pub replaces_prompt: bool,
}

/// Any program. Shells and debuggers are recognised as they appear, also inside one another.
#[derive(Default)]
pub struct Plain {
    /// The shell that we have set up, and whose marks we have yet to see.
    setting_up: Option<i32>,
}

impl Rules for Plain {
    fn setup(&mut self, ready: &Ready, is_new: bool, mark: &str) -> Setup {
        let mut setup = Setup::default();
        if ready.is_marked {
            self.setting_up = None;
            return setup;
        }
        if ready.prompt.asking.is_some() || ready.is_resting {
            return setup;
        }
        if is_new && let Some(known) = prompts::known(&ready.prompt.text) {
            setup.lines = known.setup.iter().map(ToString::to_string).collect();
            let (python, remedy) = PASTED_TABS;
            if known.text == ">>> " && processes::has_loaded(ready.reader, &[python]) == Some(true)
            {
                setup.lines.push(remedy.into());
            }
        }
        if self.setting_up != Some(ready.reader)
            && let Some(name) = interactive_name(ready.reader)
            && let Some((_, line)) = SHELL_SETUPS.iter().find(|(shell, _)| *shell == name)
        {
            self.setting_up = Some(ready.reader);
            setup.lines.push(line.replace("MARK", mark));
            setup.replaces_prompt = true;
        }
        setup
    }
}
