//! Tasks, and how long they are kept.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use repld_output::{MAX_IMAGE_SIDE, Mark, Output};
use repld_session::{Asking, Input, Outcome, TaskId};
use tokio::sync::Notify;

use crate::api::{Front, TaskState, TaskSummary};
use crate::client::Caller;
use crate::hints::clip;
use crate::inbox::Receipt;
use crate::{Error, Limits};

/// Of a task that draws without end, the latest images are kept.
const MAX_IMAGES: usize = 200;
const KEPT_CODE: usize = 4096;

pub struct Task {
    pub id: TaskId,
    pub session: String,
    pub role: Role,
    pub owner: Arc<Caller>,
    /// Shortened if long; the whole input is in [`Phase::Queued`].
    pub code: String,
    /// The file with the whole of the code, where `code` is not that.
    pub source: Option<PathBuf>,
    pub is_tool_call: bool,
    /// Of the checkpoint that it makes.
    pub checkpoint_label: String,
    pub phase: Phase,
    /// Wakes those who wait while it is queued. Were they woken by every change, a long queue would cost its square.
    pub turn: Arc<Notify>,
    pub started: Instant,
    pub output: Output,
    /// Not yet passed on.
    pub remarks: Vec<String>,
    pub exit_status: Option<i32>,
    pub images: Vec<PathBuf>,
    file_bytes: u64,
    images_made: usize,
    /// How many of the last images no reply has shown.
    pub unshown_images: usize,
    /// How far replies about this task have shown its output.
    pub replied: Mark,
    /// How far the output has been passed on in any way.
    pub passed_on: Mark,
    /// Calls of the owner that will report the end themselves, so that it needs no event.
    pub attended_by: Vec<Receipt>,
    /// A call has returned, or gone, while this ran.
    pub overdue: bool,
    pub suspended: bool,
    /// The end, or the current prompt, has been reported.
    pub announced: bool,
    /// The overdue task that this was queued behind.
    pub follows: Option<TaskId>,
    /// When this last changed, by [`Tasks::revision`].
    pub revision: u64,
    counted_bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Cell,
    /// A terminal program, until it first wants input.
    Start,
    Init,
    Deferred,
    Trigger,
    /// Makes a checkpoint, or rolls back to one.
    Checkpoint,
    /// Ran nothing. It holds a long answer of the browser, or output whose task is no longer kept.
    Stray,
}

pub enum Phase {
    Queued(Input),
    Running,
    Asking {
        asking: Asking,
        prompt: String,
        shown_to: Vec<u64>,
    },
    Ended(End, Duration),
}

#[derive(Clone)]
pub enum End {
    Ran(Outcome),
    /// It never ran, for this reason.
    Dropped(String),
    /// Its session ended, in this way.
    Lost(String),
    /// Its program exited of its own accord, and without an error.
    Quit(String),
    /// A rollback ended it.
    Undone(String),
}

impl Task {
    pub fn end(&self) -> Option<&End> {
        if let Phase::Ended(end, _) = &self.phase {
            Some(end)
        } else {
            None
        }
    }

    pub fn failed(&self) -> bool {
        !matches!(
            self.end(),
            None | Some(End::Ran(Outcome::Ok) | End::Quit(_))
        )
    }

    /// Each CLI command is a connection of its own; one sent after the last had returned continues it.
    pub fn is_sequel_of(&self, earlier: &Self) -> bool {
        let (ours, theirs) = (&self.owner, &earlier.owner);
        let is_next_command = theirs.hello.front == Front::Cli
            && ours.reader == theirs.reader
            && self.follows == Some(earlier.id);
        self.role == Role::Cell && (ours.connection == theirs.connection || is_next_command)
    }

    pub fn prompt(&self) -> Option<&str> {
        if let Phase::Asking { prompt, .. } = &self.phase {
            Some(prompt)
        } else {
            None
        }
    }

    pub fn show_prompt_to(&mut self, caller: &Caller) {
        if let Phase::Asking { shown_to, .. } = &mut self.phase
            && !shown_to.contains(&caller.viewer())
        {
            shown_to.push(caller.viewer());
        }
    }

    pub fn elapsed(&self) -> Duration {
        if let Phase::Ended(_, took) = self.phase {
            took
        } else {
            self.started.elapsed()
        }
    }

