//! A Python session's cells, as code that does the same without one.

mod awaiting;
mod demand;
mod gaps;
mod indirect;
mod magics;
mod setup;
mod stand_ins;
mod states;
mod stops;
mod survey;
mod syntax;
mod timing;

use std::collections::HashSet;

use awaiting::EventLoop;
use repld_engine::api::{Notes, PastCell};
use repld_session::{Fact, TaskId};
use ruff_python_ast::Stmt;
use survey::Survey;
use syntax::{Uses, span};

use super::answers::{Answers, is_to_debugger};
use super::cell::{Cell, Role, Source, Target, quoted};

/// A cell that calls only these has opened a debugger or the help.
const LOOKING_AROUND: [&str; 4] = ["help", "pm", "post_mortem", "set_trace"];

/// A cell that will be exported, with its magics still in it.
struct Draft<'a> {
    past: &'a PastCell,
    role: Role<'a>,
    code: String,
    uses: Uses,
    /// Our own lines, which go before the code.
    header: String,
}

pub fn cells<'a>(source: &Source<'a>, target: Target, notes: &mut Notes) -> Vec<Cell<'a>> {
    let survey = Survey::of(&source.chosen);
    let drafted = source
        .chosen
        .iter()
        .filter_map(|past| draft(past, &survey, target));
    let mut drafts: Vec<Draft<'a>> = drafted.collect();
    let producers: HashSet<TaskId> = drafts
        .iter()
        .flat_map(results_read)
        .map(|(_, id)| id)
        .collect();
    timing::drop_looks(&mut drafts, &survey, &producers);
    states::drop_looks_at_lost_work(&mut drafts, &survey, &producers);
    pass_results(&mut drafts, &producers);
    let mut answers = Answers::new(source);
    for draft in &mut drafts {
        draft.add_answers(&mut answers);
        draft.add_debugger_lines();
        draft.add_pulled_values(notes);
    }
    answers.note_gaps(notes);
    gaps::note_missing_variables(source, &drafts, notes);
    gaps::note_reloads(&drafts, notes);
    gaps::note_races(&drafts, &survey, notes);

    let restorings = states::restorings(source, &drafts, &survey, notes);
    let mut cells = timing::in_sequence(drafts, restorings, target, notes);
    let event_loop = EventLoop::for_cells(&cells, target);
    for cell in &mut cells {
        event_loop.adapt(cell);
    }
    setup::add(&mut cells, source, target, event_loop, notes);
    cells
}

fn draft<'a>(past: &'a PastCell, survey: &Survey, target: Target) -> Option<Draft<'a>> {
    let whole = syntax::as_compiled(&past.code);
    if past.is_tool_call || whole.trim().is_empty() || looks_around(&whole) {
        return None;
    }
    let split = stops::split(past, &whole, survey)?;
    let mut code = with_new_figure(past, &whole, split.ran.len());
    let mut role = Role::of_whole(past);
    if let Some(ending) = split.ending {
        code.truncate(code.trim_end_matches([' ', '\t', ';', '\n']).len());
        // It was not the cell's last, so the session did not show its value.
        if let Some(last @ Stmt::Expr(_)) = syntax::parse(&code).last()
            && target == Target::Notebook
        {
            code.insert(span(last).end, ';');
        }
        code = format!("{code}\n{ending}").trim_start().into();
        role = Role::Part(past);
    }
    Some(Draft {
        past,
        role,
        uses: Uses::of(&syntax::parse(&magics::to_python(&code))),
        code,
        header: String::new(),
    })
}

fn looks_around(code: &str) -> bool {
    let statements = syntax::parse(code);
    let calls = Uses::of(&statements).calls;
    let is_plain = |statement: &Stmt| statement.is_expr_stmt() || statement.is_import_stmt();
    let opens_a_prompt = !calls.is_empty()
        && calls
            .iter()
            .all(|call| LOOKING_AROUND.contains(&call.as_str()))
        && statements.iter().all(is_plain)
        && Uses::of(&statements).binds.iter().all(|name| name == "pdb");
    opens_a_prompt || magics::only_looks(&statements)
}

