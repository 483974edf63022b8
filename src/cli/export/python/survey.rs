//! What the whole session's code shows, for deciding what a single cell did.

use std::collections::{BTreeSet, HashSet};

use repld_engine::api::PastCell;
use repld_session::Fact;
use ruff_python_ast::Stmt;

use super::magics;
use super::syntax::{self, Uses};

/// Calls of these change nothing: built-in functions, and methods of texts, frames and arrays.
const LOOKING: &str = "abs all any bool dict dir display enumerate float format getattr hasattr \
    int isinstance len list max min print range repr round set sorted str sum tuple type vars zip \
    copy count endswith get index items join keys loads lower replace split startswith strip upper \
    values agg array astype corr describe groupby head info isna mean median nunique read_csv \
    reshape sort_values std tail tolist unique value_counts";

/// A call of one of these changes the random numbers that later cells get.
const DRAWING: &str = "binomial choice choices exponential gauss getrandbits integers normal \
    permutation poisson rand randint randn random randperm randrange rvs sample standard_normal \
    uniform";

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
    /// Those that draw random numbers.
    drawing: HashSet<String>,
    /// When modules were last reloaded.
    last_reload: Option<f64>,
}

impl Survey {
    pub fn of(cells: &[&PastCell]) -> Self {
        let mut survey = Self::default();
        for past in cells {
            let statements = syntax::parse(&magics::to_python(&syntax::as_compiled(&past.code)));
            survey.needed.extend(Uses::of(&statements).needs);
            survey.note_functions(&statements);
            if past
                .facts
                .iter()
                .any(|fact| matches!(fact, Fact::Reloaded(_)))
            {
                survey.last_reload = Some(past.run.time.start);
            }
        }
        survey
    }

    fn note_functions(&mut self, statements: &[Stmt]) {
        for statement in statements {
            match statement {
                Stmt::ClassDef(class) => self.note_functions(&class.body),
                Stmt::FunctionDef(function) => {
                    let uses = Uses::of(&function.body);
                    if self.draws(&uses) {
                        self.drawing.insert(function.name.to_string());
                    }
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

    pub fn is_needed(&self, name: &str) -> bool {
        self.needed.contains(name)
    }

    pub fn is_changing(&self, function: &str) -> bool {
        syntax::is_changing(function) || self.changing.contains(function)
    }

    /// Whether a call of that name surely changes nothing. A name may have had several functions.
    pub fn is_idle(&self, function: &str) -> bool {
        let is_exception = function.ends_with("Error") || function == "Exception";
        (is_looking(function) || is_exception || self.idle.contains(function))
            && !self.changing.contains(function)
            && !self.unknown.contains(function)
    }

    /// Other than by setting variables.
    pub fn changes_things(&self, uses: &Uses) -> bool {
        let is_changing = |call: &String| !is_looking(call) && self.is_changing(call);
        !uses.changes.is_empty() || uses.calls.iter().any(is_changing)
    }

    pub fn draws(&self, uses: &Uses) -> bool {
        let is_known = |call: &String| DRAWING.split(' ').any(|drawing| drawing == call);
        let is_drawing = |call: &String| is_known(call) || self.drawing.contains(call);
        uses.calls.iter().any(is_drawing)
    }

    /// Whether the session would be just the same without this code.
    pub fn is_surely_idle(&self, uses: &Uses) -> bool {
        uses.changes.is_empty()
            && uses.calls.iter().all(|call| self.is_idle(call))
            && !uses.binds.iter().any(|name| self.is_needed(name))
    }

    pub fn has_reloaded_since(&self, past: &PastCell) -> bool {
        self.last_reload
            .is_some_and(|time| time > past.run.time.start)
    }
}

fn is_looking(function: &str) -> bool {
    LOOKING.split(' ').any(|looking| looking == function)
}
