//! The first cell of an export: those stand-ins for a session that its code uses.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use repld_engine::api::Notes;
use repld_session::{Fact, FigureUse};
use ruff_python_ast::Stmt;

use super::awaiting::EventLoop;
use super::demand::Demand;
use super::stand_ins::StandIns;
use super::syntax::{self, Uses, span};
use crate::cli::export::cell::{Cell, Role, Source, Target};

/// Before Python 3.10, a lock or a queue belongs to the loop that was current when it was made.
const NEED_A_LOOP: [&str; 4] = ["get_event_loop", "ensure_future", "gather", "_run_async"];

pub fn add(
    cells: &mut Vec<Cell<'_>>,
    source: &Source<'_>,
    target: Target,
    event_loop: EventLoop,
    notes: &mut Notes,
) {
    let mut demand = Demand::default();
    for cell in cells.iter() {
        demand.read_cell(&cell.code);
    }
    let stand_ins = StandIns::read();
    let folders = demand.read_local_modules(source);
    demand.note_gaps(&stand_ins.names(), notes);

    let mut lines = path_lines(source, folders, target);
    lines.extend(figure_lines(cells, target).map(String::from));
    lines.extend(library_lines(&demand, cells));
    lines.extend(asyncio_lines(&demand, target, event_loop).map(String::from));
    lines.extend(repld_line(&demand, &stand_ins));
    let calls = lines.join("\n");
    let mut wanted = demand.into_free_names();
    wanted.extend(Uses::of(&syntax::parse(&calls)).needs);

    let mut parts = Vec::new();
    if target == Target::Script {
        parts.extend(take_future_imports(cells));
    } else {
        // IPython has its own.
        wanted.remove("display");
    }
    if wanted.contains("asyncio") {
        parts.push("import asyncio".into());
    }
    parts.extend(stand_ins.definitions(wanted));
    parts.extend(Some(calls).filter(|calls| !calls.is_empty()));
    if !parts.is_empty() {
        let setup = Cell {
            code: parts.join("\n\n\n"),
            role: Role::Setup,
        };
        cells.insert(0, setup);
    }
}

fn library_lines(demand: &Demand, cells: &[Cell<'_>]) -> Vec<String> {
    let mut lines = Vec::new();
    for fact in facts_of(cells) {
        if let Fact::Widened(library) = fact
            && ["pandas", "polars"].contains(&library.as_str())
        {
            lines.push(format!("_widen_{library}()"));
        }
    }
    lines.dedup();
    if demand.uses_module("multiprocessing") || demand.calls("ProcessPoolExecutor") {
        lines.push("_fork_by_default()".into());
    }
    if demand.calls("breakpoint") || demand.calls("set_trace") {
        lines.push("_type_at_breakpoints()".into());
    }
    lines
}

fn asyncio_lines(
    demand: &Demand,
    target: Target,
    event_loop: EventLoop,
) -> impl Iterator<Item = &'static str> + use<> {
    let has_asyncio = demand.uses_module("asyncio");
    let needs_a_loop =
        demand.calls("defer") || (has_asyncio && NEED_A_LOOP.iter().any(|it| demand.calls(it)));
    let starting = match event_loop {
        EventLoop::Always => Some("_run_loop_between_awaits()"),
        EventLoop::DuringAwaits => needs_a_loop.then_some("_event_loop()"),
        EventLoop::Kernels => None,
    };
    let runs_its_own = target == Target::Notebook && has_asyncio && demand.calls("run");
    starting
        .into_iter()
        .chain(runs_its_own.then_some("_allow_asyncio_run()"))
}

fn repld_line(demand: &Demand, stand_ins: &StandIns) -> Option<String> {
    let is_wanted = |name: &String| !name.starts_with('_') && demand.takes_from_repld(name);
    let names = stand_ins.names().into_iter().filter(is_wanted);
    let members: Vec<String> = names.map(|name| format!("{name}={name}")).collect();
    demand
        .uses_module("repld")
        .then(|| format!("_offer_as_repld({})", members.join(", ")))
}

/// A notebook runs in its own folder. So does a script, as far as imports go.
fn path_lines(source: &Source<'_>, mut folders: BTreeSet<PathBuf>, target: Target) -> Vec<String> {
    let home = &source.folder();
    let spell = |folder: &Path| format!("_near({})", source.quoted_path(folder));
    folders.remove(home);
    let mut lines: Vec<String> = folders
        .iter()
        .map(|folder| format!("_import_from({})", spell(folder)))
        .collect();
    let start = &source.history.launch.folder;
    if target == Target::Notebook && start != home {
        lines.push(format!("_work_in({})", spell(start)));
    }
    lines
}

fn facts_of<'c>(cells: &'c [Cell<'_>]) -> impl Iterator<Item = &'c Fact> {
    cells
        .iter()
        .filter_map(Cell::past)
        .flat_map(|past| &past.facts)
}

fn figure_lines(cells: &[Cell<'_>], target: Target) -> impl Iterator<Item = &'static str> + use<> {
    let has =
        |wanted| facts_of(cells).any(|fact| matches!(fact, Fact::Figures(it) if *it == wanted));
    let saves_earlier = has(FigureUse::SavedEarlier);
    let showing = match target {
        Target::Script => has(FigureUse::Shown).then_some("_close_when_shown()"),
        Target::Notebook => {
            (saves_earlier || has(FigureUse::KeptOpen)).then_some("_keep_figures_open()")
        }
    };
    showing
        .into_iter()
        .chain(saves_earlier.then_some("_save_what_was_shown()"))
}

/// They must be the first statements of a file.
fn take_future_imports(cells: &mut [Cell<'_>]) -> BTreeSet<String> {
    let mut imports = BTreeSet::new();
    for cell in cells
        .iter_mut()
        .filter(|cell| cell.code.contains("__future__"))
    {
        for statement in syntax::parse(&cell.code).iter().rev() {
            if let Stmt::ImportFrom(import) = statement
                && import
                    .module
                    .as_ref()
                    .is_some_and(|module| module == "__future__")
            {
                imports.insert(cell.code[span(statement)].into());
                cell.code.replace_range(span(statement), "pass");
            }
        }
    }
    imports
}
