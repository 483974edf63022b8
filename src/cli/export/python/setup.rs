//! The first cell of an export: those stand-ins for a session that its code uses.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use repld_engine::api::Notes;
use repld_session::{Fact, FigureUse};
use ruff_python_ast::Stmt;

use super::magics;
use super::syntax::{self, Uses, span};
use crate::cli::export::cell::{Cell, Role, Source, Target, quoted, some_of};

const STAND_INS: &str = include_str!("stand_ins.py");
const TRIGGERS: [&str; 3] = ["every", "watch", "webhook"];
const GATES: [&str; 3] = ["ask", "confirm", "choose"];
/// Before Python 3.10, a lock or a queue belongs to the loop that was current when it was made.
const NEED_A_LOOP: [&str; 5] = [
    "defer",
    "get_event_loop",
    "ensure_future",
    "gather",
    "_run_async",
];
const SERVING: [&str; 6] = [
    "serve",
    "start_server",
    "start_unix_server",
    "create_server",
    "TCPSite",
    "listen",
];

pub fn add(cells: &mut Vec<Cell<'_>>, source: &Source<'_>, target: Target, notes: &mut Notes) {
    let mut demand = Demand::default();
    for cell in cells.iter() {
        demand.read_cell(&cell.code);
    }
    let folders = demand.read_local_modules(source);
    let mut lines = path_lines(source, folders, target);
    lines.extend(figure_lines(cells, target).map(String::from));
    lines.extend(demand.library_lines(cells, target));

    let offered = offered_names();
    demand.note_gaps(&offered, notes);
    if target == Target::Notebook && demand.serves_on_loop() {
        notes.say(
            "in a notebook, its server answers only while cells await, so a blocking request \
             to it hangs; a script has no such limit",
        );
    }
    if demand.modules.contains("repld") {
        let wants_all = demand.of_repld.contains("*");
        let is_wanted = |name: &&String| {
            !name.starts_with('_') && (wants_all || demand.of_repld.contains(*name))
        };
        let members = offered
            .iter()
            .filter(is_wanted)
            .map(|name| format!("{name}={name}"));
        lines.push(format!(
            "_offer_as_repld({})",
            members.collect::<Vec<_>>().join(", ")
        ));
    }
    let calls = lines.join("\n");
    let mut wanted = demand.free;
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
    let definitions = definitions(wanted);
    if definitions.iter().any(|text| text.contains("Any")) {
        parts.push("from typing import Any".into());
    }
    parts.extend(definitions);
    parts.extend(Some(calls).filter(|calls| !calls.is_empty()));
    if !parts.is_empty() {
        let code = parts.join("\n\n\n");
        cells.insert(
            0,
            Cell {
                code,
                role: Role::Setup,
            },
        );
    }
}

/// What the cells, and the project's modules that they import, ask of their surroundings.
#[derive(Default)]
struct Demand {
    /// Names that are read though no cell has set them.
    free: BTreeSet<String>,
    bound: HashSet<String>,
    calls: HashSet<String>,
    awaits: bool,
    modules: BTreeSet<String>,
    of_repld: BTreeSet<String>,
}

impl Demand {
    fn read_cell(&mut self, code: &str) {
        let statements = syntax::parse(code);
        // These stand-ins take code as text.
        let mut uses = Uses::of(&statements);
        if uses.needs.iter().any(|name| name.starts_with("_run_")) {
            for text in statements.iter().filter_map(code_argument) {
                self.read_cell(&text);
            }
        }
        let in_python = magics::to_python(code);
        if in_python != code {
            // A notebook runs its magics itself, but the code in them may need stand-ins.
            let of_magics = Uses::of(&syntax::parse(&in_python)).needs.into_iter();
            uses.needs
                .extend(of_magics.filter(|name| !name.starts_with('_')));
        }
        self.free.extend(
            uses.needs
                .iter()
                .filter(|name| !self.bound.contains(*name))
                .cloned(),
        );
        self.bound.extend(uses.binds);
        self.calls.extend(uses.calls);
        self.awaits |= uses.awaits;
        self.modules.extend(uses.modules);
        self.of_repld.extend(uses.of_repld);
    }

    /// Returns the folders, among those that a session adds to `sys.path`, that have one.
    fn read_local_modules(&mut self, source: &Source<'_>) -> BTreeSet<PathBuf> {
        let project = source.project;
        let mut roots = vec![
            source.history.launch.folder.clone(),
            project.into(),
            project.join("src"),
        ];
        roots.extend(repld_gists::folders(project));
        let mut used = BTreeSet::new();
        let mut waiting: Vec<String> = self.modules.iter().cloned().collect();
        while let Some(name) = waiting.pop() {
            let files = |root: &&PathBuf| files_of(root, &name);
            let Some(root) = roots.iter().find(|root| !files(root).is_empty()) else {
                continue;
            };
            used.insert(root.clone());
            for text in files(&root)
                .iter()
                .filter_map(|file| std::fs::read_to_string(file).ok())
            {
                let uses = Uses::of(&syntax::parse(&text));
                waiting.extend(
                    uses.modules
                        .into_iter()
                        .filter(|name| self.modules.insert(name.clone())),
                );
                self.of_repld.extend(uses.of_repld);
                self.free.extend(
                    uses.of_main
                        .into_iter()
                        .filter(|name| !self.bound.contains(name)),
                );
                // A session gives a gist its names without an import.
                self.free
                    .extend(uses.needs.into_iter().filter(|name| name == "browser"));
            }
        }
        used
    }

