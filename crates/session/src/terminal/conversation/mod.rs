//! Types a task's lines one prompt at a time, and says how it ended.

mod arriving;
mod proceeding;
mod serving;
mod typing;

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use serving::Nature;
use tokio::sync::oneshot;
use typing::Keys;

use super::dialect::Rules;
use super::echo::Echo;
use super::knowledge::{ERLANG, ERLANG_INTERRUPT, interactive_name};
use super::prompts::Prompts;
use super::pty::Pty;
use super::readiness::{Evidence, Ready};
use super::reading::{Reading, SinceInput};
use super::scanner::Scanner;
use super::statement::Statement;
use super::task::Task;
use super::typed_ahead::TypedAhead;
use super::waiting::{self, Place, Wait};
use crate::{Asking, Signal, TaskId, processes};

/// A Ctrl-C that comes while a program takes in a line may be lost, or act later and cut the start
/// off the next line.
const TIME_TO_START_LINE: Duration = Duration::from_millis(100);
const TIME_TO_READ_LINE: Duration = Duration::from_millis(500);

pub struct Conversation<'a> {
    pub pty: Pty,
    pub reading: Reading<'a>,
    scanner: Scanner,
    prompts: Prompts,
    dialect: Box<dyn Rules>,
    /// `None` while the program is busy.
    ready: Option<Ready>,
    nature: Nature,
    /// The process that last wanted input.
    reader: Option<i32>,
    /// The process that is at its main prompt, with nothing typed since. It stays there whatever is
    /// printed.
    resting: Option<i32>,
    /// Where the program was blocked at the last look, and at its last main prompt.
    place: Option<Place>,
    main_place: Option<Place>,
    last_input: Instant,
    /// The last look at which a thread was at work.
    last_work: Instant,
    statement: Statement,
    /// The rest of an input that must go in steps.
    owed: VecDeque<Keys>,
    task: Option<Task>,
    /// Lines of our own, for the next main prompt.
    setup: VecDeque<String>,
    /// A main prompt that the client has yet to be told of.
    new_prompt: Option<String>,
    main_prompt: String,
    editor_keeps_paste: bool,
    /// The process whose editor needs the Enter after a paste to come separately.
    swallows_enter: Option<i32>,
}

