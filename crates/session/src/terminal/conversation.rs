//! Types a task's lines one prompt at a time, and says how it ended.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::echo::Echo;
use super::knowledge::{OBSTACLES, SHELL_SETUPS};
use super::prompts::{self, Prompts};
use super::pty::Pty;
use super::r::{self, R};
use super::readiness::Ready;
use super::reading::{Reading, SinceInput};
use super::typed_ahead::TypedAhead;
use crate::{Asking, Outcome, Report, Signal, TaskId};

/// A Ctrl-C that comes while a program takes in a line may be lost, or act later and cut the start off the next line.
const TIME_TO_START_LINE: Duration = Duration::from_millis(100);
const TIME_TO_READ_LINE: Duration = Duration::from_millis(500);

pub struct Conversation<'a> {
    pub pty: Pty,
    pub reading: Reading<'a>,
    pub prompts: Prompts,
    /// `None` while the program is busy.
    pub ready: Option<Ready>,
    pub reader: Option<i32>,
    /// The process that is at its main prompt, with nothing typed since. It stays there whatever is printed.
    pub resting: Option<i32>,
    pub last_input: Instant,
    pub r: Option<R>,
    task: Option<Task>,
    mark: String,
    /// The shell that we have set up, and whose marks we have yet to see.
    setting_up: Option<i32>,
    /// Lines of our own, for the next main prompt.
    setup: VecDeque<String>,
    new_prompt: Option<String>,
    main_prompt: String,
    pub editor_keeps_paste: bool,
    /// The process whose editor needs the Enter after a paste to come separately.
    pub swallows_enter: Option<i32>,
}

#[derive(Default)]
struct Task {
    id: TaskId,
    lines: VecDeque<String>,
    /// Whether anything was typed that sets an exit status.
    has_typed: bool,
    /// A single line may be the start of a block that is sent line by line.
    has_several_lines: bool,
    /// The shell that has taken several lines at once.
    pasted_to: Option<i32>,
    /// The last line was inside a Python block.
    needs_empty_line: bool,
    owes_ctrl_c: bool,
    is_interrupted: bool,
    has_failed: bool,
    /// Our own last line has been typed.
    is_closing: bool,
    /// The prompt that the client has been told of.
    asked: Option<(Asking, String)>,
    /// The client, not a person or `screen`, typed last, and so is owed a picture of the screen.
    wants_screen: bool,
}

impl<'a> Conversation<'a> {
    pub fn new(
        pty: Pty,
        reading: Reading<'a>,
        prompts: Prompts,
        mark: String,
        r: Option<R>,
    ) -> Self {
        let last_input = Instant::now();
        Self {
            pty,
            reading,
            prompts,
            ready: None,
            reader: None,
            last_input,
            r,
            task: None,
            mark,
            setting_up: None,
            resting: None,
            setup: VecDeque::new(),
            new_prompt: None,
            main_prompt: String::new(),
            editor_keeps_paste: false,
            swallows_enter: None,
        }
    }

    pub fn has_task(&self) -> bool {
        self.task.is_some()
    }

    /// Without text, the task is the program's start.
    pub fn begin(&mut self, id: TaskId, text: Option<&str>) {
        self.reading.release();
        self.reading.task = id;
        let lines = text.map(lines).unwrap_or_default();
        self.task = Some(Task {
            id,
            has_several_lines: lines.len() > 1,
            lines,
            wants_screen: true,
            ..Task::default()
        });
        if let Some(ready) = self.ready.clone() {
            self.proceed(&ready);
        }
    }

    pub fn answer(&mut self, text: &str) {
        let Some(task) = &mut self.task else { return };
        (task.asked, task.wants_screen, task.has_failed) = (None, true, false);
        let mut lines = lines(text);
        let first = lines.pop_front().unwrap_or_default();
        lines.append(&mut task.lines);
        (task.has_several_lines, task.lines, task.has_typed) = (!lines.is_empty(), lines, true);
        let was_guess = self.ready.as_ref().is_some_and(|ready| ready.is_guess);
        self.type_line(&first);
        if was_guess && !self.main_prompt.is_empty() {
            self.reading.since_input.typed_ahead = Some(TypedAhead::new(&self.main_prompt, &first));
        }
    }

