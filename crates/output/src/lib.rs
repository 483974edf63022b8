//! Terminal-clean, capped output with previews, ranges and search.
//!
//! Bytes pass through a [`Cleaner`], which parses them and edits text as a terminal would. Only the
//! last 32 KB of that text can still be redrawn, so an [`Output`] keeps little more in memory and
//! mirrors the text to a file. A [`Reader`] joins the two again: previews, line ranges, searches
//! and the rewriting of a full file all read through it.

mod browse;
mod cleaner;
mod erased;
mod error;
mod excerpt;
mod layout;
mod lines;
mod output;
mod png;
mod position;
mod preview;
mod range;
mod reader;
mod redraws;
mod screen;
mod search;
mod secrets;
mod select;
mod spill;
mod text;
mod unseen;

pub use browse::Ends;
pub use cleaner::{Cleaner, clean};
pub use error::Error;
pub use excerpt::Excerpt;
pub use lines::Lines;
pub use output::Output;
pub use png::{MAX_IMAGE_SIDE, fit_png};
pub use range::LineRange;
pub use reader::Reader;
pub use redraws::Mark;
pub use search::{Found, Pattern, Search};
pub use secrets::{Secrets, names_a_secret};
pub use spill::{Compacted, Compaction};
pub use unseen::Unseen;
