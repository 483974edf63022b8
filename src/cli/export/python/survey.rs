//! What the whole session's code shows, for deciding what a single cell did.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::slice;

use repld_engine::api::{PastCell, TaskState};
use repld_session::{Fact, TaskId};
use ruff_python_ast::Stmt;

use super::magics;
use super::syntax::{self, Uses};

/// Calls of these change nothing: built-in functions, and methods of texts, frames and arrays.
const LOOKING: &str = "abs all any bool dict dir display enumerate float format getattr hasattr \
    int isinstance len list max min notify print range repr round set sorted str sum tuple type \
    vars zip copy count endswith get index items join keys loads lower replace split startswith \
    strip upper values agg array astype corr describe groupby head info isna mean median nunique \
    read_csv reshape sort_values std tail tolist unique value_counts";

#[derive(Default)]
pub struct Survey {
    /// The names that some cell takes from another.
    needed: BTreeSet<String>,
    /// The cells' functions that change something outside themselves.
    changing: HashSet<String>,
    /// Those that surely change nothing.
    idle: HashSet<String>,
    /// Those that call something which may.
    unknown: HashSet<String>,
    /// For each variable that has held a function, the variables which that reads.
    read_by_function: HashMap<String, BTreeSet<String>>,
    /// Those that cells have set, other than by importing or defining.
    of_data: HashSet<String>,
    /// Any object may lead to these.
    read_by_methods: BTreeSet<String>,
    /// When modules were last reloaded.
    last_reload: Option<f64>,
    /// For each variable of a module, when a reload last gave it a new value.
    redefined: HashMap<String, f64>,
    /// The tasks that the export runs to their end, if they have one.
    repeated: HashSet<TaskId>,
}

impl Survey {
    pub fn of(cells: &[&PastCell]) -> Self {
        let mut survey = Self::default();
        for past in cells {
            let statements = magics::statements_in_python(&past.code);
            survey.needed.extend(Uses::of(&statements).needs);
            survey.note_functions(&statements);
            statements.iter().for_each(|it| survey.note_variables(it));
            survey.note_run(past);
        }
        survey
    }

    fn note_run(&mut self, past: &PastCell) {
        let start = past.run.time.start;
        for fact in &past.facts {
            match fact {
                Fact::Reloaded(_) => self.last_reload = Some(start),
                Fact::Redefined(names) => {
                    self.redefined
                        .extend(names.iter().map(|name| (name.clone(), start)));
                }
                _ => {}
            }
        }
        if matches!(past.run.state, TaskState::Done | TaskState::Failed) {
            self.repeated.insert(past.run.id);
        }
        let begun = past
            .deferred
            .iter()
            .filter(|work| work.state != TaskState::Cancelled);
        self.repeated.extend(begun.map(|work| work.id));
    }

    pub fn is_repeated(&self, task: TaskId) -> bool {
        self.repeated.contains(&task)
    }

    pub fn is_redefined_after(&self, variable: &str, time: f64) -> bool {
        self.redefined.get(variable).is_some_and(|it| *it > time)
    }

    fn note_functions(&mut self, statements: &[Stmt]) {
        for statement in statements {
            match statement {
                Stmt::ClassDef(class) => self.note_functions(&class.body),
                Stmt::FunctionDef(function) => {
                    let uses = Uses::of(&function.body);
                    let list = if self.changes_things(&uses) {
                        &mut self.changing
                    } else if uses.calls.iter().all(|call| self.is_idle(call)) {
                        &mut self.idle
                    } else {
                        &mut self.unknown
                    };
                    list.insert(function.name.to_string());
                }
                _ => {}
            }
        }
    }

    fn note_variables(&mut self, statement: &Stmt) {
        let uses = Uses::of(slice::from_ref(statement));
        if statement.is_class_def_stmt() {
            return self.read_by_methods.extend(uses.reads_when_called);
        }
        let is_import = statement.is_import_stmt() || statement.is_import_from_stmt();
        if !is_import && !statement.is_function_def_stmt() {
            self.of_data.extend(uses.binds.iter().cloned());
        }
        for name in uses.binds {
            let reads = self.read_by_function.entry(name).or_default();
            reads.extend(uses.reads_when_called.iter().cloned());
        }
    }

    pub fn is_of_data(&self, name: &str) -> bool {
        self.of_data.contains(name)
    }

    pub fn is_needed(&self, name: &str) -> bool {
        self.needed.contains(name)
    }

    fn is_changing(&self, function: &str) -> bool {
        syntax::is_changing(function) || self.changing.contains(function)
    }

    /// Whether a call of that name surely changes nothing. A name may have had several functions.
    pub fn is_idle(&self, function: &str) -> bool {
        let is_exception = function.ends_with("Error") || function == "Exception";
        (is_looking(function) || is_exception || self.idle.contains(function))
            && !self.changing.contains(function)
            && !self.unknown.contains(function)
    }

    /// The same, for a function that the cells must have defined.
    pub fn is_own_idle(&self, function: &str) -> bool {
        self.idle.contains(function) && self.is_idle(function)
    }

    /// Other than by setting variables.
    pub fn changes_things(&self, uses: &Uses) -> bool {
        let is_changing = |call: &String| !is_looking(call) && self.is_changing(call);
        !uses.changes.is_empty() || uses.calls.iter().any(is_changing)
    }

    /// Other than by setting variables.
    pub fn only_looks(&self, uses: &Uses) -> bool {
        uses.changes.is_empty() && uses.calls.iter().all(|call| self.is_idle(call))
    }

    /// These, and the variables that are read by the functions which they name.
    pub fn with_reads_of_functions<'s>(&'s self, names: &'s BTreeSet<String>) -> HashSet<&'s str> {
        let mut found = HashSet::new();
        let mut waiting: Vec<&String> = names.iter().chain(&self.read_by_methods).collect();
        while let Some(name) = waiting.pop() {
            if found.insert(name.as_str()) {
                waiting.extend(self.read_by_function.get(name).into_iter().flatten());
            }
        }
        found
    }

    /// Whether the session would be just the same without this code.
    pub fn is_surely_idle(&self, uses: &Uses) -> bool {
        self.only_looks(uses) && !uses.binds.iter().any(|name| self.is_needed(name))
    }

    pub fn has_reloaded_since(&self, past: &PastCell) -> bool {
        self.last_reload
            .is_some_and(|time| time > past.run.time.start)
    }
}

fn is_looking(function: &str) -> bool {
    LOOKING.split(' ').any(|looking| looking == function)
}
