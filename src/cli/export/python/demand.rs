//! What an export's code asks of its surroundings.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use repld_engine::api::Notes;
use ruff_python_ast::Stmt;

use super::magics;
use super::syntax::{self, Uses};
use crate::cli::export::cell::{Source, some_of};

const TRIGGERS: [&str; 3] = ["every", "watch", "webhook"];
const GATES: [&str; 3] = ["ask", "confirm", "choose"];

/// What the cells, and the project's modules that they import, ask of their surroundings.
#[derive(Default)]
pub struct Demand {
    /// Names that are read though no cell has set them.
    free: BTreeSet<String>,
    bound: HashSet<String>,
    calls: HashSet<String>,
    modules: BTreeSet<String>,
    of_repld: BTreeSet<String>,
}

impl Demand {
    pub fn read_cell(&mut self, code: &str) {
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
        self.modules.extend(uses.modules);
        self.of_repld.extend(uses.of_repld);
    }

    /// Returns the folders, among those that a session adds to `sys.path`, that have one.
    pub fn read_local_modules(&mut self, source: &Source<'_>) -> BTreeSet<PathBuf> {
        let roots = roots_of(source);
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

    pub fn calls(&self, name: &str) -> bool {
        self.calls.contains(name)
    }

    pub fn uses_module(&self, name: &str) -> bool {
        self.modules.contains(name) || self.free.contains(name)
    }

    pub fn takes_from_repld(&self, name: &str) -> bool {
        self.of_repld.contains("*") || self.of_repld.contains(name)
    }

    pub fn into_free_names(self) -> BTreeSet<String> {
        self.free
    }

    pub fn note_gaps(&self, offered: &BTreeSet<String>, notes: &mut Notes) {
        let uses = |name: &&str| self.free.contains(*name) || self.of_repld.contains(*name);
        if TRIGGERS.iter().any(uses) {
            notes.say(
                "its triggers never fire; a cell other than a parallel one gets the variables that \
                 they had set when it began",
            );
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

/// The folders that a session adds to `sys.path`.
fn roots_of(source: &Source<'_>) -> Vec<PathBuf> {
    let project = source.project;
    let mut roots = vec![
        source.history.launch.folder.clone(),
        project.into(),
        project.join("src"),
    ];
    roots.extend(repld_gists::folders(project));
    roots
}

pub fn is_local(source: &Source<'_>, module: &str) -> bool {
    let roots = roots_of(source);
    roots.iter().any(|root| !files_of(root, module).is_empty())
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
