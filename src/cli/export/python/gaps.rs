//! Says what an export lacks because of the cells chosen, modules that changed, or timing.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use repld_engine::api::Notes;
use repld_session::{Cause, Fact, State, TaskId};

use super::survey::Survey;
use super::syntax::Uses;
use super::{Draft, magics, results_read};
use crate::cli::export::cell::{Source, some_of};

/// After `--cells`, what the export uses may have been set by a cell that it does not have.
pub fn note_missing_variables(source: &Source<'_>, drafts: &[Draft<'_>], notes: &mut Notes) {
    if source.chosen.len() == source.history.cells.len() {
        return;
    }
    let chosen: HashSet<TaskId> = source.chosen.iter().map(|past| past.run.id).collect();
    let mut drafts = drafts.iter().peekable();
    let mut setters = BTreeMap::new();
    let mut missing = BTreeSet::new();
    for past in &source.history.cells {
        let id = past.run.id;
        if let Some(draft) = drafts.next_if(|draft| draft.past.run.id == id) {
            let results = results_read(draft)
                .into_iter()
                .map(|(name, id)| (id, name.to_owned()));
            let variables = draft
                .uses
                .needs
                .iter()
                .filter_map(|name| Some((*setters.get(name)?, name.clone())));
            missing.extend(
                results
                    .chain(variables)
                    .filter(|(id, _)| !chosen.contains(id)),
            );
        }
        let binds = Uses::of(&magics::statements_in_python(&past.code)).binds;
        setters.extend(binds.into_iter().map(|name| (name, id)));
    }
    if !missing.is_empty() {
        let each = missing.iter().map(|(id, name)| format!("{name} ({id})"));
        notes.say(format!(
            "it uses what cells that were not chosen had set: {}",
            some_of(each)
        ));
    }
}

pub fn note_reloads(drafts: &[Draft<'_>], notes: &mut Notes) {
    let mut modules = BTreeSet::new();
    let mut last = None;
    for past in drafts.iter().map(|draft| draft.past) {
        for fact in &past.facts {
            if let Fact::Reloaded(names) = fact {
                modules.extend(names);
                last = Some(past.run.id);
            }
        }
    }
    if let Some(last) = last {
        notes.say(format!(
            "cells before {last} ran older code of {}, and will run the present code; \
             --check shows whether that matters",
            some_of(modules)
        ));
    }
}

/// Deferred work runs again, and nothing holds it to the pace that it had.
pub fn note_races(drafts: &[Draft<'_>], survey: &Survey, notes: &mut Notes) {
    let deferred = drafts.iter().flat_map(|draft| &draft.past.deferred);
    let rerun = deferred
        .map(|work| work.id)
        .filter(|id| survey.is_repeated(*id));
    let rerun: HashSet<TaskId> = rerun.collect();
    let is_racing = |state: &State| {
        matches!(state.cause, Cause::Found(Some(work)) if rerun.contains(&work))
            && !state.variables.is_empty()
    };
    let runs = drafts.iter().map(|draft| &draft.past.run);
    let ids = some_of(
        runs.filter(|run| run.left.iter().any(is_racing))
            .map(|run| run.id),
    );
    if !ids.is_empty() {
        notes.say(format!(
            "these use variables of deferred work that was still running, so their results may \
             depend on timing: {ids}"
        ));
    }
}
