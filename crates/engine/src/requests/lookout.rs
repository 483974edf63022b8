//! Follows output until a line matches a pattern. A call holds a lookout, and may leave it behind.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use repld_output::{Found, Pattern, Unseen};
use repld_session::{TaskId, aside_if_large, at};
use tokio::time::Instant;

use crate::api::TaskState;
use crate::clients::ReaderId;
use crate::components::Components;
use crate::error::Error;
use crate::shared::Shared;
use crate::tasks::Task;

/// A match in an unfinished line waits this long for the rest: `port 80` may become `port 8080`.
const TIME_TO_FINISH_LINE: Duration = Duration::from_millis(50);
/// Searching a byte may take this many times as long as copying it.
const SEARCH_COST: usize = 8;

/// Whose output counts.
#[derive(Clone, Copy)]
pub enum Scope {
    Task(TaskId),
    /// All of the session's. With `work`, only until the session has no more to run.
    Session {
        work: Option<TaskId>,
    },
    /// All that the program has printed since it started, seen or not. `first` is no later than
    /// its first task.
    Start {
        first: TaskId,
        task: Option<TaskId>,
    },
}

pub enum Sighting {
    Match(TaskId, Found),
    /// This task waits for input.
    Prompt(TaskId),
    /// No more output is to be expected.
    End,
}

pub struct Lookout {
    pattern: Pattern,
    session: String,
    reader: ReaderId,
    scope: Scope,
    /// What has not been searched. Of a task that is not here, that is everything.
    unsearched: BTreeMap<TaskId, Unseen>,
    /// The tasks that have changed since they were searched, as of `revision`.
    changed: BTreeSet<TaskId>,
    revision: u64,
    /// A line that does not count, by its task and number.
    except: Option<(TaskId, usize)>,
    /// A match in an unfinished line, and when to take it as it is.
    unfinished: Option<(TaskId, Found, Instant)>,
}

impl Lookout {
    pub fn new(
        parts: &Components,
        pattern: Pattern,
        session: &str,
        reader: ReaderId,
        scope: Scope,
    ) -> Self {
        let mut lookout = Self {
            pattern,
            session: session.into(),
            reader,
            scope,
            unsearched: BTreeMap::new(),
            changed: BTreeSet::new(),
            revision: parts.tasks.revision(),
            except: None,
            unfinished: None,
        };
        for task in parts.tasks.of_session(session) {
            if lookout.covers(task) {
                let unseen = match scope {
                    Scope::Start { .. } => Unseen::default(),
                    _ => unseen_of(parts, task, reader, scope),
                };
                lookout.unsearched.insert(task.id(), unseen);
                lookout.changed.insert(task.id());
            }
        }
        lookout
    }

    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    pub fn session(&self) -> &str {
        &self.session
    }

    pub fn reader(&self) -> ReaderId {
        self.reader
    }

    pub fn scope(&self) -> Scope {
        self.scope
    }

    pub fn pass_over(&mut self, task: TaskId, line: usize) {
        self.except = Some((task, line));
    }

    /// For a call that cannot wait for the rest of the line.
    pub fn take_unfinished(&mut self) -> Option<Sighting> {
        let (id, found, _) = self.unfinished.take()?;
        Some(Sighting::Match(id, found))
    }

    /// Cancel-safe.
    pub async fn next(&mut self, shared: &Shared, minds_prompts: bool) -> Result<Sighting, Error> {
        loop {
            // The stop is seen first, so that the search has all that came before it.
            let stop = {
                let parts = shared.read();
                self.catch_up(&parts);
                self.stop(&parts, minds_prompts)
            };
            while let Some(id) = self.changed.pop_first() {
                if let Some(found) = self.search(shared, id)? {
                    return Ok(Sighting::Match(id, found));
                }
            }
            let deadline = self.unfinished.as_ref().map(|(.., deadline)| *deadline);
            let is_due = stop.is_some() || deadline.is_some_and(|time| time <= Instant::now());
            if let Some(sighting) = is_due.then(|| self.take_unfinished().or(stop)).flatten() {
                return Ok(sighting);
            }
            let has_news = |parts: &Components| {
                parts.tasks.revision() != self.revision || self.stop(parts, minds_prompts).is_some()
            };
            tokio::select! {
                () = shared.until(has_news) => {}
                () = at(deadline) => {}
            }
        }
    }

