//! The console: a person watches the agent's cells, and types into the same namespace.

mod editor;
mod printer;
mod syntax;
mod view;

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use editor::{Shared, Typed};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use repld_engine::api::{
    Action, Activity, Cancel, Exec, Hello, MAIN, Push, Reply, Request, SessionRequest, TaskState,
    Verdict,
};
use repld_session::at;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use view::View;

use crate::daemon::Connection;
use crate::places::Places;

/// How long an unfinished line of output is held back, in case its end follows.
const PARTIAL_LINE_WAIT: Duration = Duration::from_millis(400);
/// A cell that has not started by now is behind another, which the person should know.
const START_WAIT: Duration = Duration::from_millis(300);

struct Console {
    places: Places,
    hello: Hello,
    connection: Connection,
    pushes: Option<mpsc::Receiver<Push>>,
    replies: FuturesUnordered<LocalBoxFuture<'static, Option<Reply>>>,
    view: View,
    shared: Arc<Shared>,
    prompts: std::sync::mpsc::Sender<Option<String>>,
    is_reading: bool,
    cell: Cell,
}

/// The person's own cell.
enum Cell {
    None,
    /// With its call, to withdraw.
    Sent(u64),
    Running(String),
    Asking(String, String),
}

pub async fn run(hello: Hello, places: Places) -> Result<ExitCode> {
    let colour = std::io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let (connection, pushes) = Connection::reach(&places).await?.introduce(&hello).await?;
    let shared = Arc::new(Shared::default());
    let editor = editor::start(
        places.folders()?.state.join("history"),
        shared.clone(),
        colour,
    )?;
    let mut console = Console {
        places,
        hello,
        connection,
        pushes: Some(pushes),
        replies: FuturesUnordered::new(),
        view: View::new(editor.printer, colour),
        shared,
        prompts: editor.prompts,
        is_reading: false,
        cell: Cell::None,
    };
    console
        .connection
        .call(Request::Log { follow: true }, false);
    console.send(Request::Session(SessionRequest {
        action: Action::Start,
        ..SessionRequest::default()
    }));
    console.serve(editor.typed).await
}

