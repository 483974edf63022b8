//! Which of the states that the session recorded an export puts back, and how much of each.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::ptr;

use repld_engine::api::{Notes, PastCell, PastRun};
use repld_session::{Cause, State, TaskId, Value};

use super::indirect::Indirect;
use super::survey::Survey;
use super::syntax::Uses;
use super::{Draft, demand, magics, stops};
use crate::cli::export::cell::{Cell, Source, quoted};
use crate::cli::export::files::Reader;
use crate::cli::export::restoring::{Digests, Needs, Restorer, Spelling};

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
    source: &'c Source<'a>,
    indirect: Indirect<'c>,
    /// One for each draft. Few sessions need them.
    readers: OnceCell<Vec<Reader>>,
    /// The `parallel` cells that are left out, though they may have changed something.
    guests: Vec<(&'a PastRun, &'a State)>,
}

/// A look at how far a job had got is not worth stopping for.
pub fn drop_looks_at_lost_work(
    drafts: &mut Vec<Draft<'_>>,
    survey: &Survey,
    producers: &HashSet<TaskId>,
) {
    let is_lost = |state: &State| {
        matches!(state.cause, Cause::Found(Some(other)) if !survey.is_repeated(other))
            && state
                .variables
                .values()
                .any(|it| matches!(it, Value::Digest(_) | Value::Lost))
            && !survey.is_own_idle(&state.function)
    };
    drafts.retain(|Draft { past, uses, .. }| {
        let is_look = survey.is_surely_idle(uses) && !producers.contains(&past.run.id);
        !(is_look && past.run.left.iter().any(is_lost))
    });
}

/// In the order of their times.
pub fn restorings<'a>(
    source: &Source<'a>,
    drafts: &[Draft<'a>],
    survey: &Survey,
    notes: &mut Notes,
) -> Vec<Restoring<'a>> {
    let chooser = Chooser::new(source, drafts, survey);
    let mut choices = Vec::new();
    for past in &source.chosen {
        let own = past.run.left.iter();
        choices.extend(own.filter_map(|state| chooser.choose(past, state)));
        for work in &past.deferred {
            choices.extend(work.left.iter().map(|state| Choice::whole(work, state)));
        }
    }
    choices.sort_by(|one, other| one.time().total_cmp(&other.time()));
    let mut restorer = Restorer::new(&source.chosen, notes);
    let written = choices
        .iter()
        .map(|choice| chooser.write(choice, &mut restorer));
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
    fn new(source: &'c Source<'a>, drafts: &'c [Draft<'a>], survey: &'c Survey) -> Self {
        let kept: HashSet<TaskId> = drafts.iter().map(|draft| draft.past.run.id).collect();
        let mut guests = Vec::new();
        let is_guest = |past: &&&PastCell| past.is_parallel && !kept.contains(&past.run.id);
        for past in source.chosen.iter().filter(is_guest) {
            let uses = Uses::of(&magics::statements_in_python(&past.code));
            let state = past.run.left.iter().rfind(|it| it.cause != Cause::Timing);
            if let Some(state) = state.filter(|_| !survey.only_looks(&uses)) {
                guests.push((&past.run, state));
            }
        }
        Self {
            drafts,
            survey,
            source,
            indirect: Indirect::of(source, survey),
            readers: OnceCell::new(),
            guests,
        }
    }

    fn choose(&self, past: &'a PastCell, state: &'a State) -> Option<Choice<'a>> {
        let mut choice = Choice::whole(&past.run, state);
        let is_kept = || self.drafts.iter().any(|draft| ptr::eq(draft.past, past));
        match state.cause {
            Cause::Found(None) => {}
            Cause::Found(Some(other)) if !self.survey.is_repeated(other) && is_kept() => {}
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

    fn write(&self, choice: &Choice<'_>, restorer: &mut Restorer<'_>) -> Option<Restoring<'a>> {
        let Choice { run, state, names } = choice;
        let ended = |draft: &Draft<'_>| draft.past.run.time.start < choice.time();
        let first_later = self.drafts.partition_point(ended);
        let later = &self.drafts[first_later..];
        later.first()?;
        let has_run_again = matches!(state.cause, Cause::Timing | Cause::Found(Some(_)));
        let is_wanted = |name: &str, value: &Value| match value {
            _ if !names.contains(name) => false,
            _ if self.survey.is_redefined_after(name, choice.time()) => false,
            Value::Lost if self.survey.is_own_idle(&state.function) => false,
            _ if name.contains(['.', ' ']) => self.is_used_elsewhere(name, later),
            // Any other object may hold this one.
            Value::Refilled(_) => true,
            _ => self.is_used(name, later),
        };
        let task = match state.cause {
            Cause::Found(Some(other)) => other,
            _ => run.id,
        };
        let readers = if state.files.is_empty() && !state.has_more_files {
            &[]
        } else {
            let readers = self
                .readers
                .get_or_init(|| self.indirect.readers(self.drafts));
            &readers[first_later..]
        };
        let needs = Needs {
            variable: &is_wanted,
            readers,
        };
        let cell = restorer.cell(task, state, &needs, &Python { has_run_again })?;
        Some(Restoring {
            time: choice.time(),
            cell,
        })
    }

    /// For a setting, or a variable in a module. Any cell may depend on a library's.
    fn is_used_elsewhere(&self, name: &str, later: &[Draft<'_>]) -> bool {
        let package = name.split('.').next().unwrap_or(name);
        !demand::is_local(self.source, package)
            || later.iter().any(|it| self.indirect.runs_modules(&it.uses))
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
        let in_module = name.rsplit_once('.');
        let in_module =
            in_module.map(|(holder, last)| (format!("_module({})", quoted(holder)), last));
        match (value, in_module) {
            (Value::Refilled(code), _) => format!("_refill({text}, {code})"),
            (Value::Rebound(code), Some((holder, last))) => format!("{holder}.{last} = {code}"),
            (Value::Rebound(code), None) if self.has_run_again => {
                format!("{name} = _unless_same({text}, {code})")
            }
            (Value::Rebound(code), None) => format!("{name} = {code}"),
            (_, Some((holder, last))) => format!("vars({holder}).pop({}, None);", quoted(last)),
            (_, None) => format!("globals().pop({text}, None);"),
        }
    }

    fn expect(&self, task: TaskId, digests: &Digests<'_>) -> String {
        format!("_expect(\"{task}\", {})", stops::as_dict(digests))
    }

    fn expect_files(&self, task: TaskId, digests: &Digests<'_>) -> String {
        format!("_expect_files(\"{task}\", {})", stops::as_dict(digests))
    }
}
