//! Sorts the program's output: echo and prompts go, queries are answered, and the rest is reported.

use std::time::Instant;

use super::Size;
use super::display::Display;
use super::echo::Echo;
use super::pty::Pty;
use super::scanner::{Piece, Scanner, Sequence};
use super::transcript::Transcript;
use super::typed_ahead::TypedAhead;
use crate::aside::aside_if;
use crate::{Observer, Report, Signal, TaskId};

/// More than a prompt and its redraws.
const MAX_HELD: usize = 32 << 10;

const MAX_PARCEL: usize = 64 << 20;
const MAX_MARKS: usize = 20;

pub struct Reading<'a> {
    pub observer: &'a dyn Observer,
    pub display: Display,
    /// Whose output this is: the latest task's.
    pub task: TaskId,
    pub echo: Echo,
    /// Not yet reported, as its end may be a prompt.
    pub held: Vec<u8>,
    pub since_input: SinceInput,
    pub last_output: Instant,
    pub bracketed_paste: bool,
    pub alternate_screen: bool,
    /// A full-screen program is drawing on the main screen.
    pub is_painting: bool,
    /// The output is that of a command of our own.
    is_muted: bool,
    /// Nothing has been printed since the last mark.
    pub ends_in_mark: bool,
    pub parcels: Vec<Parcel>,
    open_parcel: Option<Vec<u8>>,
    in_marked_prompt: bool,
    transcript: Option<Transcript>,
}

/// Data for the dialect, which the program sent between the marks `<` and `>KIND`.
pub struct Parcel {
    pub kind: String,
    /// `None` if there were too many.
    pub bytes: Option<Vec<u8>>,
}

/// What the program has done since we last typed.
#[derive(Default)]
pub struct SinceInput {
    pub bytes: usize,
    pub paste_began: bool,
    pub cursor_went_home: bool,
    pub marks: Vec<String>,
    pub has_guessed: bool,
    /// A paste was typed, and its Enter is yet to be.
    pub owes_enter: bool,
    pub typed_ahead: Option<TypedAhead>,
}

impl<'a> Reading<'a> {
    pub fn new(observer: &'a dyn Observer, transcript: Option<Transcript>, size: Size) -> Self {
        Self {
            observer,
            display: Display::new(size),
            task: TaskId::default(),
            echo: Echo::none(),
            held: Vec::new(),
            since_input: SinceInput::default(),
            last_output: Instant::now(),
            bracketed_paste: false,
            alternate_screen: false,
            is_painting: false,
            is_muted: false,
            ends_in_mark: false,
            parcels: Vec::new(),
            open_parcel: None,
            in_marked_prompt: false,
            transcript,
        }
    }

    pub fn take(&mut self, bytes: &[u8], scanner: &mut Scanner, pty: &Pty) {
        self.last_output = Instant::now();
        self.since_input.bytes += bytes.len();
        self.is_painting = self.is_painting && !pty.modes().canonical;
        // Plain text is only put by, to be drawn when the screen is needed.
        let is_drawn_now = self.alternate_screen || self.is_painting || bytes.contains(&0x1b);
        aside_if(is_drawn_now && self.display.is_slow_to_draw(bytes), || {
            scanner.scan(bytes, |piece| self.take_piece(piece, pty));
        });
        self.display.mirror(bytes);
        if self.held.len() > MAX_HELD {
            self.release();
        }
        if let Some(transcript) = &mut self.transcript
            && let Some(failure) = transcript.add(bytes, self.is_muted)
        {
            self.remark(failure);
        }
    }

    /// Says something of the latest task that is not its output.
    pub fn remark(&self, text: String) {
        let task = self.task;
        self.signal(Signal::Remark { task, text });
    }

    pub fn signal(&self, signal: Signal) {
        self.observer.report(Report::Signal(signal));
    }

    fn take_mark(&mut self, mark: &str) {
        self.in_marked_prompt = mark == "(";
        let parcel = std::mem::replace(&mut self.open_parcel, (mark == "<").then(Vec::new));
        if let Some((kind, parcel)) = mark.strip_prefix('>').zip(parcel) {
            self.parcels.push(Parcel {
                kind: kind.into(),
                bytes: (parcel.len() < MAX_PARCEL).then_some(parcel),
            });
        } else if !self.in_marked_prompt && !self.echo.is_in_editor() {
            // An editor that redraws its line repeats the old prompt's marks, so those are left
            // out.
            self.echo.give_up(&mut self.held);
            let marks = &mut self.since_input.marks;
            marks.retain(|earlier| earlier != mark);
            marks.drain(..marks.len().saturating_sub(MAX_MARKS));
            marks.push(mark.into());
        }
    }

