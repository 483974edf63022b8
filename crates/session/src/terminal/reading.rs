//! Sorts the program's output: echo and prompts go, queries are answered, and the rest is reported.

use std::time::Instant;

use super::display::Display;
use super::echo::Echo;
use super::pty::Pty;
use super::queries::Query;
use super::scanner::{Piece, Scanner, Sequence};
use super::transcript::Transcript;
use super::typed_ahead::TypedAhead;
use super::{Size, escapes, line_drawing};
use crate::aside::aside_if;
use crate::{Observer, Report, Signal, TaskId};

/// More than a prompt and its redraws.
const MAX_HELD: usize = 32 << 10;

const MAX_PARCEL: usize = 64 << 20;
const MAX_MARKS: usize = 20;
const MAX_UNANSWERED: usize = 20;
/// How much of the output since an input is kept to look at.
const LATEST: usize = 4096;

pub struct Reading<'a> {
    pub observer: &'a dyn Observer,
    pub display: Display,
    /// Whose output this is: the latest task's.
    pub task: TaskId,
    pub echo: Echo,
    /// The latest output, whose end may be a prompt.
    pub held: Vec<u8>,
    /// How much of that has been reported, as whole lines are at once.
    reported: usize,
    pub since_input: SinceInput,
    pub last_output: Instant,
    pub bracketed_paste: bool,
    pub alternate_screen: bool,
    /// A full-screen program is drawing on the main screen.
    pub is_painting: bool,
    is_drawing_lines: bool,
    /// Queries that came when no one seemed to listen, and that nothing has been printed after.
    unanswered: Vec<Query>,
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
    pub paste_ended: bool,
    pub keypad_began: bool,
    /// The end of the output, without the echo.
    pub latest: Vec<u8>,
    pub has_printed_line: bool,
    pub cursor_went_home: bool,
    pub marks: Vec<String>,
    pub has_guessed: bool,
    /// The prompt at which code was typed.
    pub typed_at: Option<String>,
    /// The input set a debugger's program running, which has stopped once one of these is printed.
    pub stop_signs: &'static [&'static str],
    pub typed_ahead: Option<TypedAhead>,
}

impl SinceInput {
    fn note_output(&mut self, bytes: &[u8]) {
        self.has_printed_line = self.has_printed_line || bytes.contains(&b'\n');
        let latest = &mut self.latest;
        latest.extend_from_slice(&bytes[bytes.len().saturating_sub(LATEST)..]);
        latest.drain(..latest.len().saturating_sub(LATEST));
    }
}

impl<'a> Reading<'a> {
    pub fn new(observer: &'a dyn Observer, transcript: Option<Transcript>, size: Size) -> Self {
        Self {
            observer,
            display: Display::new(size),
            task: TaskId::default(),
            echo: Echo::none(),
            held: Vec::new(),
            reported: 0,
            since_input: SinceInput::default(),
            last_output: Instant::now(),
            bracketed_paste: false,
            alternate_screen: false,
            is_painting: false,
            is_drawing_lines: false,
            unanswered: Vec::new(),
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
        self.report_lines();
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
        match (piece, &mut self.open_parcel) {
            (Piece::Mark(mark), _) => self.take_mark(mark),
            (Piece::Text(bytes), Some(parcel)) if parcel.len() < MAX_PARCEL => {
                parcel.extend_from_slice(bytes);
            }
            (Piece::Text(bytes), _) if self.is_drawing_lines => self.draw_lines(bytes),
            (Piece::Text(bytes) | Piece::Sequence(Sequence::Respelled(bytes), _), _) => {
                self.show(bytes);
            }
            (Piece::Sequence(sequence, bytes), _) => {
                self.display.write(bytes, self.is_full_screen());
                self.take_sequence(sequence, bytes, pty);
            }
        }
    }

    pub fn is_full_screen(&self) -> bool {
        self.alternate_screen || self.is_painting
    }

    fn show(&mut self, bytes: &[u8]) {
        self.unanswered.clear();
        self.display.write(bytes, self.is_full_screen());
        if !self.in_marked_prompt && !self.is_full_screen() {
            self.take_text(bytes);
        }
    }

    /// A binary file may switch to line drawing by chance, so in output that ends with the line.
    fn draw_lines(&mut self, bytes: &[u8]) {
        let end = memchr::memchr(b'\n', bytes).filter(|_| !self.is_full_screen());
        self.is_drawing_lines = end.is_none();
        let (drawn, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
        self.show(&line_drawing::translate(drawn));
        self.show(rest);
    }

    /// For a program that asked first, and only then made ready to read. Returns whether one had.
    pub fn answer_late(&mut self, pty: &Pty) -> bool {
        if self.unanswered.is_empty() || pty.modes().canonical {
            return false;
        }
        for query in std::mem::take(&mut self.unanswered) {
            self.answer(query, pty);
        }
        true
    }

    fn answer(&mut self, query: Query, pty: &Pty) {
        let answer = query.answer(self.display.screen());
        pty.input.send_bytes(answer.into());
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
                self.since_input.paste_ended = !on;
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
            Sequence::Keypad(on) => self.since_input.keypad_began = on,
            Sequence::LineDrawing(on) => self.is_drawing_lines = on,
            Sequence::BackTab => self.display.back_tab(),
            Sequence::Respelled(_) => {}
            // An attached person's terminal answers for itself.
            Sequence::Query(_) if self.display.has_viewers() => {}
            // In canonical mode, a file with these bytes may be being printed.
            Sequence::Query(query) if pty.modes().canonical => {
                self.unanswered.truncate(MAX_UNANSWERED);
                self.unanswered.push(query);
            }
            Sequence::Query(query) => self.answer(query, pty),
        }
    }

    fn take_text(&mut self, bytes: &[u8]) {
        let start = self.held.len();
        self.echo.filter(bytes, &mut self.held);
        self.since_input.note_output(&self.held[start..]);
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

    /// Someone may be waiting for a line. A blank one may yet turn out to be part of a prompt.
    fn report_lines(&mut self) {
        let unreported = &self.held[self.reported..];
        if let Some(end) = memchr::memrchr(b'\n', unreported)
            && escapes::outside(&unreported[..end]).any(|(_, byte)| byte > b' ')
        {
            self.report_until(self.reported + end + 1);
        }
    }

    fn report_until(&mut self, end: usize) {
        let bytes = &self.held[std::mem::replace(&mut self.reported, end)..end];
        if !bytes.is_empty() && !self.is_muted {
            let task = self.task;
            self.observer.report(Report::Output { task, bytes });
        }
    }

    pub fn release(&mut self) {
        self.report_until(self.held.len());
        self.discard();
    }

    pub fn discard(&mut self) {
        self.held = Vec::new();
        self.reported = 0;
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
