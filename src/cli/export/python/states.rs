//! Which of the states that the session recorded an export puts back, and how much of each.

use std::collections::HashSet;
use std::ptr;

use repld_engine::api::{Notes, PastCell, PastRun, TaskState};
use repld_session::{Cause, State, TaskId, Value};

use super::survey::Survey;
use super::syntax::Uses;
use super::{Draft, magics, stops};
use crate::cli::export::cell::{Cell, quoted};
use crate::cli::export::restoring::{self, Spelling};

pub struct Restoring<'a> {
    /// When the state was recorded. The cell goes before the first that began later.
    pub time: f64,
    pub cell: Cell<'a>,
}

/// A state, and which of its variables count.
struct Choice<'a> {
    run: &'a PastRun,
    state: &'a State,
    names: HashSet<&'a str>,
}

struct Chooser<'c, 'a> {
    drafts: &'c [Draft<'a>],
    survey: &'c Survey,
    /// The tasks that the export runs to their end, if they have one.
    repeated: HashSet<TaskId>,
    /// The `parallel` cells that are left out, though they may have changed something.
    guests: Vec<(&'a PastRun, &'a State)>,
}

/// A look at how far a job had got is not worth stopping for.
pub fn drop_looks_at_lost_work(
    drafts: &mut Vec<Draft<'_>>,
    cells: &[&PastCell],
    survey: &Survey,
    producers: &HashSet<TaskId>,
) {
    let repeated = repeated(cells);
    let is_lost = |state: &State| {
        matches!(state.cause, Cause::Found(Some(other)) if !repeated.contains(&other))
            && state
                .variables
                .values()
                .any(|it| matches!(it, Value::Digest(_)))
    };
    drafts.retain(|Draft { past, uses, .. }| {
        let is_look = survey.is_surely_idle(uses) && !producers.contains(&past.run.id);
        !(is_look && past.run.left.iter().any(is_lost))
    });
}

/// In the order of their times.
pub fn restorings<'a>(
    cells: &[&'a PastCell],
    drafts: &[Draft<'a>],
    survey: &Survey,
    notes: &mut Notes,
) -> Vec<Restoring<'a>> {
    let chooser = Chooser::new(cells, drafts, survey);
    let mut choices = Vec::new();
    for past in cells {
        let own = past.run.left.iter();
        choices.extend(own.filter_map(|state| chooser.choose(past, state)));
        for work in &past.deferred {
            choices.extend(work.left.iter().map(|state| Choice::whole(work, state)));
        }
    }
    choices.sort_by(|one, other| one.time().total_cmp(&other.time()));
    let written = choices.iter().map(|choice| chooser.write(choice, notes));
    written.flatten().collect()
}

impl<'a> Choice<'a> {
    fn time(&self) -> f64 {
        match self.state.cause {
            Cause::Found(_) => self.run.time.start,
            _ => self.run.time.end,
        }
    }

    fn whole(run: &'a PastRun, state: &'a State) -> Self {
        let names = state.variables.keys().map(String::as_str).collect();
        Self { run, state, names }
    }
}

