//! Translates the `repl` tool's inputs into requests, and replies into mcp-repl's texts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use parking_lot::Mutex;
use repld_engine::api::{
    Action, Cancel, Exec, Front, Hello, MAIN, R, Reply, Request, SessionRequest, TaskState, Topic,
    Wait,
};
use repld_engine::{Client, Engine};
use repld_sandbox::Policy;
use rmcp::model::ContentBlock;
use serde_json::Value;

use super::flags::Flags;
use super::oversized::{self, Oversized};
use super::pager::Pager;
use crate::places::{Places, PrivateFolder};
use crate::settings::Settings;

/// Work that ends this soon does not cost the next input.
const BUSY_GRACE: Duration = Duration::from_millis(100);
const KEPT_OUTPUTS: u32 = 20;

pub struct Repl {
    pub flags: Flags,
    places: Places,
    folder: PrivateFolder,
    /// Apart from `turn`, so that an interrupt need not wait for the call that it interrupts.
    world: Mutex<Option<Arc<World>>>,
    turn: tokio::sync::Mutex<Turn>,
}

struct World {
    policy: Option<Policy>,
    engine: Arc<Engine>,
    client: Client,
}

#[derive(Default)]
struct Turn {
    /// The task that is still running, and when it was sent.
    busy: Option<(String, Instant)>,
    /// The task to ask for background output, while its session lives.
    last: Option<String>,
    is_asking: bool,
    /// R's, when it wants a command or the rest of one.
    prompt: Option<String>,
    pager: Option<Pager>,
    outputs: u32,
    blocks: Vec<ContentBlock>,
}

impl Turn {
    fn say(&mut self, text: impl Into<String>) {
        self.blocks.push(ContentBlock::text(text));
    }
}

impl World {
    async fn ask(&self, request: Request) -> Reply {
        let reply = self.client.call(0, false).run(request).await;
        self.client.confirm(0, true);
        reply
    }
}

impl Repl {
    pub fn new(flags: Flags) -> Result<Self> {
        let places = Places::new(std::env::current_dir()?, None);
        Ok(Self {
            flags,
            places,
            folder: PrivateFolder::make()?,
            world: Mutex::new(None),
            turn: Default::default(),
        })
    }

    fn session(&self) -> String {
        if self.flags.is_r() { R } else { MAIN }.into()
    }

    pub async fn close(&self) {
        let world = self.world.lock().take();
        if let Some(world) = world {
            world.engine.close().await;
        }
        self.folder.remove();
    }

    async fn world_for(&self, codex: Option<&Value>, turn: &mut Turn) -> Result<Arc<World>> {
        let policy = crate::mcp::policy_of_call(&self.flags.sandbox, &self.places.project, codex)?;
        let current = self.world.lock().clone();
        if let Some(world) = current {
            if world.policy == policy {
                return Ok(world);
            }
            world.engine.close().await;
            *turn = Turn {
                outputs: turn.outputs,
                ..Turn::default()
            };
            turn.say("[repl] the sandbox policy changed; new session started\n");
        }
        let engine = Engine::open(self.folder.folders(&self.places)?, policy.clone())?;
        let hello = Hello {
            whole_output: true,
            init: None,
            ..Settings::from_environment().hello(&self.places, Front::Private)?
        };
        let world = Arc::new(World {
            policy,
            client: engine.connect(hello, None),
            engine,
        });
        Ok(self.world.lock().insert(world).clone())
    }

    pub async fn call(
        &self,
        input: &str,
        timeout: Duration,
        codex: Option<&Value>,
    ) -> Result<Vec<ContentBlock>> {
        let interrupt = || {
            Request::Cancel(Cancel {
                session: Some(self.session()),
                ..Cancel::default()
            })
        };
        let mut turn = match self.turn.try_lock() {
            Ok(turn) => turn,
            Err(_) => {
                let world = self
                    .world
                    .lock()
                    .clone()
                    .filter(|_| input.starts_with(['\x03', '\x04']));
                world.inspect(|world| world.client.interrupt_all());
                self.turn.lock().await
            }
        };
        turn.blocks.clear();
        let world = self.world_for(codex, &mut turn).await?;

        if let Some(pager) = &mut turn.pager
            && let Some(blocks) = pager.obey(input)?
        {
            blocks.into_iter().for_each(|text| turn.say(text));
            turn.pager.take_if(|pager| pager.is_closed);
            return Ok(std::mem::take(&mut turn.blocks));
        }
        turn.pager.take_if(|_| !input.is_empty());
        let code = input
            .strip_prefix(['\x03', '\x04'])
            .map_or(input, |rest| rest.strip_prefix('\n').unwrap_or(rest));
        if input.starts_with('\x04') {
            world
                .ask(Request::Session(SessionRequest {
                    action: Action::Stop,
                    name: Some(self.session()),
                    ..Default::default()
                }))
                .await;
            (turn.busy, turn.last, turn.is_asking, turn.prompt) = (None, None, false, None);
            turn.say(format!(
                "[repl] new session started{}",
                if code.is_empty() { "" } else { "\n" }
            ));
        } else if input.starts_with('\x03') && (turn.busy.is_some() || turn.is_asking) {
            self.tell(world.ask(interrupt()).await, &mut turn, code.is_empty())?;
        } else if let Some((task, _)) = turn.busy.clone() {
            let patience = if code.is_empty() {
                timeout
            } else {
                timeout.min(BUSY_GRACE)
            };
            let reply = world
                .ask(Request::Wait(Wait {
                    task_id: Some(task),
                    timeout: patience.as_secs_f64(),
                }))
                .await;
            self.tell(reply, &mut turn, code.is_empty())?;
            // The input was not written for a prompt that has only now appeared.
            if turn.is_asking && !code.is_empty() {
                turn.say("[repl] input discarded while worker busy");
                return Ok(std::mem::take(&mut turn.blocks));
            }
        } else if code.is_empty() && (!turn.is_asking || turn.prompt.is_some()) {
            if let Some(task) = turn.last.take() {
                let reply = world
                    .ask(Request::Wait(Wait {
                        task_id: Some(task),
                        timeout: 0.0,
                    }))
                    .await;
                self.tell(reply, &mut turn, false)?;
            }
            turn.say("<<repl status: idle>>");
            let prompt = turn
                .prompt
                .clone()
                .or(self.flags.is_r().then(|| "> ".into()));
            prompt.into_iter().for_each(|prompt| turn.say(prompt));
        }

        if turn.busy.is_some() && !code.is_empty() {
            turn.say("[repl] input discarded while worker busy");
        } else if !code.is_empty() || turn.blocks.is_empty() {
            let sent = Instant::now();
            let reply = world
                .ask(Request::Exec(Exec {
                    code: code.into(),
                    timeout: timeout.as_secs_f64(),
                    session: self.session(),
                    parallel: false,
                }))
                .await;
            turn.busy = reply.task.as_ref().map(|task| (task.task_id.clone(), sent));
            self.tell(reply, &mut turn, true)?;
        }
        Ok(std::mem::take(&mut turn.blocks))
    }