    pub fn state(&self) -> TaskState {
        match &self.phase {
            Phase::Queued(_) => TaskState::Queued,
            Phase::Running => TaskState::Running,
            Phase::Asking { .. } => TaskState::Asking,
            Phase::Ended(End::Ran(Outcome::Ok), _) => TaskState::Done,
            Phase::Ended(End::Ran(Outcome::Error), _) => TaskState::Failed,
            Phase::Ended(End::Ran(Outcome::Cancelled), _) => TaskState::Cancelled,
            Phase::Ended(End::Dropped(_), _) => TaskState::Dropped,
            Phase::Ended(End::Lost(_), _) => TaskState::Lost,
            Phase::Ended(End::Undone(_), _) => TaskState::Undone,
            Phase::Ended(End::Quit(_), _) => TaskState::Exited,
        }
    }

    /// As a person looking on is shown it.
    pub fn shown_code(&self) -> String {
        if self.role == Role::Deferred {
            format!("defer({})", self.code)
        } else {
            self.code.clone()
        }
    }

    /// The first line of code that says something.
    pub fn label(&self) -> String {
        let mut lines = self
            .code
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty());
        let telling = lines
            .clone()
            .find(|line| !line.starts_with("import ") && !line.starts_with("from "));
        let line = telling.or_else(|| lines.next()).unwrap_or_default();
        if line.chars().count() > 60 {
            line.chars().take(59).chain(['…']).collect()
        } else {
            line.into()
        }
    }

    pub fn summary(&self) -> TaskSummary {
        TaskSummary {
            task_id: self.id.to_string(),
            done: self.end().is_some(),
            state: self.state(),
            spill_path: self.output.path().map(Path::to_owned),
            continuation: self
                .prompt()
                .filter(|_| {
                    matches!(
                        self.phase,
                        Phase::Asking {
                            asking: Asking::Continuation,
                            ..
                        }
                    )
                })
                .map(Into::into),
            exit_status: self.exit_status,
        }
    }

    pub fn say(&mut self, line: &str) {
        self.output.fresh_line();
        self.output.write(format!("{line}\n").as_bytes());
    }

    pub fn add_image(&mut self, png: Vec<u8>, folder: &Path) {
        self.images_made += 1;
        let path = folder.join(format!("{}-{}.png", self.id, self.images_made));
        let saved = repld_output::fit_png(png, MAX_IMAGE_SIDE)
            .map_err(|error| error.to_string())
            .and_then(|png| {
                crate::state::private_folder(folder)
                    .and_then(|()| std::fs::write(&path, &png))
                    .map_err(|e| e.to_string())?;
                Ok(png.len() as u64)
            });
        match saved {
            Ok(bytes) => self.file_bytes += bytes,
            Err(reason) => return self.say(&format!("[an image could not be kept: {reason}]")),
        }
        self.images.push(path);
        if self.images.len() > MAX_IMAGES {
            let oldest = self.images.remove(0);
            self.file_bytes -= oldest
                .metadata()
                .map_or(0, |file| file.len())
                .min(self.file_bytes);
            let _ = std::fs::remove_file(oldest);
        }
        self.unshown_images = (self.unshown_images + 1).min(self.images.len());
    }

    pub fn delete(self) {
        for file in self
            .images
            .iter()
            .chain(self.source.iter().filter(|_| self.role != Role::Init))
        {
            let _ = std::fs::remove_file(file);
        }
        self.output.delete();
    }
}

pub struct Tasks {
    pub all: BTreeMap<TaskId, Task>,
    pub folder: PathBuf,
    pub next: TaskId,
    /// Counts changes to tasks.
    pub revision: u64,
    /// In the order in which they ended.
    pub ended: VecDeque<TaskId>,
    /// The latest cell of each session that is no longer kept.
    pub forgotten: BTreeMap<String, TaskId>,
    disk_bytes: u64,
}

impl Tasks {
    pub fn new(folder: PathBuf, next: TaskId) -> Self {
        Self {
            all: BTreeMap::new(),
            folder,
            next,
            revision: 0,
            ended: VecDeque::new(),
            forgotten: BTreeMap::new(),
            disk_bytes: 0,
        }
    }