/// The first `length` bytes of the code, with a figure begun where the session began one unasked.
fn with_new_figure(past: &PastCell, code: &str, length: usize) -> String {
    let mut places = past.facts.iter().filter_map(|fact| match fact {
        Fact::NewFigure(place) => Some(*place),
        _ => None,
    });
    let mut text = code[..length].to_owned();
    let Some(first) = places.next() else {
        return text;
    };
    // One that closes each of its figures would come back to the earlier cell's.
    let call = match places.next() {
        None => "_new_figure()",
        Some(_) => "_close_figures()",
    };
    let offset = syntax::offset_of(first, code);
    if offset <= length {
        let separator = if first.column == 0 { "\n" } else { "; " };
        text.insert_str(offset, &format!("{call}{separator}"));
    }
    text
}

/// Each name such as `_` that the cell reads, with the cell whose result that was.
fn results_read<'d>(draft: &'d Draft<'_>) -> Vec<(&'d str, TaskId)> {
    let results = draft.past.facts.iter().filter_map(|fact| match fact {
        Fact::Results(results) => Some(results),
        _ => None,
    });
    let read = results
        .flatten()
        .filter(|(name, _)| draft.uses.needs.contains(*name));
    read.map(|(name, id)| (name.as_str(), *id)).collect()
}

/// A script keeps no results, and a notebook numbers them otherwise.
fn pass_results(drafts: &mut [Draft<'_>], producers: &HashSet<TaskId>) {
    for draft in drafts {
        let lines = results_read(draft)
            .into_iter()
            .map(|(name, id)| format!("{name} = _{id}\n"));
        draft.header += &lines.collect::<String>();
        let id = draft.past.run.id;
        if let Some(last) = syntax::parse(&draft.code)
            .last()
            .filter(|_| producers.contains(&id))
        {
            draft
                .code
                .insert_str(span(last).start, &format!("_{id} = "));
            draft.code = format!("{}\n_{id}", draft.code.trim_end());
        }
    }
}

impl<'a> Draft<'a> {
    fn add_answers(&mut self, answers: &mut Answers<'_>) {
        let literal = |answer: Option<&str>| answer.map_or("None".into(), quoted);
        let given: Vec<String> = answers.of(self.past).into_iter().map(literal).collect();
        if !given.is_empty() {
            self.header += &format!("_answer_with({})\n", given.join(", "));
        }
    }

    /// Also when there are none, or those of an earlier cell would be run.
    fn add_debugger_lines(&mut self) {
        let lines = self.past.facts.iter().filter_map(|fact| match fact {
            Fact::Typed { breakpoint, code } => Some(format!("({breakpoint}, {})", quoted(code))),
            _ => None,
        });
        let lines = lines.collect::<Vec<_>>().join(", ");
        if self.past.answers.iter().any(is_to_debugger) {
            self.header += &format!("_type_at_breakpoints({lines})\n");
        }
    }

    fn add_pulled_values(&mut self, notes: &mut Notes) {
        let values = self.past.facts.iter().filter_map(|fact| match fact {
            Fact::Pulled(value) => Some(value.as_ref().map(|value| format!("lambda: {value}"))),
            _ => None,
        });
        let values: Vec<Option<String>> = values.collect();
        if values.contains(&None) {
            notes.say(format!(
                "{} stops at its `pull`, whose value is over 64 KiB or may hold a secret; \
                 load that from a file instead",
                self.past.run.id
            ));
        }
        if !values.is_empty() {
            let values: Vec<&str> = values
                .iter()
                .map(|value| value.as_deref().unwrap_or("None"))
                .collect();
            self.header += &format!("_pulled[:] = [{}]\n", values.join(", "));
        }
    }

    fn into_cell(self, target: Target) -> Cell<'a> {
        let code = match target {
            Target::Script => magics::to_python(&self.code),
            Target::Notebook => magics::for_notebook(&self.code),
        };
        let code = match magics::cell_magic(&code) {
            Some((line, body)) => format!("{line}\n{}{body}", self.header),
            None => self.header + &code,
        };
        Cell {
            code,
            role: self.role,
        }
    }
}
