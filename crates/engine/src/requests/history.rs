//! The cells that a session's state came of, for export.

use std::path::Path;

use repld_output::Mark;
use repld_session::{TaskId, aside};

use super::call::Call;
use crate::api::{Data, History, PastCell, Reply, TaskState};
use crate::error::Error;
use crate::flow::heritage;
use crate::sessions::Heritage;
use crate::shared::Shared;

/// Of each cell. More than this makes a notebook that no editor opens.
const EXPORTED_OUTPUT: usize = 256 << 10;

pub fn history(call: &Call, name: &str) -> Result<Reply, Error> {
    let parts = call.shared.read();
    let session = parts.sessions.find(name)?;
    let Heritage {
        cells: ids,
        has_gaps,
    } = heritage::of(&parts, name, None);
    let mut history = History {
        language: session.abilities().language,
        cells: Vec::new(),
        is_whole: !has_gaps,
    };
    drop(parts);

    aside(|| {
        for id in ids {
            match read_cell(&call.shared, id)? {
                Some(cell) => history.cells.push(cell),
                None => history.is_whole = false,
            }
        }
        Ok(Reply::default().with_data(Data::History(history)))
    })
}

/// `None` if the task has been forgotten meanwhile.
fn read_cell(shared: &Shared, id: TaskId) -> Result<Option<PastCell>, Error> {
    let mut parts = shared.lock();
    let Some(task) = parts.tasks.get_mut(id) else {
        return Ok(None);
    };
    let excerpt = task
        .transcript_mut()
        .output_mut()
        .excerpt(&Mark::default(), EXPORTED_OUTPUT);
    let file = task.code().file().map(Path::to_owned);
    let mut cell = PastCell {
        code: task.code().text().into(),
        is_tool_call: task.code().is_tool_call(),
        succeeded: task.state() == TaskState::Done,
        output: String::new(),
        pieces: task.transcript().pieces(),
    };
    drop(parts);

    cell.output = excerpt.read();
    if let Some(path) = file {
        let whole = std::fs::read(&path).map_err(|error| Error::LostSource {
            task: id,
            path,
            error,
        })?;
        cell.code = String::from_utf8_lossy(&whole).into();
    }
    Ok(Some(cell))
}
