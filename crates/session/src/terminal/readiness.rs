//! Decides whether the program wants input, from what the kernel and the screen say.

use std::time::Duration;

use super::prompts::{self, Prompt, Prompts};
use super::pty::{Modes, Pty};
use super::reading::Reading;
use super::statement::Statement;
use super::waiting::{self, Wait};
use crate::Asking;

/// How long text that looks like a prompt must stand before we guess that it is one.
const GUESS_AFTER: Duration = Duration::from_millis(250);
/// The same for text that does not.
const WILD_GUESS_AFTER: Duration = Duration::from_secs(3);
/// A program that is at work waits now and then too, so it must be idle at several looks in a row.
const IDLE_FOR_GUESS: Duration = Duration::from_millis(200);
/// A debugger that has attached to a running program prints no first stop.
const FIRST_STOP_WITHIN: Duration = Duration::from_millis(1500);
/// A full-screen program has no prompt. It has settled when it has drawn nothing for this long.
pub const SCREEN_SETTLES: Duration = Duration::from_millis(40);

#[derive(Clone)]
pub struct Ready {
    pub prompt: Prompt,
    pub reader: i32,
    pub is_guess: bool,
    /// Our own marks said so, and have already taken the prompt out.
    pub is_marked: bool,
    /// It never left its main prompt.
    pub is_resting: bool,
    pub status: Option<i32>,
}

/// What the marks in a shell's prompt say.
pub fn by_marks(reading: &Reading<'_>, reader: i32) -> Option<Ready> {
    let mark = reading
        .since_input
        .marks
        .iter()
        .rev()
        .find(|mark| *mark == "more" || mark.parse::<i32>().is_ok())?;
    let status = mark.parse().ok();
    let (asking, text) = if status.is_some() {
        (None, "")
    } else {
        (Some(Asking::Continuation), "> ")
    };
    Some(Ready {
        prompt: Prompt::familiar(asking, text),
        reader,
        is_guess: false,
        is_marked: true,
        is_resting: false,
        status,
    })
}

pub fn probe(pty: &Pty, likely_reader: Option<i32>, is_full_screen: bool) -> Wait {
    let wait = match pty.foreground_group() {
        Some(group) if !pty.has_unread_input() => waiting::probe(group, pty.device, likely_reader),
        _ => Wait::No { running: true },
    };
    match wait {
        // An editor that has a terminal in one of its windows is no wrapper.
        Wait::Perhaps { reader, .. } if !is_full_screen => {
            waiting::probe_behind(reader).map_or(wait, |inner| inner.behind(reader))
        }
        _ => wait,
    }
}

/// All that is known at one look. No output may have come since the kernel was asked.
pub struct Evidence<'a, 'b> {
    pub reading: &'a Reading<'b>,
    pub prompts: &'a Prompts,
    /// The text before the cursor.
    pub line: &'a str,
    /// What the dialect makes of that.
    pub dialects_prompt: Option<Prompt>,
    pub modes: Modes,
    /// The time since the last input or output.
    pub quiet: Duration,
    /// The time since a thread was last seen at work.
    pub idle: Duration,
    pub reader: i32,
    /// The kernel says that the reader waits for the terminal and nothing else.
    pub is_sure: bool,
    /// It says so of a thread other than the main one.
    pub is_reading: bool,
    pub others_run: bool,
    /// The reader is blocked just where it is at its main prompt, and has reason to show none.
    pub hides_prompt: bool,
    /// The code that was typed since the main prompt.
    pub statement: &'a Statement,
    /// The reader was at its main prompt, and nothing has been typed since.
    pub is_resting: bool,
}

impl Evidence<'_, '_> {
    /// `None` means that the program is busy. The surest signs are tried first.
    pub fn judge(&self) -> Option<Ready> {
        if let Some(prompt) = &self.dialects_prompt
            && (!self.is_resting || prompt.asking.is_none())
        {
            return self.ready_if(self.is_sure || self.reading.ends_in_mark, prompt.clone());
        }
        let hides_input = self.modes.canonical && !self.modes.echo;
        let prompt = self.prompts.read(self.line, self.reader, hides_input);
        let has_settled = self.quiet >= SCREEN_SETTLES;
        if self.is_full_screen(&prompt) {
            // One that has put the terminal back in canonical mode is on its way out.
            let is_waiting = self.is_sure || (has_settled && !self.modes.canonical);
            return self.ready_if(is_waiting, Prompt::familiar(Some(Asking::Screen), ""));
        }
        if self.is_resting && !prompt.is_familiar {
            return Some(self.ready(Prompt::out_of_sight()));
        }
        if self.awaits_stop(&prompt) {
            return None;
        }
        if self.shows_continuation(&prompt) {
            let is_in_editor = self.reading.echo.is_in_editor();
            // An editor that has drawn an indent waits, however busy a background job is.
            let shows_indent = is_in_editor && self.line.starts_with("  ");
            let is_idle = !self.others_run || shows_indent;
            let is_editor_waiting = is_in_editor && self.is_reading && !self.others_run;
            let is_waiting = self.is_sure || is_editor_waiting || (is_idle && has_settled);
            let prompt = Prompt::familiar(Some(Asking::Continuation), self.line);
            return self.ready_if(is_waiting, prompt);
        }
        if self.hides_prompt && !prompt.is_familiar {
            return Some(Ready {
                is_resting: true,
                ..self.ready(Prompt::out_of_sight())
            });
        }
        // What was typed ahead may be about to run at this prompt.
        let has_typed_ahead = self.reading.since_input.typed_ahead.is_some();
        if has_typed_ahead && !self.is_sure && self.quiet < GUESS_AFTER {
            return None;
        }
        self.judge_line(prompt)
    }