    fn library_lines(&self, cells: &[Cell<'_>], target: Target) -> Vec<String> {
        let mut lines = Vec::new();
        for fact in facts_of(cells) {
            if let Fact::Widened(library) = fact
                && ["pandas", "polars"].contains(&library.as_str())
            {
                lines.push(format!("_widen_{library}()"));
            }
        }
        lines.dedup();
        let calls = |name: &str| self.calls.contains(name);
        if self.modules.contains("multiprocessing") || calls("ProcessPoolExecutor") {
            lines.push("_fork_by_default()".into());
        }
        let has_asyncio = self.modules.contains("asyncio") || self.free.contains("asyncio");
        match target {
            Target::Script if self.serves_on_loop() => lines.push("_serve_between_awaits()".into()),
            Target::Script
                if NEED_A_LOOP.into_iter().any(calls) && (has_asyncio || calls("defer")) =>
            {
                lines.push("_event_loop()".into());
            }
            Target::Notebook if has_asyncio && calls("run") => {
                lines.push("_allow_asyncio_run()".into())
            }
            _ => {}
        }
        lines
    }

    /// Code that drives the loop itself could not do so while it runs.
    fn serves_on_loop(&self) -> bool {
        let calls = |name: &str| self.calls.contains(name);
        SERVING.into_iter().any(calls)
            && (self.awaits || calls("create_task"))
            && !(calls("run_until_complete") || calls("run_forever"))
    }

    fn note_gaps(&self, offered: &BTreeSet<String>, notes: &mut Notes) {
        let uses = |name: &&str| self.free.contains(*name) || self.of_repld.contains(*name);
        if TRIGGERS.iter().any(uses) {
            notes.say("its triggers are defined and never fire, so what they did is missing");
        }
        if GATES.iter().any(uses) {
            notes.say("it asks its gates' questions again, at the terminal");
        }
        let lacks = |name: &&String| !offered.contains(*name) && *name != "*";
        let mut lacking: BTreeSet<&String> = self.of_repld.iter().filter(lacks).collect();
        lacking.extend(self.free.get("browser"));
        if !lacking.is_empty() {
            notes.say(format!(
                "it uses {}, which only a session has: leave those cells out with --cells",
                some_of(lacking)
            ));
        }
    }
}

/// The text in `f("…")` or `x = f(delay, "…")`.
fn code_argument(statement: &Stmt) -> Option<String> {
    let value = match statement {
        Stmt::Expr(statement) => &statement.value,
        Stmt::Assign(assignment) => &assignment.value,
        _ => return None,
    };
    let call = value.as_call_expr()?;
    let is_ours = call.func.as_name_expr()?.id.starts_with("_run_");
    let text = call.arguments.args.last()?.as_string_literal_expr()?;
    is_ours.then(|| text.value.to_str().into())
}

/// The module's file, or those at the top of its package.
fn files_of(root: &Path, name: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(root.join(name))
        .into_iter()
        .flatten()
        .flatten();
    let mut files: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    files.push(root.join(format!("{name}.py")));
    files.retain(|file| {
        !name.is_empty() && file.extension().is_some_and(|it| it == "py") && file.is_file()
    });
    files
}

/// A notebook runs in its own folder. So does a script, as far as imports go.
fn path_lines(source: &Source<'_>, mut folders: BTreeSet<PathBuf>, target: Target) -> Vec<String> {
    let home = source.folder();
    let home = &home.canonicalize().unwrap_or_else(|_| home.into());
    // Relative inside the project, so that it can be moved or cloned.
    let spell = |folder: &Path| {
        let path = match (
            home.strip_prefix(source.project),
            folder.strip_prefix(source.project),
        ) {
            (Ok(depth), Ok(inside)) => depth.iter().map(|_| "..").collect::<PathBuf>().join(inside),
            _ => folder.into(),
        };
        format!("_near({})", quoted(&path.to_string_lossy()))
    };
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

/// Each with the name that it defines.
fn stand_ins() -> Vec<(String, Stmt)> {
    let named = |statement: Stmt| {
        let name = Uses::of(std::slice::from_ref(&statement))
            .binds
            .pop_first()?;
        (!statement.is_if_stmt() && name != "TYPE_CHECKING").then_some((name, statement))
    };
    syntax::parse(STAND_INS)
        .into_iter()
        .filter_map(named)
        .collect()
}

fn offered_names() -> BTreeSet<String> {
    stand_ins().into_iter().map(|(name, _)| name).collect()
}

/// With those that they use in turn, which come earlier in the file.
fn definitions(mut wanted: BTreeSet<String>) -> Vec<String> {
    let mut texts = Vec::new();
    for (name, statement) in stand_ins().into_iter().rev() {
        if wanted.contains(&name) {
            texts.push(STAND_INS[span(&statement)].into());
            wanted.extend(Uses::of(&[statement]).needs);
        }
    }
    texts.reverse();
    texts
}