impl<'a> Conversation<'a> {
    pub fn new(pty: Pty, reading: Reading<'a>, prompts: Prompts, dialect: Box<dyn Rules>) -> Self {
        Self {
            pty,
            reading,
            scanner: Scanner::new(RandomState::new().hash_one(0) as u32),
            prompts,
            dialect,
            ready: None,
            nature: Nature::Unknown,
            reader: None,
            resting: None,
            place: None,
            main_place: None,
            last_input: Instant::now(),
            last_work: Instant::now(),
            statement: Statement::default(),
            owed: VecDeque::new(),
            task: None,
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

    /// Whether the program is known to want input.
    pub fn is_ready(&self) -> bool {
        self.ready.is_some()
    }

    pub fn reader(&self) -> Option<i32> {
        self.reader
    }

    pub fn last_input(&self) -> Instant {
        self.last_input
    }

    /// The time since the last input or output.
    pub fn quiet(&self) -> Duration {
        self.reading.last_output.max(self.last_input).elapsed()
    }

    /// Whether the program may want input without showing a prompt.
    pub fn may_have_no_prompt(&self) -> bool {
        self.reader
            .is_some_and(|reader| self.prompts.may_have_none(reader))
    }

    /// Takes in what the program has printed.
    pub fn hear(&mut self, bytes: &[u8]) {
        let moves_cursor = || self.reading.is_full_screen() || bytes.contains(&0x1b);
        if self.pty.has_bare_newlines && (!moves_cursor() || self.pty.modes().canonical) {
            let lines: Vec<&[u8]> = bytes.split(|byte| *byte == b'\n').collect();
            let bytes = lines.join(&b"\r\n"[..]);
            self.reading.take(&bytes, &mut self.scanner, &self.pty);
        } else {
            self.reading.take(bytes, &mut self.scanner, &self.pty);
        }
        self.ready = None;
        self.dialect.hear(&mut self.reading);
    }

    /// Whether the program wants input. No output may have come since `wait` was seen.
    pub fn judge(&mut self, wait: Wait) -> Option<Ready> {
        if wait.is_running() {
            self.last_work = Instant::now();
        }
        let (reader, others_run, is_reading) = match wait {
            Wait::No { .. } => return None,
            Wait::Sure(place) => (place.reader, false, false),
            Wait::Perhaps {
                reader,
                others_run,
                is_reading,
            } => (reader, others_run, is_reading),
        };
        if self.reading.answer_late(&self.pty) {
            return None;
        }
        self.place = match wait {
            Wait::Sure(place) => Some(place),
            _ => None,
        };
        let is_at_main_place = self.place.is_some() && self.place == self.main_place;
        let quiet = self.quiet();
        let line = self.reading.display.cursor_line();
        let evidence = Evidence {
            reading: &self.reading,
            prompts: &self.prompts,
            line: &line,
            dialects_prompt: self.dialect.prompt(&self.reading, &line, is_at_main_place),
            modes: self.pty.modes(),
            quiet,
            idle: self.last_work.elapsed(),
            reader,
            is_sure: matches!(wait, Wait::Sure(_)),
            is_reading,
            others_run,
            hides_prompt: is_at_main_place
                && !self.prompts.ends_with_main(&line, reader)
                && self.may_hide_prompt(reader),
            statement: &self.statement,
            is_resting: self.resting == Some(reader),
        };
        let ready = evidence.judge()?;
        self.unless_serving(ready)
    }

    /// A REPL that is itself interpreted reads a user's question in the same place as its code.
    fn may_hide_prompt(&self, reader: i32) -> bool {
        let is_shell = || interactive_name(reader).is_some_and(|name| name.ends_with("sh"));
        waiting::is_redirected(reader, self.pty.device)
            || (self.reading.since_input.latest.is_empty() && is_shell())
    }

    /// Without text, the task is the program's start.
    pub fn begin(&mut self, id: TaskId, text: Option<&str>) {
        self.reading.release();
        self.reading.task = id;
        self.task = Some(Task::new(id, text));
        if let Some(ready) = self.ready.clone() {
            self.proceed(&ready);
        }
    }

    pub fn answer(&mut self, text: &str) {
        let Some(task) = &mut self.task else { return };
        let first = task.take_answer(text);
        let was_guess = self.ready.as_ref().is_some_and(|ready| ready.is_guess);
        self.type_for_task(first.clone());
        if was_guess && !self.main_prompt.is_empty() {
            self.reading.since_input.typed_ahead = Some(TypedAhead::new(&self.main_prompt, &first));
        }
    }

    pub fn interrupt(&mut self) {
        let Some(task) = &mut self.task else { return };
        task.interrupt();
        if self.ready.is_some() {
            self.press_ctrl_c();
        }
    }

    pub fn ctrl_c_due(&self) -> Option<Instant> {
        self.task.as_ref().filter(|task| task.owes_ctrl_c)?;
        let delay = if self.pty.has_unread_input() {
            TIME_TO_READ_LINE
        } else {
            TIME_TO_START_LINE
        };
        Some(self.last_input + delay)
    }

    pub fn press_ctrl_c(&mut self) {
        let Some(task) = &mut self.task else { return };
        task.owes_ctrl_c = false;
        task.is_interrupted = true;
        task.asked = None;
        let process = self.reader.and_then(processes::find);
        if !self.pty.modes().canonical && process.is_some_and(|process| process.name == ERLANG) {
            return self.send_in_steps(ERLANG_INTERRUPT.iter().copied().map(Keys::plain));
        }
        self.send_interrupt();
    }

    fn send_interrupt(&mut self) {
        self.reading.echo.give_up(&mut self.reading.held);
        let key = if self.pty.interrupt() { "" } else { "\x03" };
        self.send(key.into(), Echo::none());
    }

    /// Types no more of the task, as the program is to exit.
    pub fn drop_unsent_lines(&mut self) {
        if let Some(task) = self.task.as_mut().filter(|task| !task.lines.is_empty()) {
            task.lines.clear();
            task.is_interrupted = true;
        }
    }

    /// Keys from a person or from `screen`.
    pub fn press(&mut self, keys: Vec<u8>) {
        self.reading.echo.give_up(&mut self.reading.held);
        self.statement = Statement::default();
        let cursor_went_home = self.reading.since_input.cursor_went_home;
        self.send(keys, Echo::none());
        self.reading.since_input.cursor_went_home = cursor_went_home;
        if let Some(task) = &mut self.task {
            task.wants_screen = false;
        }
    }

    fn send(&mut self, bytes: Vec<u8>, echo: Echo) {
        self.reading.echo = echo;
        self.reading.since_input = SinceInput::default();
        self.owed.clear();
        self.place = None;
        self.ready = None;
        self.resting = None;
        self.last_input = Instant::now();
        self.pty.input.send_bytes(bytes);
    }

    fn type_unseen(&mut self, line: &str) {
        self.type_line(line);
        self.reading.mute();
    }

    /// A program can be asked only at its main prompt.
    pub fn ask_for_variables(&mut self, reply: oneshot::Sender<serde_json::Value>) {
        if self.task.is_none()
            && self.resting.is_some()
            && let Some(line) = self.dialect.ask_for_variables(reply)
        {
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
            self.reading.signal(Signal::Resumed { task: task.id });
        }
    }

    fn has_lines_left(&self) -> bool {
        self.task
            .as_ref()
            .is_some_and(|task| !task.lines.is_empty())
    }
}
