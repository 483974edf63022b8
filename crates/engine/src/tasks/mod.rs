//! All tasks, and how long they are kept.

mod code;
mod pieces;
mod prompt;
mod replay;
mod task;
#[cfg(test)]
mod tests;
mod traceback;
mod transcript;

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;

pub use code::Code;
pub use prompt::Prompt;
use repld_session::TaskId;
pub use task::{Deed, End, NewTask, Role, Task};
pub use traceback::Traceback;
use transcript::Transcript;

use crate::chores::Chores;
use crate::error::Error;
use crate::folders::{remove_file, write_file};
use crate::words::clip;

/// How many finished tasks are kept, and how much disk they may take.
#[derive(Clone, Copy)]
pub struct Retention {
    pub tasks: usize,
    pub bytes: u64,
}

pub struct Tasks {
    all: BTreeMap<TaskId, Kept>,
    folder: PathBuf,
    next_id: TaskId,
    /// Each task by the number of its latest change, so that an onlooker finds what is new.
    by_revision: BTreeMap<u64, TaskId>,
    revision: u64,
    /// Counts starts, prompts and ends, which are the changes other than output.
    milestones: u64,
    /// In the order in which they ended.
    ended: VecDeque<TaskId>,
    retention: Retention,
    /// The sum of every task's `counted_bytes`.
    disk_bytes: u64,
    /// For each session, its latest cell that is no longer kept.
    forgotten: BTreeMap<String, TaskId>,
    chores: Chores,
}

struct Kept {
    task: Task,
    revision: u64,
    counted_bytes: u64,
}

impl Tasks {
    pub fn new(folder: PathBuf, first_id: TaskId, retention: Retention) -> Self {
        Self {
            all: BTreeMap::new(),
            folder,
            next_id: first_id,
            by_revision: BTreeMap::new(),
            revision: 0,
            milestones: 0,
            ended: VecDeque::new(),
            retention,
            disk_bytes: 0,
            forgotten: BTreeMap::new(),
            chores: Chores::default(),
        }
    }

    pub fn next_id(&self) -> TaskId {
        self.next_id
    }

    /// Gates take their numbers from here too.
    pub fn take_id(&mut self) -> TaskId {
        let id = self.next_id;
        self.next_id.0 += 1;
        id
    }

    /// The task begins as queued.
    pub fn add(&mut self, mut new: NewTask<'_>) -> TaskId {
        let id = self.take_id();
        let path = self.folder.join(format!("{id}.code"));
        if let Some(whole) = new.code.move_to_file(&path) {
            self.chores.add(whole.len(), move || {
                // An export that misses the file says so.
                if let Err(error) = write_file(&path, whole.as_bytes()) {
                    tracing::warn!("cannot write {}: {error}", path.display());
                }
            });
        }
        let cap = new.owner.hello().limits.max_output();
        let transcript = Transcript::new(self.folder.join(format!("{id}.txt")), cap);
        let task = Task::new(id, new, transcript);
        self.all.insert(
            id,
            Kept {
                task,
                revision: 0,
                counted_bytes: 0,
            },
        );
        self.change_output(id);
        id
    }

    pub fn get(&self, id: TaskId) -> Option<&Task> {
        self.all.get(&id).map(|kept| &kept.task)
    }

    /// For bookkeeping that onlookers do not see.
    pub fn get_mut(&mut self, id: TaskId) -> Option<&mut Task> {
        self.all.get_mut(&id).map(|kept| &mut kept.task)
    }

    /// For a change to its output, which onlookers see at their own pace.
    pub fn change_output(&mut self, id: TaskId) -> Option<&mut Task> {
        let kept = self.all.get_mut(&id)?;
        self.revision += 1;
        self.by_revision.remove(&kept.revision);
        self.by_revision.insert(self.revision, id);
        kept.revision = self.revision;
        Some(&mut kept.task)
    }

    /// For a change to where it stands, which onlookers see at once.
    pub fn change(&mut self, id: TaskId) -> Option<&mut Task> {
        self.milestones += 1;
        self.change_output(id)
    }

    /// By an id as a client writes it.
    pub fn find(&self, name: &str) -> Result<&Task, Error> {
        let unknown = || Error::UnknownTask(clip(name, 40).into());
        let number = name.strip_prefix('t').unwrap_or(name);
        let id = TaskId(number.parse().map_err(|_| unknown())?);
        match self.get(id) {
            Some(task) => Ok(task),
            None if id.0 > 0 && id < self.next_id => Err(Error::ForgottenTask(id)),
            None => Err(unknown()),
        }
    }

