//! Which event loop an export runs on, and how its cells get there.

use super::magics;
use super::syntax::{self, Uses};
use crate::cli::export::cell::{Cell, Target};

const SERVING: [&str; 6] = [
    "serve",
    "start_server",
    "start_unix_server",
    "create_server",
    "TCPSite",
    "listen",
];
const STARTING_A_TASK: [&str; 2] = ["create_task", "ensure_future"];
const DRIVING_A_LOOP: [&str; 2] = ["run_until_complete", "run_forever"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EventLoop {
    /// Jupyter's own, on which a cell can await as it is.
    Kernels,
    DuringAwaits,
    /// It also runs during plain cells, as a session's does.
    Always,
}

impl EventLoop {
    pub fn for_cells(cells: &[Cell<'_>], target: Target) -> Self {
        let each = cells
            .iter()
            .map(|cell| Uses::of(&syntax::parse(&cell.code)));
        let each: Vec<Uses> = each.collect();
        let calls = |name: &str| each.iter().flat_map(|it| &it.calls).any(|it| it == name);
        let awaits = each.iter().any(|it| it.awaits);
        let starts_at_top = |it: &Uses| STARTING_A_TASK.iter().any(|f| it.top_calls.contains(*f));
        let leaves_work = calls("defer")
            || each.iter().any(starts_at_top)
            || (awaits && SERVING.into_iter().chain(STARTING_A_TASK).any(calls));
        // Code that drives the loop itself could not do so while it runs.
        if leaves_work && !DRIVING_A_LOOP.into_iter().any(calls) {
            Self::Always
        } else if target == Target::Notebook {
            Self::Kernels
        } else {
            Self::DuringAwaits
        }
    }

    /// A cell that must run on a loop of ours is passed to a stand-in as text.
    pub fn adapt(self, cell: &mut Cell<'_>) {
        if self != Self::Kernels && needs_a_running_loop(&cell.code) {
            cell.code = format!("_run_async({})", as_text(&magics::to_python(&cell.code)));
        }
    }
}

fn needs_a_running_loop(code: &str) -> bool {
    let uses = Uses::of(&syntax::parse(code));
    let calls = |name: &str| uses.top_calls.contains(name);
    let has_asyncio = uses.reads.contains("asyncio") || uses.modules.contains("asyncio");
    let drives_one = calls("run") || DRIVING_A_LOOP.into_iter().any(calls);
    let wants_one = STARTING_A_TASK.into_iter().any(calls) || calls("all_tasks");
    uses.awaits || (has_asyncio && wants_one && !drives_one)
}

/// A string literal in which the code stays readable.
pub fn as_text(code: &str) -> String {
    const QUOTES: &str = r#"""""#;
    let escaped = code
        .trim_end()
        .replace('\\', r"\\")
        .replace(QUOTES, r#"\"\"\""#);
    format!("{QUOTES}\\\n{escaped}\n{QUOTES}")
}
