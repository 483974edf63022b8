//! A cell's output, taken apart into what was printed and what was shown.

use repld_engine::api::{PastCell, Piece, PieceKind};

pub enum Output<'a> {
    Printed(String),
    /// With its text.
    Piece(&'a Piece, String),
    /// The line that stands for the middle of a long output.
    Cut(String),
}

impl Output<'_> {
    pub fn is_note(&self) -> bool {
        matches!(self, Self::Piece(piece, _) if piece.kind == PieceKind::Note)
    }
}

/// In order.
pub fn of(cell: &PastCell) -> Vec<Output<'_>> {
    let lines: Vec<&str> = cell.output.split_inclusive('\n').collect();
    let is_cut = |line: &&str| line.starts_with("[… ") && line.contains(" left out (");
    let cut = lines.iter().position(is_cut);
    // Takes a number of lines of the whole output to one of those that we have.
    let place = |line: usize| match cut {
        Some(cut) if line > cut => {
            let lines_after = cell.output_lines.saturating_sub(line);
            lines.len().saturating_sub(lines_after).max(cut + 1)
        }
        _ => line.min(lines.len()),
    };
    let printed = |from: usize, to: usize| match cut.filter(|cut| (from..to).contains(cut)) {
        Some(cut) => vec![
            Output::Printed(lines[from..cut].concat()),
            Output::Cut(lines[cut].into()),
            Output::Printed(lines[cut + 1..to].concat()),
        ],
        None => vec![Output::Printed(lines[from..to].concat())],
    };

    let mut outputs = Vec::new();
    let mut done = 0;
    for piece in &cell.pieces {
        let start = place(piece.line).max(done);
        let end = place(piece.line + piece.lines).max(start);
        outputs.extend(printed(done, start));
        outputs.push(Output::Piece(piece, lines[start..end].concat()));
        done = end;
    }
    outputs.extend(printed(done, lines.len()));
    outputs.retain(|output| !matches!(output, Output::Printed(text) if text.is_empty()));
    outputs
}

/// Whether that is all of the piece's text.
pub fn is_intact(piece: &Piece, text: &str) -> bool {
    text.lines().count() == piece.lines && !text.contains("[… ")
}
