//! The cells that a session's state came of, for export.

use repld_output::Mark;
use repld_session::Outcome;

use crate::Error;
use crate::api::{Front, History, PastCell, Reply};
use crate::program::Program;
use crate::state::State;
use crate::tasks::{End, Role};

/// Of each cell. More than this makes a notebook that no editor opens.
const EXPORTED_OUTPUT: usize = 256 << 10;

impl State {
    pub fn history(&mut self, name: &str, front: &Front) -> Result<Reply, Error> {
        self.slot(name, front)?;
        let slot = &self.sessions[name];
        let mut cells = Vec::new();
        for task in self
            .tasks
            .all
            .values_mut()
            .filter(|task| task.session == name && slot.remembers(task.id))
        {
            if !matches!(task.role, Role::Cell | Role::Init)
                || matches!(task.end(), Some(End::Dropped(_)))
            {
                continue;
            }
            let whole = task.source.as_ref().map(|path| {
                std::fs::read(path).map_err(|error| {
                    Error::LostSource(task.id, format!("{}: {error}", path.display()))
                })
            });
            cells.push(PastCell {
                code: whole.transpose()?.map_or_else(
                    || task.code.clone(),
                    |bytes| String::from_utf8_lossy(&bytes).into(),
                ),
                is_tool_call: task.is_tool_call,
                succeeded: matches!(task.end(), Some(End::Ran(Outcome::Ok))),
                output: task.output.preview(&Mark::default(), EXPORTED_OUTPUT),
                images: task.images.clone(),
            });
            task.output.close();
        }
        let language = match slot.program {
            Program::Python { .. } => "python",
            Program::R(_) => "r",
            Program::Terminal(_) => "text",
        };
        let is_whole = self
            .tasks
            .forgotten
            .get(name)
            .is_none_or(|id| slot.undone.first().is_some_and(|past| past.contains(id)));
        Ok(Reply {
            data: serde_json::to_value(History {
                language: language.into(),
                cells,
                is_whole,
            })
            .ok(),
            ..Reply::default()
        })
    }
}