    fn covers(&self, task: &Task) -> bool {
        match self.scope {
            _ if task.session() != self.session => false,
            Scope::Task(id) => task.id() == id,
            Scope::Session { .. } => true,
            Scope::Start { first, .. } => task.id() >= first,
        }
    }

    fn catch_up(&mut self, parts: &Components) {
        let changed = parts.tasks.changed_since(self.revision);
        self.revision = parts.tasks.revision();
        for task in parts.tasks.among(changed.into_iter()) {
            if self.covers(task) {
                self.changed.insert(task.id());
            }
        }
        if let Scope::Session { work: Some(work) } = &mut self.scope {
            *work = parts.work_of(&self.session).unwrap_or(*work);
        }
        if self.unsearched.len() > 2 * parts.tasks.count() {
            self.unsearched
                .retain(|id, _| parts.tasks.get(*id).is_some());
        }
    }

    fn stop(&self, parts: &Components, minds_prompts: bool) -> Option<Sighting> {
        let session = parts.sessions.get(&self.session);
        let state = |id| parts.tasks.get(id).map(Task::state);
        let has_ended = match self.scope {
            Scope::Task(id) => parts.tasks.get(id).is_none_or(Task::has_ended),
            _ if session.is_none_or(|session| session.life().has_ended()) => true,
            Scope::Session { work } => work.is_some() && parts.work_of(&self.session).is_none(),
            // A server that takes keys seems to be at a prompt, which ends its start.
            Scope::Start { task, .. } => {
                matches!(
                    task.and_then(state),
                    Some(TaskState::Lost | TaskState::Dropped)
                )
            }
        };
        if has_ended {
            return Some(Sighting::End);
        }
        let asking = match self.scope {
            Scope::Task(id) => parts.prompt_holding(id),
            _ => parts.prompts(&self.session).next(),
        };
        let (task, _) = asking.filter(|_| minds_prompts)?;
        Some(Sighting::Prompt(task.id()))
    }

    /// Returns a match that need wait for nothing more.
    fn search(&mut self, shared: &Shared, id: TaskId) -> Result<Option<Found>, Error> {
        let unsearched = self.unsearched.entry(id).or_default();
        let earlier = self.unfinished.take_if(|(task, ..)| *task == id);
        let search = {
            let mut parts = shared.lock();
            let Some(task) = parts.tasks.get_mut(id) else {
                return Ok(None);
            };
            let output = task.transcript_mut().output_mut();
            // A line that is drawn over, such as a progress bar's, will never be finished.
            if let Some((_, found, _)) = &earlier
                && output.is_redrawn_since(&found.end)
            {
                return Ok(Some(found.clone()));
            }
            output.search(unsearched)
        };
        let Some(search) = search else {
            return Ok(None);
        };
        let except = self.except.filter(|(task, _)| *task == id);
        let find = || search.find(&self.pattern, except.map(|(_, line)| line));
        match aside_if_large(search.size() * SEARCH_COST, find)? {
            Some(found) if found.is_whole => return Ok(Some(found)),
            Some(found) => {
                let fresh = Instant::now() + TIME_TO_FINISH_LINE;
                let deadline = earlier.map_or(fresh, |(.., deadline)| deadline);
                self.unfinished.get_or_insert((id, found, deadline));
            }
            None => *unsearched = Unseen::after(search.end()),
        }
        Ok(None)
    }
}

/// What of this task's output is still to come for that client.
pub fn unseen_of(parts: &Components, task: &Task, reader: ReaderId, scope: Scope) -> Unseen {
    let transcript = task.transcript();
    let mut unseen = transcript.unseen_by(reader);
    let is_past = task.has_ended() && task.is_announced() && !parts.inbox.is_news(task.id());
    if !is_past || !matches!(scope, Scope::Session { .. }) {
        return unseen;
    }
    // The last build's "OK" must not pass for the next one's, however its end was told.
    unseen.skip_to(transcript.passed_on());
    if transcript.has_late_output() {
        unseen
    } else {
        Unseen::after(unseen.mark().clone())
    }
}