    pub fn interrupt(&mut self) {
        let Some(task) = &mut self.task else { return };
        task.is_interrupted |= !std::mem::take(&mut task.lines).is_empty();
        (task.owes_ctrl_c, task.needs_empty_line) = (true, false);
        if self.ready.is_some() {
            self.press_ctrl_c();
        }
    }

    pub fn ctrl_c_due(&self) -> Option<Instant> {
        self.task.as_ref().filter(|task| task.owes_ctrl_c)?;
        Some(
            self.last_input
                + if self.pty.has_unread_input() {
                    TIME_TO_READ_LINE
                } else {
                    TIME_TO_START_LINE
                },
        )
    }

    pub fn press_ctrl_c(&mut self) {
        let Some(task) = &mut self.task else { return };
        (task.owes_ctrl_c, task.is_interrupted, task.asked) = (false, true, None);
        self.send(b"\x03".into(), Echo::none());
    }

    /// Keys from a person or from `screen`.
    pub fn press(&mut self, keys: Vec<u8>) {
        self.reading.echo.give_up(&mut self.reading.held);
        let cursor_went_home = self.reading.since_input.cursor_went_home;
        self.send(keys, Echo::none());
        self.reading.since_input.cursor_went_home = cursor_went_home;
        self.task
            .iter_mut()
            .for_each(|task| task.wants_screen = false);
    }

    pub fn send(&mut self, bytes: Vec<u8>, echo: Echo) {
        (self.reading.echo, self.reading.since_input) = (echo, SinceInput::default());
        (self.ready, self.resting, self.last_input) = (None, None, Instant::now());
        self.pty.input.send_bytes(bytes);
    }

    fn type_unseen(&mut self, line: &str) {
        self.type_line(line);
        self.reading.mute();
    }

    /// R can answer only at its top level.
    pub fn ask_for_variables(&mut self, reply: oneshot::Sender<serde_json::Value>) {
        if let Some(r) = self
            .r
            .as_mut()
            .filter(|_| self.task.is_none() && self.resting.is_some())
        {
            let line = r.ask_for_variables(reply);
            self.reading.release();
            self.type_unseen(&line);
        }
    }

    /// The program has gone on from a question, by itself or by a person's answer.
    pub fn seen_busy(&mut self) {
        let has_moved_on = |(asking, _): &mut (Asking, String)| *asking != Asking::Screen;
        if let Some(task) = &mut self.task
            && task.asked.take_if(has_moved_on).is_some()
        {
            self.reading
                .observer
                .report(Report::Signal(Signal::Resumed { task: task.id }));
        }
    }

    /// The program wants input.
    pub fn arrive(&mut self, mut ready: Ready) {
        self.reader = Some(ready.reader);
        let is_new = self.learn(&mut ready);
        let prompt = &ready.prompt;
        if self.reading.echo.is_in_editor() && prompt.asking == Some(Asking::Continuation) {
            // A multi-line editor has only drawn our text.
            self.reading.echo = Echo::none();
        } else {
            self.editor_keeps_paste |= self.reading.echo.is_in_editor() && prompt.asking.is_none();
            self.reading.echo.give_up(&mut self.reading.held);
            self.report_output(&ready);
        }
        self.reading.is_painting =
            prompt.asking == Some(Asking::Screen) && !self.reading.alternate_screen;
        self.reading.unmute();

        if let Some((text, key)) = OBSTACLES
            .iter()
            .find(|(text, _)| prompt.text.ends_with(text))
        {
            self.reading.release_without(text, false);
            return if self.pty.modes().canonical || self.reading.bracketed_paste {
                self.type_line(key)
            } else {
                self.press(key.bytes().collect())
            };
        }
        if let Some(r) = &mut self.r {
            self.setup.extend(
                prompt
                    .asking
                    .is_none()
                    .then(|| r.setup(&self.mark))
                    .flatten(),
            );
            if let Some(task) = self.task.as_mut().filter(|_| {
                self.reading
                    .since_input
                    .marks
                    .iter()
                    .any(|mark| mark == "error")
            }) {
                task.has_failed = true;
                if let unsent @ 1.. = std::mem::take(&mut task.lines).len() {
                    self.remark(format!("the {unsent} line(s) after the error did not run"));
                }
            }
        } else if ready.is_marked {
            self.setting_up = None;
        } else if prompt.asking.is_none() && !ready.is_resting {
            if is_new {
                self.setup = prompts::known(&prompt.text)
                    .map_or(&[][..], |known| known.setup)
                    .iter()
                    .map(|line| line.to_string())
                    .collect();
                if !prompt.text.trim().is_empty()
                    && self.task.as_ref().is_some_and(|task| task.lines.is_empty())
                {
                    self.new_prompt = Some(prompt.text.clone());
                }
            }
            self.plan_shell_setup(ready.reader);
        }
        let is_other = |shell: &mut i32| !ready.is_marked && *shell != ready.reader;
        if self
            .task
            .as_mut()
            .and_then(|task| task.pasted_to.take_if(is_other))
            .is_some()
        {
            self.remark(
                "the shell took all lines at once: any after the one that started this program are pending, and the \
                 shell runs them when it ends. Send the program's input in a call of its own"
                    .into(),
            );
        }
        self.ready = Some(ready.clone());
        self.resting = (prompt.asking.is_none() && !ready.is_guess).then_some(ready.reader);
        self.proceed(&ready);
    }

