//! The parts of a task's output that its code did not print: values, pictures and our own notes.

use std::collections::VecDeque;
use std::path::Path;

use repld_session::{Block, PieceKind};

use crate::api::Piece;

/// Of a task that shows things without end, the latest are kept.
const MAX_PIECES: usize = 1000;

#[derive(Default)]
pub struct Pieces {
    /// Each with the tag by which its files find it.
    kept: VecDeque<(u32, Piece)>,
}

impl Pieces {
    /// The block comes after `line` lines of output.
    pub fn add(&mut self, block: Block, line: usize) {
        if self.kept.len() == MAX_PIECES {
            self.kept.pop_front();
        }
        let piece = Piece {
            kind: block.kind,
            line,
            lines: block.lines as usize,
            image: None,
            html: None,
        };
        self.kept.push_back((block.tag, piece));
    }

    /// The piece that a file belongs to. Without a known tag, that is a new one after `line` lines.
    pub fn for_file(&mut self, tag: Option<u32>, line: usize) -> &mut Piece {
        let mut tags = self.kept.iter().map(|(other, _)| Some(*other));
        let place = tags.rposition(|other| other == tag).unwrap_or_else(|| {
            let block = Block {
                kind: PieceKind::Rendering,
                lines: 0,
                tag: 0,
            };
            self.add(block, line);
            self.kept.len() - 1
        });
        &mut self.kept[place].1
    }

    pub fn forget_file(&mut self, path: &Path) {
        for (_, piece) in &mut self.kept {
            piece.image.take_if(|image| image == path);
            piece.html.take_if(|html| html == path);
        }
    }

    pub fn to_vec(&self) -> Vec<Piece> {
        self.kept.iter().map(|(_, piece)| piece.clone()).collect()
    }
}
