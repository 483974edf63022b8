//! What a cell may run beside its own code: the project's modules, and earlier cells' functions.

use std::collections::HashSet;
use std::slice;

use ruff_python_ast::Stmt;

use super::survey::Survey;
use super::syntax::{self, Uses, span};
use super::{Draft, demand, magics};
use crate::cli::export::cell::Source;
use crate::cli::export::files::Reader;

pub struct Indirect<'s> {
    survey: &'s Survey,
    /// The project's modules that the cells import.
    modules: HashSet<String>,
    /// The variables whose values may have come of those.
    leading_to_modules: HashSet<String>,
}

impl<'s> Indirect<'s> {
    pub fn of(source: &Source<'_>, survey: &'s Survey) -> Self {
        let mut indirect = Self {
            survey,
            modules: HashSet::new(),
            leading_to_modules: HashSet::new(),
        };
        let cells = source.chosen.iter();
        for statement in cells.flat_map(|past| magics::statements_in_python(&past.code)) {
            let uses = Uses::of(slice::from_ref(&statement));
            let local = uses
                .modules
                .iter()
                .filter(|it| demand::is_local(source, it));
            indirect.modules.extend(local.cloned());
            if let Stmt::Import(import) = &statement {
                // Libraries may be imported on the same line.
                for alias in &import.names {
                    let package = alias.name.split('.').next().unwrap_or_default();
                    if indirect.modules.contains(package) {
                        let name = alias.asname.as_deref().unwrap_or(package);
                        indirect.leading_to_modules.insert(name.into());
                    }
                }
            } else if indirect.runs_modules(&uses) {
                let holders = uses.changes.into_iter().filter(|it| survey.is_of_data(it));
                let names = uses.binds.into_iter().chain(holders);
                indirect.leading_to_modules.extend(names);
            }
        }
        indirect
    }

    pub fn runs_modules(&self, uses: &Uses) -> bool {
        let mut reads = self.survey.with_reads_of_functions(&uses.reads).into_iter();
        uses.modules.iter().any(|name| self.modules.contains(name))
            || reads.any(|name| self.leading_to_modules.contains(name))
    }

    /// One for each draft.
    pub fn readers(&self, drafts: &[Draft<'_>]) -> Vec<Reader> {
        // The variables that each sets, which for a class are none, as any object may lead to it.
        let mut definitions: Vec<(Vec<String>, String)> = Vec::new();
        let mut readers = Vec::new();
        for draft in drafts {
            let code = magics::to_python(&draft.code);
            let reads = self.survey.with_reads_of_functions(&draft.uses.reads);
            let called = definitions.iter().filter(|(names, _)| {
                names.is_empty() || names.iter().any(|name| reads.contains(name.as_str()))
            });
            let texts: Vec<&str> = called.map(|(_, text)| text.as_str()).collect();
            readers.push(Reader {
                code: format!("{}\n{code}", texts.join("\n")),
                runs_modules: self.runs_modules(&draft.uses),
            });
            for statement in syntax::parse(&code) {
                let uses = Uses::of(slice::from_ref(&statement));
                if !uses.reads_when_called.is_empty() {
                    let is_class = statement.is_class_def_stmt();
                    let names = uses.binds.into_iter().filter(|_| !is_class).collect();
                    definitions.push((names, syntax::indented(&code[span(&statement)])));
                }
            }
        }
        readers
    }
}
