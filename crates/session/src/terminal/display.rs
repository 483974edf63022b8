//! What the terminal shows.

use tokio::sync::mpsc;

use super::{Size, picture};
use crate::aside::aside_if;

/// Emulating a terminal is slow, and a flood scrolls away anyway. So only this much is kept to be
/// drawn when needed.
const UNDRAWN: usize = 32 << 10;
/// This much text, or a change to this many cells, takes up to a millisecond to draw.
const QUICK_BYTES: usize = 2 << 10;
const QUICK_CELLS: usize = 400_000;

pub struct Display {
    parser: vt100::Parser,
    undrawn: Vec<u8>,
    saved: Option<vt100::Screen>,
    /// People who are attached, each with whether they have missed some output.
    viewers: Vec<(mpsc::Sender<Vec<u8>>, bool)>,
}

impl Display {
    pub fn new(size: Size) -> Self {
        Self {
            parser: vt100::Parser::new(size.rows(), size.columns(), 0),
            undrawn: Vec::new(),
            saved: None,
            viewers: Vec::new(),
        }
    }

    /// `exact` draws every byte, as a program that moves the cursor about needs.
    pub fn write(&mut self, bytes: &[u8], exact: bool) {
        self.undrawn.extend_from_slice(bytes);
        if exact {
            self.screen();
        } else if self.undrawn.len() > 4 * UNDRAWN {
            let cut = self.undrawn.len() - UNDRAWN;
            self.undrawn
                .drain(..cut + memchr::memchr(b'\n', &self.undrawn[cut..]).unwrap_or(0));
        }
    }

    pub fn screen(&mut self) -> &vt100::Screen {
        let bytes = std::mem::take(&mut self.undrawn);
        aside_if(self.is_slow_to_draw(&bytes), || self.parser.process(&bytes));
        self.parser.screen()
    }

    /// Any one escape sequence may change every cell.
    pub fn is_slow_to_draw(&self, bytes: &[u8]) -> bool {
        let (rows, columns) = self.parser.screen().size();
        let cells = usize::from(rows.get()) * usize::from(columns.get());
        bytes.len() > QUICK_BYTES || memchr::memchr_iter(0x1b, bytes).count() * cells > QUICK_CELLS
    }

    pub fn columns(&self) -> u16 {
        self.parser.screen().size().1.get()
    }

    pub fn save(&mut self) {
        self.saved = Some(self.screen().clone());
    }

    /// Goes back to the saved screen, with the present prompt in place of its own.
    pub fn restore(&mut self) {
        let Some(saved) = self.saved.take() else {
            return;
        };
        let prompt = self.cursor_line();
        *self.parser.screen_mut() = saved;
        self.write(format!("\r\x1b[K{prompt}").as_bytes(), true);
        for (_, is_behind) in &mut self.viewers {
            *is_behind = true;
        }
        self.mirror(&[]);
    }

    pub fn resize(&mut self, size: Size) {
        self.saved = None;
        self.screen();
        self.parser
            .screen_mut()
            .set_size(size.rows(), size.columns());
    }

    /// The text before the cursor.
    pub fn cursor_line(&mut self) -> String {
        let screen = self.screen();
        let (row, column) = screen.cursor_position();
        let width = screen.size().1.get();
        // A shell pads an unfinished line until it wraps, and its prompt is no part of that line.
        let is_padded = |row| {
            (width - 2..width).all(|column| {
                screen
                    .cell(row, column)
                    .is_some_and(|cell| cell.contents() == " ")
            })
        };
        let above = row
            .checked_sub(1)
            .filter(|above| screen.row_wrapped(*above) && !is_padded(*above))
            .map(|above| (above, width));
        let cells = above
            .into_iter()
            .chain([(row, column)])
            .flat_map(|(row, end)| (0..end).filter_map(move |column| screen.cell(row, column)));
        cells
            .filter(|cell| !cell.is_wide_continuation())
            .map(|cell| {
                if cell.has_contents() {
                    cell.contents()
                } else {
                    " "
                }
            })
            .collect()
    }

    pub fn text(&mut self) -> String {
        let screen = self.screen();
        picture::of(screen.rows(0, screen.size().1.get()))
    }

    pub fn back_tab(&mut self) {
        let (_, column) = self.screen().cursor_position();
        let stop = column.saturating_sub(1) / 8 * 8;
        self.write(format!("\x1b[{}G", stop + 1).as_bytes(), false);
    }

    pub fn attach(&mut self, viewer: mpsc::Sender<Vec<u8>>) {
        self.viewers.push((viewer, true));
        self.mirror(&[]);
    }

    pub fn has_viewers(&mut self) -> bool {
        self.viewers.retain(|(viewer, _)| !viewer.is_closed());
        !self.viewers.is_empty()
    }

    /// Passes on bytes that have been written. A viewer that fell behind gets the whole screen
    /// instead.
    pub fn mirror(&mut self, bytes: &[u8]) {
        for index in 0..self.viewers.len() {
            let (viewer, is_behind) = self.viewers[index].clone();
            let sent = viewer.try_reserve().map(|room| {
                room.send(if is_behind {
                    self.screen().state_formatted().into()
                } else {
                    bytes.into()
                })
            });
            self.viewers[index].1 = sent.is_err();
        }
    }
}
