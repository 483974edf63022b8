//! The cells that a session's state came of, for export.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use repld_output::{Mark, Secrets};
use repld_sandbox::{holds_secret, looks_secret};
use repld_session::{Fact, TaskId, Value, aside};

use super::call::Call;
use crate::api::{Data, History, PastCell, PastRun, Reply, TaskState};
use crate::error::Error;
use crate::flow::heritage;
use crate::shared::Shared;
use crate::tasks::Task;

/// Of each cell. More than this makes a notebook that no editor opens.
const EXPORTED_OUTPUT: usize = 256 << 10;
/// A shorter value occurs in other text by chance.
const SHORTEST_CREDENTIAL: usize = 8;

pub fn history(call: &Call, name: &str) -> Result<Reply, Error> {
    let parts = call.shared.read();
    let session = parts.sessions.find(name)?;
    let heritage = heritage::of(&parts, name, None);
    let secrets = session.secrets().clone();
    let mut history = History {
        language: session.abilities().language,
        cells: Vec::new(),
        is_whole: !heritage.has_gaps,
        program: session.spec().program.executable().into(),
        launch: session.spec().launch.clone(),
    };
    drop(parts);
    let variables = history.launch.environment.iter();
    let credentials = variables.filter(|(name, value)| looks_secret(name, value));
    let mut credentials: BTreeSet<String> = credentials.map(|(_, value)| value.clone()).collect();

    let now = Instant::now();
    aside(|| {
        for id in heritage.cells {
            match read_cell(&call.shared, id, now, &mut credentials)? {
                Some(cell) if cell.run.state == TaskState::Queued => {}
                Some(cell) => history.cells.push(masked(cell, &secrets, &credentials)),
                None => history.is_whole = false,
            }
        }
        let start = |cell: &PastCell| cell.run.time.start;
        history
            .cells
            .sort_by(|one, other| start(one).total_cmp(&start(other)));
        Ok(Reply::default().with_data(Data::History(Box::new(history))))
    })
}

/// `None` if the task has been forgotten meanwhile. Adds the `credentials` that it reported.
fn read_cell(
    shared: &Shared,
    id: TaskId,
    now: Instant,
    credentials: &mut BTreeSet<String>,
) -> Result<Option<PastCell>, Error> {
    let mut parts = shared.lock();
    let output = parts
        .tasks
        .get_mut(id)
        .map(|task| task.transcript_mut().output_mut());
    let excerpt = output.map(|output| output.excerpt(&Mark::default(), EXPORTED_OUTPUT));
    let Some((task, excerpt)) = parts.tasks.get(id).zip(excerpt) else {
        return Ok(None);
    };
    let file = task.code().file().map(Path::to_owned);
    let replay = task.replay();
    let deferred = replay.facts().iter().filter_map(|fact| match fact {
        Fact::Deferred(id) => parts.tasks.get(*id),
        _ => None,
    });
    for task in deferred.clone().chain([task]) {
        credentials.extend(task.replay().credentials().iter().cloned());
    }
    let others = replay
        .facts()
        .iter()
        .filter(|fact| !matches!(fact, Fact::Left(_)));
    let mut cell = PastCell {
        run: run_of(task, now),
        code: task.code().text().into(),
        is_tool_call: task.code().is_tool_call(),
        is_parallel: replay.is_parallel(),
        has_awaited: task.is_suspended(),
        output: String::new(),
        output_lines: task.transcript().output().lines_after(0),
        pieces: task.transcript().pieces(),
        facts: others.cloned().collect(),
        answers: replay.answers().into(),
        deferred: deferred.map(|task| run_of(task, now)).collect(),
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

fn run_of(task: &Task, now: Instant) -> PastRun {
    let start = -now.saturating_duration_since(task.started()).as_secs_f64();
    let left = task.replay().facts().iter().filter_map(|fact| match fact {
        Fact::Left(state) => Some(state.clone()),
        _ => None,
    });
    PastRun {
        left: left.collect(),
        id: task.id(),
        state: task.state(),
        time: start..start + task.elapsed().as_secs_f64(),
    }
}

/// A text may have been typed as a password only after it was kept.
fn masked(mut cell: PastCell, secrets: &Secrets, credentials: &BTreeSet<String>) -> PastCell {
    let has_secret = |text: &mut String| secrets.mask(text) != text.as_str();
    let is_withheld = |code: &mut String| has_secret(code) || has_credential(code, credentials);
    cell.code = secrets.mask(&cell.code).into();
    cell.output = secrets.mask(&cell.output).into();
    for answer in &mut cell.answers {
        answer.text.take_if(has_secret);
    }
    for fact in &mut cell.facts {
        match fact {
            Fact::Pulled(value) => drop(value.take_if(is_withheld)),
            Fact::Typed { code, .. } | Fact::DebuggerLine(code) => {
                *code = secrets.mask(code).into()
            }
            _ => {}
        }
    }
    let runs = cell.deferred.iter_mut().chain([&mut cell.run]);
    let states = runs.flat_map(|run| &mut run.left);
    for value in states.flat_map(|state| state.variables.values_mut()) {
        if let Value::Rebound(code) | Value::Refilled(code) | Value::SetBy(code) = value
            && is_withheld(code)
        {
            *value = Value::Lost;
        }
    }
    cell
}

/// One from the session's environment, or a text that has the shape of one.
fn has_credential(code: &str, credentials: &BTreeSet<String>) -> bool {
    // Each language escapes these in its own way.
    let is_escaped = |sign: char| !(' '..='~').contains(&sign) || "\"'\\".contains(sign);
    let is_there = |secret: &String| {
        let pieces = || secret.split(is_escaped);
        pieces().map(str::len).sum::<usize>() >= SHORTEST_CREDENTIAL
            && pieces().all(|piece| code.contains(piece))
    };
    credentials.iter().any(is_there) || code.split(['"', '\'']).any(holds_secret)
}
