//! What passes between a front and the engine. It is plain data, and knows nothing of the rest.

mod data;
mod gates;
mod hello;
mod hints;
mod history;
mod limits;
mod notes;
mod pieces;
mod pushes;
mod replies;
mod requests;
mod task_state;
mod timeline;

pub use data::*;
pub use gates::{Gate, GateKind, Question};
pub use hello::{Detail, Front, Hello, SUBAGENT_SEPARATOR};
pub use hints::{Hint, Spelling};
pub use history::{History, Language, PastAnswer, PastCell, PastRun};
pub use limits::Limits;
pub(crate) use notes::text;
pub use notes::{Note, Notes, Text, Topic};
pub use pieces::{Piece, PieceKind};
pub use pushes::{Activity, Event, Push};
pub use replies::{Reply, TaskSummary, ToClient, Verdict};
pub use requests::*;
pub use task_state::TaskState;
pub use timeline::*;

/// The Python session that starts on first use.
pub const MAIN: &str = "main";
/// The R session that starts on first use.
pub const R: &str = "r";
