//! What happens when the program wants input: its prompt is learned, and its output is reported.

use super::Conversation;
use crate::terminal::echo::Echo;
use crate::terminal::knowledge::OBSTACLES;
use crate::terminal::prompts::{self, Prompt};
use crate::terminal::readiness::Ready;
use crate::{Asking, Report};

impl Conversation<'_> {
    pub fn arrive(&mut self, mut ready: Ready) {
        self.reader = Some(ready.reader);
        let is_new = self.learn(&mut ready);
        self.end_output(&ready);
        if self.pass_obstacle(&ready.prompt) {
            return;
        }
        self.plan_setup(&ready, is_new);
        self.stop_after_failure();
        self.warn_of_pasted_lines(&ready);
        let is_at_main_prompt = ready.prompt.asking.is_none() && !ready.is_guess;
        self.resting = is_at_main_prompt.then_some(ready.reader);
        if is_at_main_prompt && !ready.is_resting {
            self.main_place = self.place.or(self.main_place);
        }
        self.ready = Some(ready.clone());
        self.proceed(&ready);
    }

    /// Returns whether this is a new main prompt. One that stays a guess becomes a question if
    /// lines are waiting, as they would go to whatever reads next.
    fn learn(&mut self, ready: &mut Ready) -> bool {
        if std::mem::replace(&mut self.reading.since_input.has_guessed, ready.is_guess) {
            self.prompts.forget_guess();
        }
        let prompt = &mut ready.prompt;
        let is_known = !self.dialect.learns_prompts() || ready.is_marked || ready.is_resting;
        if is_known || prompt.asking.is_some() {
            return false;
        }
        let is_new = self
            .prompts
            .learn(&prompt.text, ready.reader, ready.is_guess);
        if self.prompts.has_learned(&prompt.text, ready.reader) {
            self.main_prompt.clone_from(&prompt.text);
        } else if self.has_lines_left() {
            prompt.asking = Some(Asking::Question);
        }
        is_new
    }

    fn end_output(&mut self, ready: &Ready) {
        let asking = ready.prompt.asking;
        let is_in_editor = self.reading.echo.is_in_editor();
        if is_in_editor && asking == Some(Asking::Continuation) {
            // A multi-line editor has only drawn our text.
            self.reading.echo = Echo::none();
        } else {
            self.editor_keeps_paste |= is_in_editor && asking.is_none();
            self.reading.echo.give_up(&mut self.reading.held);
            self.report_output(ready);
        }
        self.reading.is_painting = asking == Some(Asking::Screen) && !self.reading.alternate_screen;
        self.reading.unmute();
    }

    fn report_output(&mut self, ready: &Ready) {
        let prompt = &ready.prompt;
        let is_redraw = || repld_output::clean(&self.reading.held).trim() == prompt.text.trim();
        match prompt.asking {
            _ if self.task.is_none() && is_redraw() => self.reading.discard(),
            None | Some(Asking::Continuation) if !ready.is_marked => {
                let known = prompts::known(&prompt.text);
                let follows_blank_line = known.is_some_and(|known| known.follows_blank_line);
                self.reading
                    .release_without(&prompt.text, follows_blank_line);
            }
            _ => self.reading.release(),
        }
        if self.has_lines_left() && prompt.asking.is_none() && self.dialect.separates_outputs() {
            let task = self.reading.task;
            self.reading.observer.report(Report::FreshLine(task));
        }
    }

    /// Answers a built-in pager or a first-run menu. Returns whether the prompt was one.
    fn pass_obstacle(&mut self, prompt: &Prompt) -> bool {
        let found = OBSTACLES
            .iter()
            .find(|(text, _)| prompt.text.ends_with(text));
        let Some((text, key)) = found else {
            return false;
        };
        self.reading.release_without(text, false);
        if self.pty.modes().canonical || self.reading.bracketed_paste {
            self.type_line(key);
        } else {
            self.press(key.bytes().collect());
        }
        true
    }

    fn plan_setup(&mut self, ready: &Ready, is_new: bool) {
        if is_new && ready.prompt.asking.is_none() {
            // Those lines were for another program.
            self.setup.clear();
            if self.has_task() && !self.has_lines_left() && !ready.prompt.text.trim().is_empty() {
                self.new_prompt = Some(ready.prompt.text.clone());
            }
        }
        let setup = self.dialect.setup(ready, is_new, &self.scanner.mark);
        self.setup.extend(setup.lines);
        if setup.replaces_prompt {
            self.new_prompt = None;
        }
    }

    fn stop_after_failure(&mut self) {
        let Some(task) = &mut self.task else { return };
        if !self.dialect.has_failed(&self.reading) {
            return;
        }
        task.has_failed = true;
        let unsent = std::mem::take(&mut task.lines).len();
        task.untyped += unsent;
        if unsent > 0 {
            let text = format!("the {unsent} line(s) after the error did not run");
            self.reading.remark(text);
        }
    }

    fn warn_of_pasted_lines(&mut self, ready: &Ready) {
        let Some(task) = &mut self.task else { return };
        let is_other_program = |shell: &mut i32| !ready.is_marked && *shell != ready.reader;
        if task.pasted_to.take_if(is_other_program).is_some() {
            self.reading.remark(
                "the shell took all lines at once: any after the one that started this program \
                 are pending, and the shell runs them when it ends. Send the program's input in a \
                 call of its own"
                    .into(),
            );
        }
    }
}