    pub fn add(
        &mut self,
        id: TaskId,
        session: &str,
        role: Role,
        owner: &Arc<Caller>,
        input: Input,
    ) -> &mut Task {
        let code = match &input {
            Input::Code(code) => clip(code, KEPT_CODE).into_owned(),
            Input::File(path) => format!("--init {}", path.display()),
            Input::Tool(tool) => format!(
                "{}.{}({})",
                tool["gist"].as_str().unwrap_or_default(),
                tool["function"].as_str().unwrap_or_default(),
                clip(&tool["arguments"].to_string(), KEPT_CODE)
            ),
            Input::Start => "(start)".into(),
            Input::Checkpoint => "checkpoint".into(),
            Input::Rollback(_) => "rollback".into(),
        };
        let (mut source, mut file_bytes) = (None, 0);
        match &input {
            Input::Code(whole) if whole.len() > KEPT_CODE => {
                let path = source.insert(self.folder.join(format!("{id}.code")));
                // An export that misses the file says so.
                let _ = crate::state::private_folder(&self.folder)
                    .and_then(|()| std::fs::write(path, whole));
                file_bytes = whole.len() as u64;
            }
            Input::File(path) => source = Some(path.clone()),
            _ => {}
        }
        self.all.entry(id).or_insert(Task {
            id,
            session: session.into(),
            role,
            owner: owner.clone(),
            code,
            source,
            is_tool_call: matches!(input, Input::Tool(_)),
            checkpoint_label: String::new(),
            phase: Phase::Queued(input),
            turn: Arc::default(),
            started: Instant::now(),
            output: Output::new(
                self.folder.join(format!("{id}.txt")),
                owner.hello.limits.max_output(),
            ),
            remarks: Vec::new(),
            exit_status: None,
            images: Vec::new(),
            file_bytes,
            images_made: 0,
            unshown_images: 0,
            replied: Mark::default(),
            passed_on: Mark::default(),
            attended_by: Vec::new(),
            overdue: false,
            suspended: false,
            announced: false,
            follows: None,
            revision: 0,
            counted_bytes: 0,
        })
    }

    pub fn get(&self, id: TaskId) -> Option<&Task> {
        self.all.get(&id)
    }

    pub fn change(&mut self, id: TaskId) -> Option<&mut Task> {
        let task = self.all.get_mut(&id)?;
        self.revision += 1;
        task.revision = self.revision;
        Some(task)
    }

    pub fn find(&self, name: &str, front: &Front) -> Result<TaskId, Error> {
        match name.strip_prefix('t').unwrap_or(name).parse().map(TaskId) {
            Ok(id) if self.all.contains_key(&id) => Ok(id),
            Ok(id) if id < self.next && id.0 > 0 => Err(Error::ForgottenTask(id.to_string())),
            _ => Err(Error::UnknownTask(clip(name, 40).into(), front.list())),
        }
    }

    /// Writes out a task's file, and counts it.
    pub fn count(&mut self, id: TaskId) {
        let Some(task) = self.all.get_mut(&id) else {
            return;
        };
        task.output.close();
        let bytes = task.output.disk_bytes() + task.file_bytes;
        self.disk_bytes =
            self.disk_bytes + bytes - std::mem::replace(&mut task.counted_bytes, bytes);
    }

    pub fn put_away(&mut self, id: TaskId, limits: &Limits) {
        self.count(id);
        self.forget_oldest(id, limits);
    }

    /// Forgets finished tasks, other than `spared`, until the rest are within the limits.
    pub fn forget_oldest(&mut self, spared: TaskId, limits: &Limits) {
        while self.ended.len() > limits.keep_tasks() || self.disk_bytes > limits.keep_output() {
            // One that is not announced yet is about to be, by a reply that comes here again.
            let mut told = self
                .ended
                .iter()
                .take_while(|other| self.all.get(other).is_none_or(|task| task.announced));
            let Some(oldest) = told
                .position(|other| *other != spared)
                .and_then(|place| self.ended.remove(place))
            else {
                break;
            };
            if let Some(task) = self.all.remove(&oldest) {
                self.disk_bytes -= task.counted_bytes;
                if task.role == Role::Cell {
                    self.forgotten.insert(task.session.clone(), task.id);
                }
                task.delete();
            }
        }
    }
}