impl Console {
    async fn serve(&mut self, mut typed: mpsc::UnboundedReceiver<Typed>) -> Result<ExitCode> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let (mut flush_at, mut explain_at) = (None, None);
        loop {
            self.offer_prompt();
            let now = tokio::time::Instant::now();
            flush_at = self
                .view
                .has_partial_lines()
                .then(|| flush_at.unwrap_or(now + PARTIAL_LINE_WAIT));
            tokio::select! {
                push = async { self.pushes.as_mut()?.recv().await }, if self.pushes.is_some() => self.hear(push),
                Some(reply) = self.replies.next() => self.show_reply(reply),
                Some(typed) = typed.recv() => {
                    if matches!(typed, Typed::End) {
                        self.view.note("The session goes on. `repld` returns to it, and `repld stop` ends it.");
                        return Ok(ExitCode::SUCCESS);
                    }
                    self.obey(typed).await;
                    explain_at = Some(tokio::time::Instant::now() + START_WAIT);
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
    }

    /// The prompt is away while the person's cell runs, unless there is something to answer.
    fn offer_prompt(&mut self) {
        let prompt = match &self.cell {
            _ if self.is_reading => return,
            Cell::Asking(_, prompt) => Some(prompt.clone()),
            _ if !self.shared.gates.lock().is_empty() => None,
            Cell::None if self.replies.is_empty() => None,
            _ => return,
        };
        self.is_reading = self.prompts.send(prompt).is_ok();
    }

    fn is_at_own_gate(&self) -> bool {
        matches!(&self.cell, Cell::Running(own) if self.shared.gates.lock().iter().any(|gate| gate.task_id == *own))
    }

    fn send(&mut self, request: Request) -> u64 {
        let mut pending = self.connection.call(request, false);
        let id = pending.id;
        self.replies
            .push(async move { pending.reply().await.ok() }.boxed_local());
        id
    }

    async fn obey(&mut self, typed: Typed) {
        self.view.can_redraw = false;
        self.is_reading &= matches!(typed, Typed::Complete(..));
        if self.pushes.is_none() && matches!(typed, Typed::Code(_)) {
            match async {
                Connection::reach(&self.places)
                    .await?
                    .introduce(&self.hello)
                    .await
            }
            .await
            {
                Ok((connection, pushes)) => {
                    (self.connection, self.pushes) = (connection, Some(pushes))
                }
                Err(error) => return self.view.note(&error.to_string()),
            }
            self.connection.call(Request::Log { follow: true }, false);
        }
        let exec = |code| {
            Request::Exec(Exec {
                code,
                timeout: f64::MAX,
                session: MAIN.into(),
                parallel: false,
            })
        };
        match typed {
            Typed::Code(text) if let Some(task) = self.shared.clone().asking.lock().take() => {
                self.cell = Cell::Running(task);
                self.send(exec(text));
            }
            Typed::Code(code) if code.trim().is_empty() => {}
            Typed::Code(code) if ["exit()", "quit()", "exit", "quit"].contains(&code.trim()) => {
                self.view
                    .note("[Ctrl-D leaves the console; `repld stop` ends the session]");
            }
            // Behind the person's own cell, which waits at a gate, it can run only beside it.
            Typed::Code(code) if self.is_at_own_gate() => {
                self.send(Request::Exec(Exec {
                    code,
                    timeout: f64::MAX,
                    session: MAIN.into(),
                    parallel: true,
                }));
            }
            Typed::Code(code) => self.cell = Cell::Sent(self.send(exec(code))),
            Typed::Input(text) => {
                if let Cell::Asking(task, _) = std::mem::replace(&mut self.cell, Cell::None) {
                    self.cell = Cell::Running(task);
                    self.send(exec(text));
                }
            }
            Typed::Answer { gate_id, text } => {
                let gate = self
                    .shared
                    .gates
                    .lock()
                    .iter()
                    .find(|gate| gate.gate_id == gate_id)
                    .cloned();
                if gate.is_some_and(|gate| gate.question.read(&text).is_some()) {
                    self.close_gate(&gate_id);
                }
                self.send(Request::AnswerGate {
                    gate_id,
                    text: Some(text),
                });
            }
            Typed::Complete(word, names) => {
                let reply = self.connection.call(Request::Complete(word), false);
                tokio::spawn(async move {
                    let data = { reply }.reply().await.ok().and_then(|reply| reply.data);
                    names.send(
                        data.and_then(|data| serde_json::from_value(data).ok())
                            .unwrap_or_default(),
                    )
                });
            }
            Typed::Interrupt => self.interrupt(),
            Typed::End => {}
        }
    }

    /// The person's own cell if there is one, else whatever holds main.
    fn interrupt(&mut self) {
        let task_id = match std::mem::replace(&mut self.cell, Cell::None) {
            Cell::Sent(call) => return self.connection.withdraw(call),
            Cell::Running(task) | Cell::Asking(task, _) => Some(task),
            Cell::None => None,
        };
        self.cell = task_id.clone().map_or(Cell::None, Cell::Running);
        self.send(Request::Cancel(Cancel {
            task_id,
            ..Cancel::default()
        }));
    }

    /// Returns whether it was open.
    fn close_gate(&mut self, id: &str) -> bool {
        let mut gates = self.shared.gates.lock();
        let Some(place) = gates.iter().position(|gate| gate.gate_id == id) else {
            return false;
        };
        gates.remove(place);
        let next = gates.first().filter(|_| place == 0).cloned();
        drop(gates);
        next.inspect(|gate| self.view.gate(gate, true));
        true
    }

    fn hear(&mut self, push: Option<Push>) {
        match push {
            Some(Push::Activity(activity)) => {
                match (&activity, &self.cell) {
                    (
                        Activity::Started {
                            task_id, own: true, ..
                        },
                        Cell::Sent(_),
                    ) => self.cell = Cell::Running(task_id.clone()),
                    (
                        Activity::Asking {
                            task_id, prompt, ..
                        },
                        Cell::Running(own) | Cell::Asking(own, _),
                    ) if task_id == own => {
                        self.view.forget_partial_line(task_id);
                        return self.cell = Cell::Asking(task_id.clone(), prompt.clone());
                    }
                    (
                        Activity::Ended { task_id, .. },
                        Cell::Running(own) | Cell::Asking(own, _),
                    ) if task_id == own => self.cell = Cell::None,
                    (
                        Activity::Asking {
                            task_id, session, ..
                        },
                        _,
                    ) if session == MAIN => {
                        *self.shared.asking.lock() = Some(task_id.clone());
                        self.view.show(&activity);
                        return self.view.note("[your next line answers it]");
                    }
                    (Activity::Output { task_id, .. } | Activity::Ended { task_id, .. }, _) => {
                        self.shared
                            .asking
                            .lock()
                            .take_if(|asking| asking == task_id);
                    }
                    _ => {}
                }
                self.view.show(&activity);
            }
            Some(Push::GateOpened(gate)) => {
                self.shared.gates.lock().push(gate.clone());
                let is_next = self.shared.gates.lock().len() == 1;
                self.view.gate(&gate, is_next);
            }
            Some(Push::GateClosed(id)) => {
                if self.close_gate(&id) {
                    self.view.note(&format!("[{id} is no longer open]"));
                }
            }
            Some(Push::Event(_) | Push::Terminal(_) | Push::Progress { .. }) => {}
            None => {
                (self.pushes, self.cell) = (None, Cell::None);
                self.shared.gates.lock().clear();
                self.view.note("[the daemon has ended, and with it every session; the next cell starts afresh]");
            }
        }
    }

    /// A task's output comes through the feed, so only what the feed lacks is shown.
    fn show_reply(&mut self, reply: Option<Reply>) {
        let Some(reply) = reply else { return };
        let is_held = reply
            .task
            .as_ref()
            .is_some_and(|task| task.state == TaskState::Queued);
        let is_unusual = reply
            .task
            .as_ref()
            .is_none_or(|task| matches!(task.state, TaskState::Dropped | TaskState::Lost));
        if reply.task.is_none() && !reply.output.starts_with("Nothing is running") {
            self.view.note(&reply.output);
        }
        if is_unusual || is_held || reply.verdict == Verdict::Running {
            self.view.note(&reply.notes.texts().join("\n"));
        }
        // A refusal makes no task, and code that cannot be interrupted must not take the prompt for ever.
        if is_held
            || reply.verdict == Verdict::Running
            || (reply.task.is_none() && reply.verdict != Verdict::Ok)
        {
            self.cell = Cell::None;
        }
    }
}
