//! Decides whether the program wants input, from what the kernel and the screen say.

use std::time::Duration;

use super::conversation::Conversation;
use super::prompts::{Prompt, Prompts};
use super::pty::Pty;
use super::reading::Reading;
use super::waiting::{self, Wait};
use crate::Asking;

/// How long text that looks like a prompt must stand before we guess that it is one.
const GUESS_AFTER: Duration = Duration::from_millis(250);
/// The same for text that does not.
const WILD_GUESS_AFTER: Duration = Duration::from_secs(3);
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

pub enum Verdict {
    Ready(Ready),
    /// `soon` says that it is running, and may be about to block.
    Busy {
        soon: bool,
    },
}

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
        prompt: Prompt {
            asking,
            text: text.into(),
            is_familiar: true,
        },
        reader,
        is_guess: false,
        is_marked: true,
        is_resting: false,
        status,
    })
}

pub fn probe(pty: &Pty, likely_reader: Option<i32>) -> Wait {
    match pty.foreground_group() {
        Some(group) if !pty.has_unread_input() => waiting::probe(group, pty.device, likely_reader),
        _ => Wait::No { running: true },
    }
}

/// No output may have come since `wait` was seen. `quiet` is the time since the last input or output.
pub fn judge(wait: Wait, quiet: Duration, conversation: &mut Conversation<'_>) -> Verdict {
    let Conversation {
        reading,
        prompts,
        pty,
        resting,
        r,
        ..
    } = conversation;
    let (reader, is_sure, others_run) = match wait {
        Wait::No { running } => return Verdict::Busy { soon: running },
        Wait::Sure(reader) => (reader, true, false),
        Wait::Perhaps { reader, others_run } => (reader, false, others_run),
    };
    let is_resting = *resting == Some(reader);
    let ready = |prompt, is_guess| {
        Verdict::Ready(Ready {
            prompt,
            reader,
            is_guess,
            is_marked: false,
            is_resting,
            status: None,
        })
    };
    let (line, modes) = (reading.display.cursor_line(), pty.modes());
    let mut prompt = prompts.read(&line, reader, modes.canonical && !modes.echo);

    // R may have given the terminal to an editor.
    let r = r
        .as_ref()
        .filter(|_| !reading.alternate_screen || reading.ends_in_mark);
    if let Some(own) = r
        .and_then(|r| r.prompt(reading, &line))
        .filter(|own| !is_resting || own.asking.is_none())
    {
        return if is_sure || reading.ends_in_mark {
            ready(own, false)
        } else {
            Verdict::Busy { soon: false }
        };
    }
    let since = &reading.since_input;
    if reading.alternate_screen
        || (since.cursor_went_home && !modes.canonical && !prompt.is_familiar && !since.paste_began)
    {
        let prompt = Prompt {
            asking: Some(Asking::Screen),
            text: String::new(),
            is_familiar: true,
        };
        // One that has put the terminal back in canonical mode is on its way out.
        return if is_sure || (quiet >= SCREEN_SETTLES && !modes.canonical) {
            ready(prompt, false)
        } else {
            Verdict::Busy { soon: false }
        };
    }

    if is_resting && !prompt.is_familiar {
        return ready(
            Prompt {
                asking: None,
                text: String::new(),
                is_familiar: false,
            },
            false,
        );
    }

    // Until the echo has passed, the prompt on the screen is the old one.
    let has_moved_on = since.bytes > 0 && (reading.echo.is_over() || prompt.asking.is_some());
    let is_in_editor = reading.echo.is_in_editor();
    // fish has no continuation prompt: its editor only indents the next row.
    if is_in_editor && since.bytes > 0 && !line.is_empty() && line.trim().is_empty() {
        let prompt = Prompt {
            asking: Some(Asking::Continuation),
            text: String::new(),
            is_familiar: true,
        };
        return if quiet >= SCREEN_SETTLES {
            ready(prompt, false)
        } else {
            Verdict::Busy { soon: false }
        };
    }
    // What was typed ahead may be about to run at this prompt.
    if since.typed_ahead.is_some() && !is_sure && quiet < GUESS_AFTER {
        return Verdict::Busy { soon: false };
    }
    let has_evidence =
        has_moved_on && (prompt.is_familiar || (since.paste_began && !line.is_empty()));
    if line.is_empty()
        && prompt.asking.is_some()
        && has_prompt_behind_output(reading, prompts, reader)
    {
        prompt = Prompt {
            asking: None,
            text: String::new(),
            is_familiar: false,
        };
        if is_sure || has_moved_on {
            return Verdict::Ready(Ready {
                prompt,
                reader,
                is_guess: !is_sure,
                is_marked: false,
                is_resting: true,
                status: None,
            });
        }
    } else if is_sure || has_evidence {
        return ready(prompt, false);
    } else if line.is_empty() && !prompts.may_have_none(reader) {
        return Verdict::Busy { soon: false };
    }

    let looks_right =
        prompt.asking.is_none() || is_in_editor || line.trim_end().ends_with([':', '?', ']']);
    // With the prompt given, only a question is ever guessed.
    let may_guess = prompts.fixed.is_none() || (looks_right && prompt.asking.is_some());
    let is_likely = if prompts.fixed.is_some() {
        line.trim_end().ends_with('?')
    } else {
        looks_right
    };
    match may_guess
        && !others_run
        && quiet
            >= if is_likely {
                GUESS_AFTER
            } else {
                WILD_GUESS_AFTER
            } {
        true => ready(prompt, true),
        false => Verdict::Busy { soon: false },
    }
}

/// A timer or background job may print just after the prompt.
fn has_prompt_behind_output(reading: &mut Reading<'_>, prompts: &Prompts, reader: i32) -> bool {
    repld_output::clean(&reading.held)
        .lines()
        .any(|line| prompts.begins(line, reader))
}