    /// `is_last` is false when more input runs in this call, so that the prompt is not yet due.
    fn tell(&self, reply: Reply, turn: &mut Turn, is_last: bool) -> Result<()> {
        let Reply {
            output: mut text,
            mut notes,
            images,
            task,
            events,
            ..
        } = reply;
        let sent = turn.busy.take().map_or_else(Instant::now, |(_, sent)| sent);
        let Some(task) = task else {
            if text.is_empty() {
                bail!("{}", notes.texts().join("\n"));
            }
            return Ok(());
        };
        for event in events
            .iter()
            .filter(|event| !["task_done", "awaiting_input"].contains(&event.kind.as_str()))
        {
            turn.say(format!("[repl] {}\n", event.content));
        }
        turn.is_asking = task.state == TaskState::Asking;
        turn.prompt = task.continuation.clone();
        let status = match (task.state, task.exit_status) {
            (TaskState::Queued | TaskState::Running, _) => {
                turn.busy = Some((task.task_id.clone(), sent));
                Some(format!(
                    "<<repl status: busy, write_stdin timeout reached; elapsed_ms={}>>",
                    sent.elapsed().as_millis()
                ))
            }
            (TaskState::Lost | TaskState::Exited, Some(0)) => Some("[repl] session ended\n".into()),
            (TaskState::Lost, Some(status)) => {
                Some(format!("[repl] worker exited with status {status}\n"))
            }
            (TaskState::Lost | TaskState::Dropped, _) => notes
                .take(Topic::Standing)
                .first()
                .map(|note| format!("[repl] {}\n", note.trim_matches(['[', ']']))),
            _ => None,
        };
        turn.last = status.is_none().then_some(task.task_id);
        let ending = match task.state {
            TaskState::Failed => Some(oversized::ending("an error", &text)),
            _ if turn.is_asking && turn.prompt.is_none() => {
                Some(oversized::ending("a question", &text))
            }
            _ => None,
        };
        let prompt = task
            .continuation
            .or((self.flags.is_r() && task.done && status.is_none()).then(|| "> ".into()))
            .filter(|_| is_last);
        let is_long = text.len()
            > if self.flags.oversized_output == Oversized::Files {
                oversized::INLINE
            } else {
                self.flags.page_chars as usize
            };
        if images.is_empty() {
            text.extend(prompt.clone());
        }
        if is_long {
            turn.outputs += 1;
            let folder = |number: u32| self.folder.path().join(format!("output-{number:04}"));
            let _ = std::fs::remove_dir_all(folder(turn.outputs.saturating_sub(KEPT_OUTPUTS)));
            let (reader, path) = oversized::save(&folder(turn.outputs), &text, &images)?;
            if self.flags.oversized_output == Oversized::Files {
                turn.say(oversized::truncated(&reader, &path)?);
            } else {
                let mut pager = Pager::new(reader, self.flags.page_chars as usize, ending);
                pager
                    .first_page()?
                    .into_iter()
                    .for_each(|text| turn.say(text));
                turn.pager = Some(pager);
            }
        } else if !text.is_empty() || (status.is_none() && images.is_empty() && is_last) {
            turn.say(text);
        }
        for path in &images {
            turn.blocks.push(crate::mcp::image(path)?);
        }
        let ours = notes.take(Topic::Warning).into_iter();
        ours.chain(prompt.filter(|_| !images.is_empty()))
            .chain(status)
            .for_each(|text| turn.say(text));
        Ok(())
    }
}
