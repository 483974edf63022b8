//! The console: a person watches the agent's cells, and types into the same namespace.

mod editor;
mod printer;
mod questions;
mod syntax;
mod view;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use editor::{Typed, Wanted};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use questions::{Asked, Questions};
use repld_engine::api::{
    Action, Activity, Cancel, Data, Exec, Hello, Hint, MAIN, Push, Reply, Request, SessionRequest,
    TaskState, Verdict,
};
use repld_session::at;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use view::View;

use crate::daemon::{self, Connection, ConnectionError};
use crate::places::Places;

/// How long an unfinished line of output is held back, in case its end follows.
const PARTIAL_LINE_WAIT: Duration = Duration::from_millis(400);
/// A cell that has not started by now is behind another, which the person should know.
const START_WAIT: Duration = Duration::from_millis(300);

struct Console {
    places: Places,
    hello: Hello,
    connection: Connection,
    /// `None` once the daemon has gone.
    pushes: Option<mpsc::Receiver<Push>>,
    replies: FuturesUnordered<LocalBoxFuture<'static, Result<Reply, ConnectionError>>>,
    view: View,
    questions: Arc<Questions>,
    editor: std::sync::mpsc::Sender<Wanted>,
    history: PathBuf,
    /// The code that goes in the history once it starts.
    last_sent: Option<String>,
    is_reading: bool,
    cell: Cell,
}

/// The person's own cell.
enum Cell {
    None,
    /// With its call, to withdraw.
    Sent(u64),
    Running(String),
    Asking(Asked),
}

impl Cell {
    fn task(&self) -> Option<&str> {
        match self {
            Self::Running(task) | Self::Asking(Asked { task, .. }) => Some(task),
            Self::None | Self::Sent(_) => None,
        }
    }
}

pub async fn run(hello: Hello, places: Places) -> Result<ExitCode> {
    let wants_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let colour = wants_colour && std::io::stdout().is_terminal();
    let (connection, pushes) = follow(&places, &hello).await?;
    let questions = Arc::new(Questions::default());
    let history = places.folders()?.state.join("history");
    let editor = editor::start(&history, questions.clone(), colour)?;
    let mut console = Console {
        places,
        hello,
        connection,
        pushes: Some(pushes),
        replies: FuturesUnordered::new(),
        view: View::new(editor.printer, colour),
        questions,
        editor: editor.wanted,
        history,
        last_sent: None,
        is_reading: false,
        cell: Cell::None,
    };
    console.send(SessionRequest::new(Action::Start, None));
    console.serve(editor.typed).await
}

/// Connects, and asks to be shown all that happens.
async fn follow(
    places: &Places,
    hello: &Hello,
) -> Result<(Connection, mpsc::Receiver<Push>), ConnectionError> {
    let (connection, pushes) = daemon::reach(places).await?.introduce(hello)?;
    connection.call(Request::Log { follow: true }, false);
    Ok((connection, pushes))
}

/// A person does not wait with a timeout.
fn exec(code: String) -> Exec {
    Exec::new(MAIN, code, f64::MAX)
}

