//! Puts the engine's replies into mcp-repl's texts, and remembers where the session stands.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, bail};
use repld_engine::api::{Hint, Notes, Reply, TaskState, TaskSummary, Topic};
use rmcp::model::ContentBlock;

use super::flags::Flags;
use super::interpreter::Interpreter;
use super::oversized::{self, Oversized};
use super::pager::Pager;

/// How many long outputs are kept on disk.
const KEPT_OUTPUTS: u32 = 20;
/// The output or the status says what these would.
const NEEDLESS_EVENTS: [&str; 2] = ["task_done", "awaiting_input"];

pub enum Standing {
    /// With the task to ask for background output, while its session lives.
    Idle {
        last_task: Option<String>,
    },
    Busy {
        task: String,
        since: Instant,
    },
    /// With the prompt, if that is for the rest of a statement.
    Asking {
        task: String,
        continuation: Option<String>,
    },
}

pub struct Turn {
    interpreter: Interpreter,
    oversized: Oversized,
    page_chars: usize,
    folder: PathBuf,
    pub standing: Standing,
    pager: Option<Pager>,
    long_outputs: u32,
    /// Of the reply that is being made.
    blocks: Vec<ContentBlock>,
}

impl Turn {
    /// Long outputs are kept in `folder`.
    pub fn new(flags: &Flags, folder: &Path) -> Self {
        Self {
            interpreter: flags.interpreter,
            oversized: flags.oversized_output,
            page_chars: flags.page_chars as usize,
            folder: folder.into(),
            standing: Standing::Idle { last_task: None },
            pager: None,
            long_outputs: 0,
            blocks: Vec::new(),
        }
    }

    /// The session has ended.
    pub fn start_over(&mut self) {
        self.standing = Standing::Idle { last_task: None };
        self.pager = None;
    }

    pub fn say(&mut self, text: impl Into<String>) {
        self.blocks.push(ContentBlock::text(text));
    }

    fn say_each(&mut self, texts: impl IntoIterator<Item = String>) {
        self.blocks
            .extend(texts.into_iter().map(ContentBlock::text));
    }

    pub fn has_said_anything(&self) -> bool {
        !self.blocks.is_empty()
    }

    pub fn take_blocks(&mut self) -> Vec<ContentBlock> {
        std::mem::take(&mut self.blocks)
    }

    /// Returns whether the input was for the pager. Any other, unless it is empty, closes that.
    pub fn page(&mut self, input: &str) -> Result<bool> {
        let Some(pager) = &mut self.pager else {
            return Ok(false);
        };
        let Some(texts) = pager.obey(input)? else {
            self.pager.take_if(|_| !input.is_empty());
            return Ok(false);
        };
        self.pager.take_if(|pager| pager.is_closed);
        self.say_each(texts);
        Ok(true)
    }

    pub fn say_idle(&mut self) {
        self.say("<<repl status: idle>>");
        let continuation = match &self.standing {
            Standing::Asking { continuation, .. } => continuation.clone(),
            _ => None,
        };
        self.say_each(continuation.or(self.interpreter.prompt()));
    }

    /// `since` is when its task was sent. `is_last` is false when more input runs in this call,
    /// so that the prompt is not yet due.
    pub fn tell(&mut self, mut reply: Reply, since: Instant, is_last: bool) -> Result<()> {
        let Some(task) = reply.task.take() else {
            self.standing = Standing::Idle { last_task: None };
            if reply.output.is_empty() {
                bail!("{}", reply.notes.spell(Hint::as_command).join("\n"));
            }
            return Ok(());
        };
        for event in reply
            .events
            .iter()
            .filter(|event| !NEEDLESS_EVENTS.contains(&&*event.kind))
        {
            self.say(format!("[repl] {}\n", event.content));
        }
        let status = status_line(&task, &mut reply.notes, since);
        let is_ready = task.done && status.is_none();
        let main_prompt = self.interpreter.prompt().filter(|_| is_ready);
        let mut prompt = task
            .continuation
            .clone()
            .or(main_prompt)
            .filter(|_| is_last);
        let ending = ending_of(&task, &reply.output);
        self.standing = standing_after(task, is_ready, since);

        let mut text = reply.output;
        let is_long = text.len() > self.inline_limit();
        if reply.images.is_empty() {
            text.extend(prompt.take());
        }
        if is_long {
            self.say_long(&text, &reply.images, ending)?;
        } else if !text.is_empty() || (status.is_none() && reply.images.is_empty() && is_last) {
            self.say(text);
        }
        for path in &reply.images {
            self.blocks.push(crate::mcp::image(path)?);
        }
        let warnings = reply.notes.take(Topic::Warning);
        self.say_each(warnings.iter().map(|note| note.spell(Hint::as_command)));
        self.say_each(prompt);
        self.say_each(status);
        Ok(())
    }

    fn inline_limit(&self) -> usize {
        match self.oversized {
            Oversized::Files => oversized::INLINE,
            Oversized::Pager => self.page_chars,
        }
    }

    fn say_long(&mut self, text: &str, images: &[PathBuf], ending: Option<String>) -> Result<()> {
        self.long_outputs += 1;
        let folder = |number: u32| self.folder.join(format!("output-{number:04}"));
        // At first there is none that old.
        std::fs::remove_dir_all(folder(self.long_outputs.saturating_sub(KEPT_OUTPUTS))).ok();
        let (reader, path) = oversized::save(&folder(self.long_outputs), text, images)?;
        match self.oversized {
            Oversized::Files => self.say(oversized::truncated(&reader, &path)?),
            Oversized::Pager => {
                let mut pager = Pager::new(reader, self.page_chars, ending);
                self.say_each(pager.first_page()?);
                self.pager = Some(pager);
            }
        }
        Ok(())
    }
}

fn standing_after(task: TaskSummary, is_ready: bool, since: Instant) -> Standing {
    match task.state {
        TaskState::Queued | TaskState::Running => Standing::Busy {
            task: task.task_id,
            since,
        },
        TaskState::Asking => Standing::Asking {
            task: task.task_id,
            continuation: task.continuation,
        },
        _ => Standing::Idle {
            last_task: is_ready.then_some(task.task_id),
        },
    }
}

/// The last block of a reply whose task runs on, or whose session has ended.
fn status_line(task: &TaskSummary, notes: &mut Notes, since: Instant) -> Option<String> {
    match (task.state, task.exit_status) {
        (TaskState::Queued | TaskState::Running, _) => Some(format!(
            "<<repl status: busy, write_stdin timeout reached; elapsed_ms={}>>",
            since.elapsed().as_millis()
        )),
        (TaskState::Lost | TaskState::Exited, Some(0)) => Some("[repl] session ended\n".into()),
        (TaskState::Lost, Some(status)) => {
            Some(format!("[repl] worker exited with status {status}\n"))
        }
        (TaskState::Lost | TaskState::Dropped, _) => {
            let standing = notes.take(Topic::Standing).pop()?;
            Some(format!(
                "[repl] {}\n",
                standing.text.spell(Hint::as_command)
            ))
        }
        _ => None,
    }
}

/// What a long output ends in that must not wait for its last page.
fn ending_of(task: &TaskSummary, output: &str) -> Option<String> {
    match task.state {
        TaskState::Failed => Some(oversized::ending("an error", output)),
        TaskState::Asking if task.continuation.is_none() => {
            Some(oversized::ending("a question", output))
        }
        _ => None,
    }
}
