//! Takes a task one step further, at a prompt.

use super::Conversation;
use crate::terminal::readiness::Ready;
use crate::{Asking, Fact, Report, Signal};

impl Conversation<'_> {
    /// Types the task's next line, or reports where it stands.
    pub(super) fn proceed(&mut self, ready: &Ready) {
        if self.type_next(ready) {
            return;
        }
        let signal = match ready.prompt.asking {
            Some(asking) => self.ask(asking, ready),
            None => self.end_task(ready),
        };
        let Some(signal) = signal else { return };
        if let Some(text) = self.new_prompt.take() {
            self.reading.remark(format!("prompt: {text:?}"));
        }
        if ready.is_guess {
            self.reading.remark(
                "that it wants input is a guess, from its going quiet; later output comes with \
                 the next reply"
                    .into(),
            );
        }
        self.reading.signal(signal);
    }

    /// Returns whether there was anything to type.
    fn type_next(&mut self, ready: &Ready) -> bool {
        let Some(task) = &mut self.task else {
            return false;
        };
        let prompt = &ready.prompt;
        if task.owes_ctrl_c && (prompt.asking.is_some() || ready.is_guess) {
            self.press_ctrl_c();
            return true;
        }
        let takes_code = self.dialect.takes_code(prompt);
        if prompt.asking.is_none() && self.setup.is_empty() {
            self.setup.extend(self.dialect.prepare(&mut task.lines));
        }
        if takes_code && task.lines.is_empty() && !task.is_closing {
            task.is_closing = true;
            self.setup
                .extend(self.dialect.closing(task.outcome(None), prompt));
        }
        if takes_code && let Some(line) = self.setup.pop_front() {
            task.has_typed = false;
            self.type_unseen(&line);
        } else if task.has_line_for(ready, self.dialect.answers_any_question()) {
            let text = task.take_next(ready, self.reading.bracketed_paste);
            if !takes_code && prompt.asking == Some(Asking::Question) {
                // The echo goes with its newline, and an editor would then draw over the question.
                self.reading.observer.report(Report::FreshLine(task.id));
                if let Some(remark) = self.dialect.remark_on_answer(&prompt.text) {
                    self.reading.remark(remark);
                    let fact = Fact::AnswerLine(task.lines.len());
                    self.reading.signal(Signal::Fact {
                        task: task.id,
                        fact,
                    });
                }
            }
            self.type_for_task(text);
        } else if prompt.asking == Some(Asking::Continuation) && task.needs_empty_line {
            task.needs_empty_line = false;
            self.type_line("");
        } else {
            return false;
        }
        true
    }

    /// `None` if the client has already been told of this prompt.
    fn ask(&mut self, asking: Asking, ready: &Ready) -> Option<Signal> {
        let task = self.task.as_mut()?;
        task.is_closing = false;
        let asked = Some((asking, ready.prompt.text.clone()));
        if task.asked == asked {
            return None;
        }
        task.asked = asked;
        if asking == Asking::Screen && self.reading.alternate_screen && task.wants_screen {
            let screen = self.reading.display.text() + "\n";
            self.reading.observer.report(Report::FreshLine(task.id));
            self.reading.observer.report(Report::Output {
                task: task.id,
                bytes: screen.as_bytes(),
            });
        }
        let unsent = task.lines.len();
        if unsent > 0 {
            let mut text = format!("{unsent} more line(s) of the input will follow the answer");
            if ready.is_guess {
                text += ", or the next known prompt";
            }
            self.reading.remark(text);
        }
        Some(Signal::WantsInput {
            task: task.id,
            asking,
            prompt: Some(ready.prompt.text.clone()),
            is_inherited: !task.has_begun,
        })
    }

    fn end_task(&mut self, ready: &Ready) -> Option<Signal> {
        let task = self.task.take()?;
        let status = ready
            .status
            .filter(|_| task.has_typed && !task.is_interrupted);
        if let Some(status) = status {
            let task = task.id;
            self.reading.signal(Signal::ExitStatus { task, status });
        }
        if task.untyped > 0 {
            let fact = Fact::UntypedLines(task.untyped);
            self.reading.signal(Signal::Fact {
                task: task.id,
                fact,
            });
        }
        Some(Signal::Done {
            task: task.id,
            outcome: task.outcome(status),
        })
    }
}