    /// Returns whether this is a new main prompt. One that stays a guess becomes a question if lines are waiting, as
    /// they would go to whatever reads next.
    fn learn(
        &mut self,
        Ready {
            prompt,
            reader,
            is_guess,
            is_marked,
            is_resting,
            ..
        }: &mut Ready,
    ) -> bool {
        if std::mem::replace(&mut self.reading.since_input.has_guessed, *is_guess) {
            self.prompts.forget_guess();
        }
        if self.r.is_some() || *is_marked || *is_resting || prompt.asking.is_some() {
            return false;
        }
        let is_new = self.prompts.learn(&prompt.text, *reader, *is_guess);
        if self.prompts.has_learned(&prompt.text, *reader) {
            self.main_prompt.clone_from(&prompt.text);
        } else if self
            .task
            .as_ref()
            .is_some_and(|task| !task.lines.is_empty())
        {
            prompt.asking = Some(Asking::Question);
        }
        is_new
    }

    fn report_output(
        &mut self,
        Ready {
            prompt, is_marked, ..
        }: &Ready,
    ) {
        let has_lines_left = self
            .task
            .as_ref()
            .is_some_and(|task| !task.lines.is_empty());
        let is_redraw = || repld_output::clean(&self.reading.held).trim() == prompt.text.trim();
        match prompt.asking {
            _ if self.task.is_none() && is_redraw() => self.reading.held.clear(),
            None | Some(Asking::Continuation) if !is_marked => {
                let known = prompts::known(&prompt.text);
                self.reading.release_without(
                    &prompt.text,
                    known.is_some_and(|known| known.follows_blank_line),
                );
            }
            _ => self.reading.release(),
        }
        if has_lines_left && prompt.asking.is_none() && self.r.is_none() {
            self.reading
                .observer
                .report(Report::FreshLine(self.reading.task));
        }
    }

    fn plan_shell_setup(&mut self, reader: i32) {
        let name = (self.setting_up != Some(reader))
            .then(|| super::knowledge::interactive_name(reader))
            .flatten();
        if let Some((_, setup)) = SHELL_SETUPS
            .iter()
            .find(|(shell, _)| Some(*shell) == name.as_deref())
        {
            (self.setting_up, self.new_prompt) = (Some(reader), None);
            self.setup.push_back(setup.replace("MARK", &self.mark));
        }
    }

    pub fn remark(&self, text: String) {
        self.reading.observer.report(Report::Signal(Signal::Remark {
            task: self.reading.task,
            text,
        }));
    }

