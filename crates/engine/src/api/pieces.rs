//! A part of a task's output that its code did not print.

use std::path::PathBuf;

pub use repld_session::PieceKind;
use serde::{Deserialize, Serialize};

/// A value that was shown, in each form that it has, or a note of ours.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub kind: PieceKind,
    /// How many lines of the output come before it.
    pub line: usize,
    /// How many lines of the output are its text.
    pub lines: usize,
    pub image: Option<PathBuf>,
    /// For people only. It is as the code made it, with secrets masked, and may have scripts.
    pub html: Option<PathBuf>,
}
