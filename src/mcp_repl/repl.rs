//! Translates the `repl` tool's inputs into requests.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use repld_engine::api::{Action, Cancel, Exec, SessionRequest, Wait};
use rmcp::model::ContentBlock;
use serde_json::Value;

use super::flags::Flags;
use super::turn::{Standing, Turn};
use super::world::World;
use crate::places::{Places, PrivateFolder};

/// Work that ends this soon does not cost the next input.
const BUSY_GRACE: Duration = Duration::from_millis(100);
/// An input may start with one of these.
const INTERRUPT: char = '\x03';
const RESET: char = '\x04';
const DISCARDED: &str = "[repl] input discarded while worker busy";

pub struct Repl {
    pub flags: Flags,
    places: Places,
    folder: PrivateFolder,
    /// Apart from `turn`, so that an interrupt need not wait for the call that it interrupts.
    world: Mutex<Option<Arc<World>>>,
    turn: tokio::sync::Mutex<Turn>,
}

impl Repl {
    pub fn new(flags: Flags) -> Result<Self> {
        let folder = PrivateFolder::make()?;
        Ok(Self {
            places: Places::new(std::env::current_dir()?, None),
            world: Mutex::new(None),
            turn: Turn::new(&flags, folder.path()).into(),
            flags,
            folder,
        })
    }

    pub async fn close(&self) {
        let world = self.world.lock().take();
        if let Some(world) = world {
            world.close().await;
        }
        self.folder.remove();
    }

    /// `codex` is the sandbox policy that the call carries.
    pub async fn call(
        &self,
        input: &str,
        timeout: Duration,
        codex: Option<&Value>,
    ) -> Result<Vec<ContentBlock>> {
        let mut turn = self.await_turn(input).await;
        // A call that failed may have left some.
        turn.take_blocks();
        let world = self.world_for(codex, &mut turn).await?;
        if !turn.page(input)? {
            self.run(input, timeout, &world, &mut turn).await?;
        }
        Ok(turn.take_blocks())
    }

    async fn await_turn(&self, input: &str) -> tokio::sync::MutexGuard<'_, Turn> {
        if let Ok(turn) = self.turn.try_lock() {
            return turn;
        }
        if let Some(world) = self
            .world
            .lock()
            .as_ref()
            .filter(|_| input.starts_with([INTERRUPT, RESET]))
        {
            world.interrupt();
        }
        self.turn.lock().await
    }

    async fn world_for(&self, codex: Option<&Value>, turn: &mut Turn) -> Result<Arc<World>> {
        let policy = crate::mcp::policy_of_call(&self.flags.sandbox, &self.places.project, codex)?;
        let current = self.world.lock().clone();
        if let Some(world) = current {
            if world.policy() == policy.as_ref() {
                return Ok(world);
            }
            world.close().await;
            *self.world.lock() = None;
            turn.start_over();
            turn.say("[repl] the sandbox policy changed; new session started\n");
        }
        let world = Arc::new(World::open(&self.places, &self.folder, policy)?);
        Ok(self.world.lock().insert(world).clone())
    }

    /// First deals with what the session was doing, and then sends the code, if it still may.
    async fn run(
        &self,
        input: &str,
        timeout: Duration,
        world: &World,
        turn: &mut Turn,
    ) -> Result<()> {
        let session = self.flags.interpreter.session();
        let code = match input.strip_prefix([INTERRUPT, RESET]) {
            Some(rest) => rest.strip_prefix('\n').unwrap_or(rest),
            None => input,
        };
        let wait = |task: &str, patience: Duration| Wait {
            task_id: Some(task.into()),
            timeout: patience.as_secs_f64(),
            ..Wait::default()
        };
        let sent = match turn.standing {
            Standing::Busy { since, .. } => since,
            _ => Instant::now(),
        };
        match &turn.standing {
            _ if input.starts_with(RESET) => {
                world
                    .ask(SessionRequest::new(Action::Stop, Some(session.into())))
                    .await;
                turn.start_over();
                let newline = if code.is_empty() { "" } else { "\n" };
                turn.say(format!("[repl] new session started{newline}"));
            }
            Standing::Busy { .. } | Standing::Asking { .. } if input.starts_with(INTERRUPT) => {
                let reply = world
                    .ask(Cancel {
                        session: Some(session.into()),
                        ..Cancel::default()
                    })
                    .await;
                turn.tell(reply, sent, code.is_empty())?;
            }
            Standing::Busy { task, .. } => {
                let patience = if code.is_empty() {
                    timeout
                } else {
                    timeout.min(BUSY_GRACE)
                };
                let reply = world.ask(wait(task, patience)).await;
                turn.tell(reply, sent, code.is_empty())?;
                // The input was not written for a prompt that has only now appeared.
                if matches!(turn.standing, Standing::Asking { .. }) && !code.is_empty() {
                    turn.say(DISCARDED);
                    return Ok(());
                }
            }
            // Empty input asks for output that has come meanwhile, unless it answers a question.
            Standing::Idle {
                last_task: Some(task),
            }
            | Standing::Asking {
                task,
                continuation: Some(_),
            } if code.is_empty() => {
                let reply = world.ask(wait(task, Duration::ZERO)).await;
                turn.tell(reply, sent, false)?;
                turn.say_idle();
            }
            Standing::Idle { .. } if code.is_empty() => turn.say_idle(),
            Standing::Idle { .. } | Standing::Asking { .. } => {}
        }

        if matches!(turn.standing, Standing::Busy { .. }) && !code.is_empty() {
            turn.say(DISCARDED);
        } else if !code.is_empty() || !turn.has_said_anything() {
            let sent = Instant::now();
            let reply = world
                .ask(Exec::new(session, code.into(), timeout.as_secs_f64()))
                .await;
            turn.tell(reply, sent, true)?;
        }
        Ok(())
    }
}