    /// Types the task's next line, or reports where it stands.
    fn proceed(&mut self, ready: &Ready) {
        let Some(task) = &mut self.task else { return };
        let Ready { prompt, .. } = ready;
        if task.owes_ctrl_c && (prompt.asking.is_some() || ready.is_guess) {
            return self.press_ctrl_c();
        }
        let takes_code = prompt.asking.is_none() || self.r.is_some() && r::is_browser(&prompt.text);
        if let Some(r) = self.r.as_ref().filter(|_| takes_code) {
            if prompt.asking.is_none() {
                r.shorten(&mut task.lines);
            }
            if task.lines.is_empty() && !std::mem::replace(&mut task.is_closing, true) {
                self.setup.extend(r.closing());
            }
        }
        if let Some(line) = self.setup.pop_front_if(|_| takes_code) {
            task.has_typed = false;
            return self.type_unseen(&line);
        }
        // Only a line that was clearly written as the answer may answer a question.
        let is_answer =
            |line: &String| ["y", "n", "yes", "no"].contains(&line.trim().to_lowercase().as_str());
        let takes_next_line = match prompt.asking {
            None => true,
            Some(Asking::Password | Asking::Screen) => false,
            _ if !task.has_typed || ready.is_guess => false,
            Some(Asking::Continuation) => true,
            Some(Asking::Question) => {
                !(prompts::is_choice(&prompt.text) || prompt.text.trim_end().ends_with('?'))
                    || task.lines.front().is_some_and(is_answer)
            }
        };
        if takes_next_line && !task.lines.is_empty() {
            let is_python = prompts::known(&prompt.text).is_some_and(|known| known.is_python);
            let as_one = self.reading.bracketed_paste && (is_python || ready.status.is_some());
            let text = task
                .lines
                .drain(..if as_one { task.lines.len() } else { 1 })
                .collect::<Vec<_>>()
                .join("\n");
            let is_indented = text
                .lines()
                .last()
                .is_some_and(|line| line.starts_with([' ', '\t']));
            task.pasted_to =
                (ready.status.is_some() && text.trim().contains('\n')).then_some(ready.reader);
            task.needs_empty_line = (is_python || prompt.text.trim() == "...")
                && task.has_several_lines
                && !text.trim_end().ends_with(':')
                && (is_indented || text.contains('\n') || is_python && text.contains(':'));
            task.has_typed |= text
                .lines()
                .any(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
            task.asked = None;
            if self.r.is_some() && !takes_code && prompt.asking == Some(Asking::Question) {
                self.remark(format!(
                    "the input's next line was taken as the answer to {:?}",
                    prompt.text
                ));
            }
            return self.type_line(&text);
        }
        if prompt.asking == Some(Asking::Continuation) && std::mem::take(&mut task.needs_empty_line)
        {
            return self.type_line("");
        }

        let (id, observer) = (task.id, self.reading.observer);
        let signal = if let Some(asking) = prompt.asking {
            task.is_closing = false;
            if task.asked.replace((asking, prompt.text.clone())) == task.asked {
                return;
            }
            if asking == Asking::Screen && self.reading.alternate_screen && task.wants_screen {
                observer.report(Report::FreshLine(id));
                observer.report(Report::Output {
                    task: id,
                    bytes: (self.reading.display.text() + "\n").as_bytes(),
                });
            }
            if let unsent @ 1.. = task.lines.len() {
                let or = if ready.is_guess {
                    ", or the next known prompt"
                } else {
                    ""
                };
                self.remark(format!(
                    "{unsent} more line(s) of the input will follow the answer{or}"
                ));
            }
            Signal::WantsInput {
                task: id,
                asking,
                prompt: Some(prompt.text.clone()),
            }
        } else {
            let status = ready
                .status
                .filter(|_| task.has_typed && !task.is_interrupted);
            let outcome = match (task.is_interrupted, status) {
                (true, _) => Outcome::Cancelled,
                (_, None | Some(0)) if !task.has_failed => Outcome::Ok,
                _ => Outcome::Error,
            };
            self.task = None;
            if let Some(status) = status {
                observer.report(Report::Signal(Signal::ExitStatus { task: id, status }));
            }
            Signal::Done { task: id, outcome }
        };
        if let Some(text) = self.new_prompt.take() {
            self.remark(format!("prompt: {text:?}"));
        }
        if ready.is_guess {
            self.remark(
                "that it wants input is a guess, from its going quiet; later output comes with the next reply".into(),
            );
        }
        observer.report(Report::Signal(signal));
    }
}

fn lines(text: &str) -> VecDeque<String> {
    text.strip_suffix('\n')
        .unwrap_or(text)
        .split('\n')
        .map(|line| line.trim_end_matches('\r').into())
        .collect()
}