    fn judge_line(&self, prompt: Prompt) -> Option<Ready> {
        let since = &self.reading.since_input;
        // Until the echo has passed, the prompt on the screen is the old one.
        let has_moved_on =
            since.bytes > 0 && (self.reading.echo.is_over() || prompt.asking.is_some());
        if self.line.is_empty() && prompt.asking.is_some() && self.has_prompt_behind_output() {
            if !self.is_sure && !has_moved_on {
                return self.guess(Prompt::out_of_sight());
            }
            return Some(Ready {
                is_guess: !self.is_sure,
                is_resting: true,
                ..self.ready(Prompt::out_of_sight())
            });
        }
        // Output that is cut at the wrong moment can look like a continuation prompt.
        let may_be_output = prompt.asking == Some(Asking::Continuation) && self.is_evaluating();
        let has_editor_begun = since.paste_began || (since.keypad_began && self.is_reading);
        let shows_prompt =
            (prompt.is_familiar && !may_be_output) || (has_editor_begun && !self.line.is_empty());
        if self.is_sure || (has_moved_on && shows_prompt) {
            return Some(self.ready(prompt));
        }
        if self.line.is_empty() && !self.may_wait_without_prompt() {
            return None;
        }
        self.guess(prompt)
    }

    /// Otherwise silence is a slow call, for as long as it lasts.
    fn may_wait_without_prompt(&self) -> bool {
        let is_owed_rest = self.statement.is_open() && !self.reading.since_input.has_printed_line;
        self.prompts.may_have_none(self.reader)
            || ((self.is_reading || is_owed_rest) && !self.is_evaluating())
    }

    /// With no better sign, a program that stays quiet for long enough is taken to want input.
    fn guess(&self, prompt: Prompt) -> Option<Ready> {
        let line = self.line.trim_end();
        let looks_right = prompt.asking.is_none()
            || self.reading.echo.is_in_editor()
            || line.ends_with([':', '?', ']']);
        let is_likely = match self.prompts.fixed {
            // With the prompt given, only a question is ever guessed.
            Some(_) if !looks_right || prompt.asking.is_none() => return None,
            Some(_) => line.ends_with('?'),
            // What a REPL prints in the middle of a call is far more often a label than a question.
            None if self.prompts.has_main(self.reader) && !self.is_relayed() => {
                let is_in_editor = self.reading.echo.is_in_editor();
                is_in_editor || line.ends_with('?') || self.line.ends_with("> ")
            }
            // An editor that is starting shows a prompt in the end, and may lose earlier keys.
            None if line.is_empty() && self.prompts.knows_none() => self.modes.canonical,
            None => looks_right,
        };
        let patience = if is_likely {
            GUESS_AFTER
        } else {
            WILD_GUESS_AFTER
        };
        (self.idle >= IDLE_FOR_GUESS && self.quiet >= patience).then(|| Ready {
            is_guess: true,
            ..self.ready(prompt)
        })
    }

    fn is_full_screen(&self, prompt: &Prompt) -> bool {
        let since = &self.reading.since_input;
        let paints_main_screen = since.cursor_went_home
            && !self.modes.canonical
            && !prompt.is_familiar
            && !since.paste_began;
        self.reading.alternate_screen || paints_main_screen
    }

    pub(super) fn is_relayed(&self) -> bool {
        self.modes.is_relayed && !self.is_sure
    }

    /// The REPL's editor has let go of the terminal, and has not taken it again.
    pub(super) fn is_evaluating(&self) -> bool {
        let has_let_go = self.reading.since_input.paste_ended;
        has_let_go && !self.is_sure && !self.is_relayed() && self.prompts.has_main(self.reader)
    }

    /// Whether a debugger's program still runs behind this prompt.
    fn awaits_stop(&self, prompt: &Prompt) -> bool {
        let since = &self.reading.since_input;
        let runs_on = prompts::known(&prompt.text).and_then(|known| known.runs_on.as_ref());
        let at_start = runs_on.filter(|debugger| {
            let is_first = !self.prompts.has_learned(&prompt.text, self.reader);
            debugger.from_the_start
                && is_first
                && (self.quiet < FIRST_STOP_WITHIN || self.idle < IDLE_FOR_GUESS)
        });
        let signs = at_start.map_or(since.stop_signs, |debugger| debugger.stop_signs);
        if signs.is_empty() || (prompt.asking.is_some() && !self.line.is_empty()) {
            return false;
        }
        let output = format!("\n{}", repld_output::clean(&since.latest));
        self.quiet < SCREEN_SETTLES || !signs.iter().any(|sign| output.contains(sign))
    }

    /// A timer or background job may print just after the prompt.
    fn has_prompt_behind_output(&self) -> bool {
        repld_output::clean(&self.reading.held)
            .lines()
            .any(|line| self.prompts.begins(line, self.reader))
    }

    fn ready(&self, prompt: Prompt) -> Ready {
        Ready {
            prompt,
            reader: self.reader,
            is_guess: false,
            is_marked: false,
            is_resting: self.is_resting,
            status: None,
        }
    }

    fn ready_if(&self, is_ready: bool, prompt: Prompt) -> Option<Ready> {
        is_ready.then(|| self.ready(prompt))
    }
}