    /// The oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Task> {
        self.all.values().map(|kept| &kept.task)
    }

    pub fn of_session(&self, name: &str) -> impl DoubleEndedIterator<Item = &Task> {
        self.iter().filter(move |task| task.session() == name)
    }

    /// Those of `ids` that are kept.
    pub fn among(&self, ids: impl Iterator<Item = TaskId>) -> impl Iterator<Item = &Task> {
        ids.filter_map(|id| self.get(id))
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn milestones(&self) -> u64 {
        self.milestones
    }

    /// In the order of their latest changes, each with the number of that change.
    pub fn changes_since(&self, revision: u64) -> impl Iterator<Item = (u64, &Task)> {
        let changes = self.by_revision.range(revision.saturating_add(1)..);
        changes.filter_map(|(revision, id)| Some((*revision, self.get(*id)?)))
    }

    /// The oldest task first.
    pub fn changed_since(&self, revision: u64) -> Vec<TaskId> {
        let changes = self.changes_since(revision);
        let mut ids: Vec<TaskId> = changes.map(|(_, task)| task.id()).collect();
        ids.sort_unstable();
        ids
    }

    /// Returns false if it had ended already, or is not kept.
    pub fn end(&mut self, id: TaskId, end: End) -> bool {
        let is_new = self.change(id).is_some_and(|task| task.finish(end));
        if is_new {
            self.ended.push_back(id);
        }
        is_new
    }

    /// Where to save the task's next image.
    pub fn begin_image(&mut self, id: TaskId) -> Option<PathBuf> {
        let number = self.get_mut(id)?.transcript_mut().begin_image();
        Some(self.folder.join(format!("{id}-{number}.png")))
    }

    pub fn add_image(&mut self, id: TaskId, path: PathBuf, bytes: u64, tag: Option<u32>) {
        let unwanted = match self.change_output(id) {
            Some(task) => task.transcript_mut().add_image(path, bytes, tag),
            None => Some(path),
        };
        self.remove_later(unwanted, bytes);
    }

    /// Where to save the task's next piece of HTML.
    pub fn begin_html(&mut self, id: TaskId) -> Option<PathBuf> {
        let number = self.get_mut(id)?.transcript_mut().begin_html();
        Some(self.folder.join(format!("{id}-{number}.html")))
    }

    pub fn add_html(&mut self, id: TaskId, path: PathBuf, bytes: u64, tag: u32) {
        let unwanted = match self.change_output(id) {
            Some(task) => task.transcript_mut().add_html(path, bytes, tag),
            None => Some(path),
        };
        self.remove_later(unwanted, bytes);
    }

    fn remove_later(&mut self, unwanted: Option<PathBuf>, bytes: u64) {
        if let Some(path) = unwanted {
            self.chores.add(bytes as usize, move || remove_file(&path));
        }
    }

    pub fn set_retention(&mut self, retention: Retention) {
        self.retention = retention;
    }

    /// Saves the task's output and frees its spare memory, then does as [`Self::recount`].
    pub fn put_away(&mut self, id: TaskId) {
        if let Some(task) = self.get_mut(id) {
            task.transcript_mut().output_mut().close();
        }
        self.recount(id);
    }

    /// Counts the disk that this task takes now, and forgets older ones to stay within the limits.
    pub fn recount(&mut self, id: TaskId) {
        if let Some(kept) = self.all.get_mut(&id) {
            self.disk_bytes -= kept.counted_bytes;
            kept.counted_bytes = kept.task.disk_bytes();
            self.disk_bytes += kept.counted_bytes;
        }
        while self.ended.len() > self.retention.tasks || self.disk_bytes > self.retention.bytes {
            let Some(oldest) = self.take_oldest_but(id) else {
                break;
            };
            // Removing even a small file can wait 50 ms for a disk that is busy.
            if let Some(task) = self.forget(oldest) {
                self.chores.add_in_background(|| task.delete());
            }
        }
    }

    fn take_oldest_but(&mut self, spared: TaskId) -> Option<TaskId> {
        // A task that is not announced yet is about to be, by a reply that counts again.
        let is_told = |id: &&TaskId| self.get(**id).is_none_or(Task::is_announced);
        let place = self
            .ended
            .iter()
            .take_while(is_told)
            .position(|id| *id != spared)?;
        self.ended.remove(place)
    }

    /// The caller deletes its files.
    fn forget(&mut self, id: TaskId) -> Option<Task> {
        let Kept {
            task,
            revision,
            counted_bytes,
        } = self.all.remove(&id)?;
        self.by_revision.remove(&revision);
        self.disk_bytes -= counted_bytes;
        if task.role() == Role::Cell {
            self.forgotten.insert(task.session().into(), id);
        }
        Some(task)
    }

    /// The session's latest cell that is no longer kept.
    pub fn last_forgotten(&self, session: &str) -> Option<TaskId> {
        self.forgotten.get(session).copied()
    }

    /// Forgets every task, and deletes the files of those that are not `spared`.
    pub fn close(&mut self, is_spared: impl Fn(TaskId) -> bool) {
        let ids: Vec<TaskId> = self.all.keys().copied().collect();
        for id in ids.into_iter().filter(|id| !is_spared(*id)) {
            if let Some(task) = self.forget(id) {
                self.chores
                    .add(task.disk_bytes() as usize, || task.delete());
            }
        }
        self.all.clear();
        let folder = self.folder.clone();
        // This fails while it has files that were spared, or if it was never made.
        self.chores.add(0, || drop(std::fs::remove_dir(folder)));
    }

    pub fn chores(&mut self) -> &mut Chores {
        &mut self.chores
    }
}
