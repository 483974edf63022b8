//! The templates of one engine: which serves a command, and when another is made.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use repld_sandbox::Policy;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::template::{Contents, Outcome, Owner, PASSING_VARIABLES, Template};
use super::{Job, Signals, cold};
use crate::tree::Tree;
use crate::{Error, Exit};

/// Past this many commands, the template of the one that ran longest ago goes.
const MOST: usize = 4;

#[derive(Clone, Default)]
pub struct Templates {
    /// The latest to be used is last.
    entries: Arc<Mutex<Vec<Entry>>>,
    /// One for each process tree that is still there.
    tasks: TaskTracker,
    closing: CancellationToken,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TemplateStatus {
    pub command: String,
    /// Otherwise it is still being made.
    pub ready: bool,
    #[serde(flatten)]
    pub contents: Contents,
}

/// All that a template is made for. A run that differs in any of it gets another.
#[derive(Clone, PartialEq)]
struct Key {
    program: Vec<String>,
    folder: PathBuf,
    environment: BTreeMap<String, String>,
    memory_limit: u64,
    /// Its policy, and the files that it protects besides.
    sandbox: Option<(Policy, Vec<PathBuf>)>,
}

struct Entry {
    key: Key,
    name: String,
    serving: Template,
    is_warm: bool,
    /// A better one, which is being made.
    next: Option<Template>,
}

impl Key {
    fn of(job: &Job) -> Option<Self> {
        let mut environment = job.launch.environment.clone();
        environment.retain(|name, _| !PASSING_VARIABLES.contains(&name.as_str()));
        let sandbox = job.launch.sandbox.as_ref();
        Some(Self {
            program: job.command.program()?.to_vec(),
            folder: job.launch.folder.clone(),
            environment,
            memory_limit: job.launch.memory_limit,
            sandbox: sandbox.map(|sandbox| (sandbox.policy.clone(), sandbox.protected.clone())),
        })
    }
}

impl Entry {
    fn promote(&mut self) {
        if let Some(next) = self
            .next
            .take_if(|next| next.is_ready() || !next.is_alive())
            && next.is_alive()
        {
            self.serving = next;
            self.is_warm = true;
        }
    }
}

impl Templates {
    /// Returns `None` if the command has not run, and must run cold.
    pub async fn run_warm(&self, job: &Job, signals: &mut Signals) -> Result<Option<Exit>, Error> {
        // Elsewhere, system libraries do not survive a fork.
        let Some(key) = Key::of(job).filter(|_| cfg!(target_os = "linux")) else {
            return Ok(None);
        };
        let mut lesson = None;
        // The second template is new and empty, so nothing of it can be out of date.
        for _ in 0..2 {
            let template = self.choose(&key, job, lesson.as_ref());
            match template.run(job, signals).await? {
                Outcome::Ended(exit, lesson) => {
                    if let Some(lesson) = lesson {
                        self.learn(&template, job, &lesson);
                    }
                    return Ok(Some(exit));
                }
                Outcome::Outdated(kept) => lesson = kept,
                Outcome::NotStarted if template.is_ready() => {}
                Outcome::NotStarted => break,
            }
            let mut entries = self.entries.lock();
            entries.retain(|entry| !entry.serving.is_same(&template));
        }
        Ok(None)
    }

    pub async fn run_cold(&self, job: Job, signals: &mut Signals) -> Result<Exit, Error> {
        let (exit, tree) = cold::run(job, signals).await?;
        match exit {
            Exit::Status(_) => self.keep(async { Some(tree) }),
            _ => tree.kill().await,
        }
        Ok(exit)
    }

    fn choose(&self, key: &Key, job: &Job, lesson: Option<&Value>) -> Template {
        let mut entries = self.tidied();
        let found = entries.iter().position(|entry| entry.key == *key);
        let entry = match found {
            Some(place) => entries.remove(place),
            None => Entry {
                key: key.clone(),
                name: job.command.name(),
                serving: self.start(job, lesson, false),
                is_warm: false,
                next: None,
            },
        };
        let template = entry.serving.clone();
        entries.push(entry);
        if entries.len() > MOST {
            entries.remove(0);
        }
        template
    }

    fn tidied(&self) -> parking_lot::MutexGuard<'_, Vec<Entry>> {
        let mut entries = self.entries.lock();
        entries.iter_mut().for_each(Entry::promote);
        entries.retain(|entry| entry.serving.is_alive());
        entries
    }

    fn learn(&self, from: &Template, job: &Job, lesson: &Value) {
        let mut entries = self.tidied();
        let entry = entries.iter_mut().find(|entry| entry.serving.is_same(from));
        if let Some(entry) = entry.filter(|entry| entry.next.is_none()) {
            entry.next = Some(self.start(job, Some(lesson), true));
        }
    }

    fn start(&self, job: &Job, lesson: Option<&Value>, preloads: bool) -> Template {
        let all = self.clone();
        let owner = Owner {
            // The one that it replaces would otherwise hold its memory until the next run.
            on_ready: Box::new(move || drop(all.tidied())),
            closing: self.closing.clone(),
        };
        let (template, serving) = Template::new(job, lesson, preloads, owner);
        self.keep(serving);
        template
    }

    /// What a run leaves in the background lives on, as it would, until the engine closes.
    fn keep(&self, serving: impl Future<Output = Option<Tree>> + Send + 'static) {
        let closing = self.closing.clone();
        self.tasks.spawn(async move {
            let mut tree = serving.await?;
            tree.memory.set_busy(false);
            while !tree.has_lost_keeper() {
                match closing.run_until_cancelled(tree.ending()).await {
                    None | Some(Exit::OutOfMemory { .. }) => break,
                    Some(_) => {}
                }
            }
            tree.kill().await;
            Some(())
        });
    }

    /// Those that have libraries, or soon will.
    pub fn list(&self) -> Vec<TemplateStatus> {
        let entries = self.tidied();
        let describe = |entry: &Entry| TemplateStatus {
            command: entry.name.clone(),
            ready: entry.is_warm && entry.next.is_none(),
            contents: entry.serving.contents().cloned().unwrap_or_default(),
        };
        let learned = entries
            .iter()
            .filter(|entry| entry.is_warm || entry.next.is_some());
        learned.map(describe).collect()
    }

    pub fn is_in_use(&self) -> bool {
        !self.tasks.is_empty()
    }

    /// Returns once every template and run has gone.
    pub async fn close(&self) {
        self.closing.cancel();
        self.entries.lock().clear();
        self.tasks.close();
        self.tasks.wait().await;
    }
}