impl<'c, 'a> Chooser<'c, 'a> {
    fn new(cells: &[&'a PastCell], drafts: &'c [Draft<'a>], survey: &'c Survey) -> Self {
        let kept: HashSet<TaskId> = drafts.iter().map(|draft| draft.past.run.id).collect();
        let mut guests = Vec::new();
        let is_guest = |past: &&&PastCell| past.is_parallel && !kept.contains(&past.run.id);
        for past in cells.iter().filter(is_guest) {
            let uses = Uses::of(&magics::statements_in_python(&past.code));
            let state = past.run.left.iter().rfind(|it| it.cause != Cause::Timing);
            if let Some(state) = state.filter(|_| !survey.only_looks(&uses)) {
                guests.push((&past.run, state));
            }
        }
        Self {
            drafts,
            survey,
            repeated: repeated(cells),
            guests,
        }
    }

    fn choose(&self, past: &'a PastCell, state: &'a State) -> Option<Choice<'a>> {
        let mut choice = Choice::whole(&past.run, state);
        let is_kept = || self.drafts.iter().any(|draft| ptr::eq(draft.past, past));
        match state.cause {
            Cause::Found(None) => {}
            Cause::Found(Some(other)) if !self.repeated.contains(&other) && is_kept() => {}
            Cause::Found(_) => return None,
            _ if past.is_parallel && !is_kept() => {
                self.guests.iter().find(|(_, it)| ptr::eq(*it, state))?;
                // The cell that went on has the later word.
                let runs = self.drafts.iter().map(|draft| &draft.past.run);
                let hosts = runs.filter(|host| is_within(&past.run, host));
                for later in hosts.filter_map(|host| state_of(host, Cause::Timing)) {
                    choice
                        .names
                        .retain(|name| !later.variables.contains_key(*name));
                }
            }
            Cause::Timing if self.was_steered(past) => {}
            Cause::Timing => {
                let guests = self.guests.iter();
                let guests: Vec<_> = guests
                    .filter(|(run, _)| is_within(run, &past.run))
                    .collect();
                guests.first()?;
                let is_shared = |name: &&str| {
                    let mut states = guests.iter().map(|(_, state)| state);
                    states.any(|state| state.variables.contains_key(*name))
                };
                choice.names.retain(is_shared);
            }
            _ if stops::is_replaced_by(past, state, self.survey) => {}
            _ => return None,
        }
        Some(choice)
    }

    /// Whether a cell that began during this one may have changed what it works on.
    fn was_steered(&self, past: &PastCell) -> bool {
        let uses = Uses::of(&magics::statements_in_python(&past.code));
        let reads = self.survey.with_reads_of_functions(&uses.reads);
        let is_shared = |name: &str| reads.contains(name) && self.survey.is_of_data(name);
        let steers = |guest: &Uses| {
            let mut reached = self
                .survey
                .with_reads_of_functions(&guest.reads)
                .into_iter();
            guest.binds.iter().any(|name| is_shared(name))
                || (!self.survey.only_looks(guest) && reached.any(is_shared))
        };
        self.drafts.iter().any(|draft| {
            let run = &draft.past.run;
            run.id != past.run.id && past.run.time.contains(&run.time.start) && steers(&draft.uses)
        })
    }

    fn write(&self, choice: &Choice<'_>, notes: &mut Notes) -> Option<Restoring<'a>> {
        let Choice { run, state, names } = choice;
        let ended = |draft: &Draft<'_>| draft.past.run.time.start < choice.time();
        let later = &self.drafts[self.drafts.partition_point(ended)..];
        later.first()?;
        let has_run_again = matches!(state.cause, Cause::Timing | Cause::Found(Some(_)));
        let is_wanted = |name: &str, value: &Value| match value {
            _ if !names.contains(name) => false,
            // Any other object may hold this one.
            Value::Refilled(_) => true,
            Value::Lost if has_run_again => false,
            _ => self.is_used(name, later),
        };
        let task = match state.cause {
            Cause::Found(Some(other)) => other,
            _ => run.id,
        };
        let cell = restoring::cell(task, state, is_wanted, &Python { has_run_again }, notes)?;
        Some(Restoring {
            time: choice.time(),
            cell,
        })
    }

    /// Before one of those cells has set it anew.
    fn is_used(&self, name: &str, later: &[Draft<'_>]) -> bool {
        for Draft { uses, .. } in later {
            let is_set_here = uses.binds.contains(name) && !uses.needs.contains(name);
            if is_set_here {
                return false;
            }
            if self
                .survey
                .with_reads_of_functions(&uses.reads)
                .contains(name)
            {
                return true;
            }
        }
        false
    }
}

fn repeated(cells: &[&PastCell]) -> HashSet<TaskId> {
    let runs = cells.iter().map(|past| &past.run);
    let ended = runs.filter(|run| matches!(run.state, TaskState::Done | TaskState::Failed));
    let deferred = cells.iter().flat_map(|past| &past.deferred);
    let begun = deferred.filter(|run| run.state != TaskState::Cancelled);
    ended.chain(begun).map(|run| run.id).collect()
}

fn state_of(run: &PastRun, cause: Cause) -> Option<&State> {
    run.left.iter().find(|state| state.cause == cause)
}

fn is_within(guest: &PastRun, host: &PastRun) -> bool {
    host.time.start < guest.time.start && guest.time.end < host.time.end
}

struct Python {
    has_run_again: bool,
}

impl Spelling for Python {
    fn set(&self, name: &str, value: &Value) -> String {
        let text = quoted(name);
        match value {
            Value::Rebound(code) if self.has_run_again => {
                format!("{name} = _unless_same({text}, {code})")
            }
            Value::Rebound(code) => format!("{name} = {code}"),
            Value::Refilled(code) => format!("_refill({text}, {code})"),
            _ => format!("globals().pop({text}, None);"),
        }
    }

    fn expect(&self, task: TaskId, digests: &[(&str, Option<u32>)]) -> String {
        format!("_expect(\"{task}\", {})", stops::as_dict(digests))
    }
}