    fn take_piece(&mut self, piece: Piece<'_>, pty: &Pty) {
        self.ends_in_mark = matches!(piece, Piece::Mark(_));
        let bytes = match (piece, &mut self.open_parcel) {
            (Piece::Mark(mark), _) => return self.take_mark(mark),
            (Piece::Text(bytes), Some(parcel)) if parcel.len() < MAX_PARCEL => {
                return parcel.extend_from_slice(bytes);
            }
            (Piece::Text(bytes) | Piece::Sequence(_, bytes), _) => bytes,
        };
        self.display
            .write(bytes, self.alternate_screen || self.is_painting);
        let Piece::Sequence(sequence, _) = piece else {
            if !self.in_marked_prompt && !self.alternate_screen && !self.is_painting {
                self.take_text(bytes);
            }
            return;
        };
        self.take_sequence(sequence, bytes, pty);
    }

    fn take_sequence(&mut self, sequence: Sequence, bytes: &[u8], pty: &Pty) {
        match sequence {
            Sequence::BracketedPaste(on) => {
                // An editor that starts twice returns the cursor, and would draw over output that
                // lacks a newline.
                let starts_twice =
                    self.since_input.paste_began && self.since_input.typed_ahead.is_none();
                if !on
                    && starts_twice
                    && self.echo.is_over()
                    && !self.display.cursor_line().is_empty()
                {
                    self.held.push(b'\n');
                }
                self.bracketed_paste = on;
                self.since_input.paste_began = on;
                self.is_painting = false;
                if !on {
                    self.echo.leave_editor();
                }
            }
            Sequence::AlternateScreen(on) => {
                self.alternate_screen = on;
                self.echo.give_up(&mut self.held);
                self.display.screen();
            }
            Sequence::CursorDown if self.alternate_screen => {}
            // Some editors end the echo with this, not with a newline.
            Sequence::CursorDown => self.echo.filter(
                if self.echo.is_over() { bytes } else { b"\n" },
                &mut self.held,
            ),
            Sequence::CursorHome => self.since_input.cursor_went_home |= !self.alternate_screen,
            // An attached person's terminal answers for itself.
            Sequence::CursorQuery | Sequence::IdentityQuery if self.display.has_viewers() => {}
            // In canonical mode no one is listening: a file with these bytes is being printed.
            Sequence::CursorQuery | Sequence::IdentityQuery if pty.modes().canonical => {}
            Sequence::CursorQuery => {
                let (row, column) = self.display.screen().cursor_position();
                pty.input
                    .send_bytes(format!("\x1b[{};{}R", row + 1, column + 1).into_bytes());
            }
            Sequence::IdentityQuery => pty.input.send_bytes(b"\x1b[?1;2c".into()),
        }
    }

    fn take_text(&mut self, bytes: &[u8]) {
        let start = self.held.len();
        self.echo.filter(bytes, &mut self.held);
        self.since_input
            .typed_ahead
            .take_if(|ahead| ahead.remove_prompt(&mut self.held, start));

        // Before a prompt, fish and zsh print a styled sign and pad it to a row's width, so that an
        // unfinished line wraps. Output has no margin, so the sign is erased and the line ended
        // here.
        let padding = format!("m{}\r", " ".repeat(usize::from(self.display.columns()) - 1));
        let start = start.saturating_sub(padding.len());
        if let Some(place) =
            memchr::memmem::find(&self.held[start..], padding.as_bytes()).map(|place| start + place)
        {
            self.held
                .splice(place..place + padding.len(), *b"m\x08\x1b[K\x1b[2J");
        }
    }

    /// Keeps a command of our own out of the output, the transcript and the screen.
    pub fn mute(&mut self) {
        self.is_muted = true;
        self.display.save();
    }

    pub fn unmute(&mut self) {
        self.is_muted = false;
        self.display.restore();
    }

    pub fn release(&mut self) {
        if !self.held.is_empty() && !self.is_muted {
            self.observer.report(Report::Output {
                task: self.task,
                bytes: &self.held,
            });
        }
        self.held = Vec::new();
    }

    /// Reports what is held, less the prompt that ends it and anything drawn below that.
    pub fn release_without(&mut self, prompt: &str, blank_line_too: bool) {
        if !prompt.is_empty() {
            let up = if blank_line_too { "\x1b[A" } else { "" };
            self.held
                .extend(format!("\x1b[{}D{up}\x1b[J", prompt.chars().count()).bytes());
        }
        self.release();
    }

    pub fn finish(&mut self) {
        self.echo.give_up(&mut self.held);
        self.release();
        if let Some(transcript) = &mut self.transcript
            && let Some(failure) = transcript.finish(self.is_muted)
        {
            self.remark(failure);
        }
    }
}