impl Console {
    async fn serve(&mut self, mut typed: mpsc::UnboundedReceiver<Typed>) -> Result<ExitCode> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut flush_at = None;
        let mut explain_at = None;
        loop {
            self.offer_prompt();
            let first_flush = flush_at.unwrap_or(Instant::now() + PARTIAL_LINE_WAIT);
            flush_at = self.view.has_partial_lines().then_some(first_flush);
            let is_connected = self.pushes.is_some();
            tokio::select! {
                push = async { self.pushes.as_mut()?.recv().await }, if is_connected => {
                    self.hear(push);
                }
                Some(reply) = self.replies.next() => self.show_reply(reply),
                Some(typed) = typed.recv() => {
                    if matches!(typed, Typed::End) {
                        break;
                    }
                    self.obey(typed).await;
                    explain_at = Some(Instant::now() + START_WAIT);
                }
                _ = interrupt.recv() => self.interrupt(),
                () = at(flush_at) => self.view.flush_partial_lines(),
                () = at(explain_at) => {
                    explain_at = None;
                    if matches!(self.cell, Cell::Sent(_)) {
                        self.view.note("[queued behind a running cell; Ctrl-C withdraws it]");
                    }
                }
            }
        }
        self.view
            .note("The session goes on. `repld` returns to it, and `repld stop` ends it.");
        Ok(ExitCode::SUCCESS)
    }

    /// The prompt is away while the person's cell runs, unless there is something to answer.
    fn offer_prompt(&mut self) {
        let wanted = match &self.cell {
            _ if self.is_reading => return,
            Cell::Asking(asked) => Wanted::Input(asked.clone()),
            Cell::None if self.replies.is_empty() => Wanted::Code,
            _ if self.questions.any_open() => Wanted::Code,
            _ => return,
        };
        self.is_reading = self.editor.send(wanted).is_ok();
    }

    fn send(&mut self, request: impl Into<Request>) -> u64 {
        let mut pending = self.connection.call(request.into(), false);
        let id = pending.id;
        self.replies
            .push(async move { pending.reply().await }.boxed_local());
        id
    }

    async fn obey(&mut self, typed: Typed) {
        self.view.can_redraw = false;
        self.is_reading &= matches!(typed, Typed::Complete(..));
        match typed {
            Typed::Code(code) => self.run_code(code).await,
            Typed::Input { task, text } => {
                if matches!(self.cell, Cell::None | Cell::Asking(_)) {
                    self.cell = Cell::Running(task);
                }
                self.send(Exec {
                    answer: true,
                    ..exec(text)
                });
            }
            Typed::GateAnswer { gate_id, text } => {
                if self
                    .questions
                    .gate(&gate_id)
                    .is_some_and(|gate| gate.question.read(&text).is_some())
                {
                    self.close_gate(&gate_id);
                }
                self.send(Request::AnswerGate {
                    gate_id,
                    text: Some(text),
                });
            }
            Typed::Complete(word, names) => self.complete(word, names),
            Typed::Interrupt => self.interrupt(),
            Typed::End => {}
        }
    }

    async fn run_code(&mut self, code: String) {
        if self.pushes.is_none() {
            match follow(&self.places, &self.hello).await {
                Ok((connection, pushes)) => {
                    self.connection = connection;
                    self.pushes = Some(pushes);
                }
                Err(error) => return self.view.note(&error.to_string()),
            }
        }
        self.last_sent = Some(code.clone());
        match code.trim() {
            "" => {}
            "exit()" | "quit()" | "exit" | "quit" => {
                self.view
                    .note("[Ctrl-D leaves the console; `repld stop` ends the session]");
            }
            // Behind the person's own cell, which waits at a gate, it can run only beside it.
            _ if self
                .cell
                .task()
                .is_some_and(|own| self.questions.has_gate_of(own)) =>
            {
                self.send(Exec {
                    parallel: true,
                    ..exec(code)
                });
            }
            _ => self.cell = Cell::Sent(self.send(exec(code))),
        }
    }

    fn complete(&self, word: String, names: oneshot::Sender<Vec<String>>) {
        let mut pending = self.connection.call(Request::Complete(word), false);
        // Dropping `names` offers nothing.
        tokio::spawn(async move {
            let Some(Data::Completions(found)) = pending.reply().await.ok()?.data else {
                return None;
            };
            names.send(found).ok()
        });
    }

    /// The person's own cell if there is one, else whatever holds main.
    fn interrupt(&mut self) {
        if let Cell::Sent(call) = self.cell {
            self.cell = Cell::None;
            return self.connection.withdraw(call);
        }
        let task_id = self.cell.task().map(String::from);
        self.cell = task_id.clone().map_or(Cell::None, Cell::Running);
        self.send(Cancel {
            task_id,
            ..Cancel::default()
        });
    }

    /// Returns whether it was open.
    fn close_gate(&mut self, id: &str) -> bool {
        let was_first = self
            .questions
            .first_gate()
            .is_some_and(|first| first.gate_id == id);
        let was_open = self.questions.close_gate(id);
        if let Some(next) = self.questions.first_gate().filter(|_| was_first) {
            self.view.gate(&next, true);
        }
        was_open
    }

    fn hear(&mut self, push: Option<Push>) {
        match push {
            Some(Push::Activity(activity)) => self.hear_activity(&activity),
            Some(Push::GateOpened(gate)) => {
                let is_next = self.questions.first_gate().is_none();
                self.questions.open_gate(gate.clone());
                self.view.gate(&gate, is_next);
            }
            Some(Push::GateClosed(id)) => {
                if self.close_gate(&id) {
                    self.view.note(&format!("[{id} is no longer open]"));
                }
            }
            Some(
                Push::Event(_) | Push::Terminal(_) | Push::Progress { .. } | Push::AwaitingWork,
            ) => {}
            None => {
                self.pushes = None;
                self.cell = Cell::None;
                self.questions.clear();
                self.view.note(
                    "[the daemon has ended, and with it every session; the next cell starts \
                     afresh]",
                );
            }
        }
    }

    fn hear_activity(&mut self, activity: &Activity) {
        // The daemon's copy differs if it holds a secret, or is very long.
        if let Activity::Started {
            code, own: true, ..
        } = activity
            && self.last_sent.take_if(|sent| sent == code).is_some()
            && let Err(error) = editor::save_in_history(&self.history, code)
        {
            tracing::warn!("cannot save the history: {error}");
        }
        match activity {
            Activity::Started {
                task_id, own: true, ..
            } if matches!(self.cell, Cell::Sent(_)) => {
                self.cell = Cell::Running(task_id.clone());
            }
            Activity::Asking {
                task_id,
                session,
                prompt,
                secret,
            } if session == MAIN => {
                let asked = Asked {
                    task: task_id.clone(),
                    prompt: prompt.clone(),
                    is_secret: *secret,
                };
                if self.cell.task() == Some(task_id) && !self.is_reading {
                    self.view.forget_partial_line(task_id);
                    self.cell = Cell::Asking(asked);
                    return;
                }
                self.questions.open_prompt(asked);
                self.view.show(activity);
                let manner = if *secret { ", and is not shown" } else { "" };
                return self
                    .view
                    .note(&format!("[your next line answers it{manner}]"));
            }
            Activity::Output { task_id, .. } => self.questions.close_prompt(task_id),
            Activity::Ended { task_id, .. } => {
                self.questions.close_prompt(task_id);
                if self.cell.task() == Some(task_id) {
                    self.cell = Cell::None;
                }
            }
            _ => {}
        }
        self.view.show(activity);
    }

    /// A task's output comes through the feed, so only what the feed lacks is shown.
    fn show_reply(&mut self, reply: Result<Reply, ConnectionError>) {
        let reply = match reply {
            Ok(reply) => reply,
            // The end of the pushes says that, and a call that was withdrawn needs no word.
            Err(ConnectionError::Lost) => return,
            Err(error) => Reply::error(Verdict::Failed, format!("[{error}]")),
        };
        let state = reply.task.as_ref().map(|task| task.state);
        if state.is_none() && !matches!(reply.data, Some(Data::Idle)) {
            self.view.note(&reply.output);
        }
        // Code that is held, or cannot be interrupted, must not take the prompt for ever.
        let is_stuck = state == Some(TaskState::Queued) || reply.verdict == Verdict::Running;
        if is_stuck || matches!(state, None | Some(TaskState::Dropped | TaskState::Lost)) {
            self.view
                .note(&reply.notes.spell(Hint::as_command).join("\n"));
        }
        let is_refused = state.is_none() && reply.verdict != Verdict::Ok;
        if is_stuck || is_refused {
            self.cell = Cell::None;
        }
    }
}
