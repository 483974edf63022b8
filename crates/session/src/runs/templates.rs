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
/// Runs share their template's hash seed, so it is made again after this many.
const RUNS_PER_SEED: u32 = 3;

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
    /// The template may serve others too, and itself decides which.
    arguments: Vec<String>,
    name: String,
    serving: Template,
    /// What that was made from, if it has libraries.
    lesson: Option<Arc<Value>>,
    runs: u32,
    /// The one to take over, which is being made, and its lesson.
    next: Option<(Template, Arc<Value>)>,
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
    fn new(key: &Key, job: &Job, serving: Template) -> Self {
        Self {
            key: key.clone(),
            arguments: job.command.arguments().to_vec(),
            name: job.command.name(),
            serving,
            lesson: None,
            runs: 0,
            next: None,
        }
    }

    fn is_for(&self, key: &Key, job: &Job) -> bool {
        self.key == *key && self.arguments == job.command.arguments()
    }

    /// What to make a template from after a run, if anything. Only a renewal gives way to another.
    fn next_lesson(&self, taught: Option<Value>) -> Option<Arc<Value>> {
        if let Some((_, underway)) = &self.next {
            let is_renewal = (self.lesson.as_ref()).is_some_and(|own| Arc::ptr_eq(own, underway));
            return taught.filter(|_| is_renewal).map(Arc::new);
        }
        let has_fixed_seed = self.key.environment.contains_key("PYTHONHASHSEED");
        let is_due = self.runs >= RUNS_PER_SEED && !has_fixed_seed;
        let renewal = self.lesson.clone().filter(|_| is_due);
        taught.map(Arc::new).or(renewal)
    }

    fn promote(&mut self) {
        let is_done = |(next, _): &mut (Template, _)| next.is_ready() || !next.is_alive();
        if let Some((next, lesson)) = self.next.take_if(is_done) {
            self.runs = 0;
            if next.is_alive() {
                self.serving = next;
                self.lesson = Some(lesson);
            }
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
        let mut cautions = None;
        for template in self.candidates(&key, job) {
            match template.run(job, signals).await? {
                Outcome::Ended(exit, lesson) => {
                    self.note_run(&key, job, &template, lesson);
                    return Ok(Some(exit));
                }
                Outcome::Declined(None) => {}
                Outcome::Declined(lesson) => {
                    cautions = lesson;
                    break;
                }
                Outcome::Outdated | Outcome::NotStarted => {
                    let mut entries = self.entries.lock();
                    entries.retain(|entry| !entry.serving.is_same(&template));
                }
            }
        }
        // It is new and empty, so nothing of it can be out of date.
        let template = self.start(job, cautions.as_ref(), false);
        self.add(Entry::new(&key, job, template.clone()), job);
        let Outcome::Ended(exit, lesson) = template.run(job, signals).await? else {
            return Ok(None);
        };
        self.note_run(&key, job, &template, lesson);
        Ok(Some(exit))
    }

    pub async fn run_cold(&self, job: Job, signals: &mut Signals) -> Result<Exit, Error> {
        let (exit, tree) = cold::run(job, signals).await?;
        match exit {
            Exit::Status(_) => self.keep(async { Some(tree) }),
            _ => tree.kill().await,
        }
        Ok(exit)
    }

    /// The template for these very arguments, or else those for others, the latest first.
    fn candidates(&self, key: &Key, job: &Job) -> Vec<Template> {
        let entries = self.tidied();
        if let Some(own) = entries.iter().find(|entry| entry.is_for(key, job)) {
            return vec![own.serving.clone()];
        }
        let can_lend = |entry: &&Entry| entry.key == *key && entry.lesson.is_some();
        let lenders = entries.iter().rev().filter(can_lend);
        lenders.map(|entry| entry.serving.clone()).collect()
    }

    fn add(&self, entry: Entry, job: &Job) {
        let mut entries = self.entries.lock();
        entries.retain(|other| !other.is_for(&entry.key, job));
        entries.push(entry);
        if entries.len() > MOST {
            entries.remove(0);
        }
    }

    fn tidied(&self) -> parking_lot::MutexGuard<'_, Vec<Entry>> {
        let mut entries = self.entries.lock();
        entries.iter_mut().for_each(Entry::promote);
        entries.retain(|entry| entry.serving.is_alive());
        entries
    }

    /// Starts on a better template if the run has taught of one, or on one with a new seed.
    fn note_run(&self, key: &Key, job: &Job, from: &Template, lesson: Option<Value>) {
        let has_own = self.tidied().iter().any(|entry| entry.is_for(key, job));
        if lesson.is_some() && !has_own {
            self.add(Entry::new(key, job, from.clone()), job);
        }
        let mut entries = self.tidied();
        let own = entries.iter().position(|entry| entry.is_for(key, job));
        let lender = || entries.iter().rposition(|each| each.serving.is_same(from));
        let Some(place) = own.or_else(lender) else {
            return;
        };
        let mut entry = entries.remove(place);
        if entry.serving.is_same(from) {
            entry.runs += 1;
            if let Some(lesson) = entry.next_lesson(lesson) {
                entry.next = Some((self.start(job, Some(&lesson), true), lesson));
            }
        }
        entries.push(entry);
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
            ready: entry.lesson.is_some() && entry.next.is_none(),
            contents: entry.serving.contents().cloned().unwrap_or_default(),
        };
        let learned = entries
            .iter()
            .filter(|entry| entry.lesson.is_some() || entry.next.is_some());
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
