//! The commands that a driver obeys. In a sandbox, each input first waits for its guard.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use repld_sandbox::{Guard, Running};
use tokio::sync::mpsc;

use crate::{Command, Input, Observer, Outcome, Report, Signal, TaskId};

pub struct Commands {
    receiver: mpsc::UnboundedReceiver<Command>,
    ends: Arc<Ends>,
    guard: Option<Guard>,
    /// Commands that have come and are not yet passed on, in order.
    held: VecDeque<Command>,
    /// For the first of those.
    settling: Option<BoxFuture<'static, Result<(), String>>>,
}

/// Passes reports on, and notes which inputs have ended.
pub(crate) struct Ends {
    observer: Arc<dyn Observer>,
    running: Mutex<HashMap<TaskId, Running>>,
}

impl Observer for Ends {
    fn report(&self, report: Report<'_>) {
        match &report {
            Report::Signal(Signal::Done { task, .. }) => drop(self.running.lock().remove(task)),
            Report::Crashed(_) | Report::Exited(_) => self.running.lock().clear(),
            _ => {}
        }
        self.observer.report(report);
    }
}

impl Commands {
    /// Also returns the observer that the driver must report to.
    pub(crate) fn new(
        receiver: mpsc::UnboundedReceiver<Command>,
        observer: Arc<dyn Observer>,
    ) -> (Self, Arc<Ends>) {
        let ends = Arc::new(Ends {
            observer,
            running: Mutex::default(),
        });
        let commands = Self {
            receiver,
            ends: ends.clone(),
            guard: None,
            held: VecDeque::new(),
            settling: None,
        };
        (commands, ends)
    }

    /// A driver calls this with its tree's guard, before it takes a command.
    pub(crate) fn guard_with(&mut self, guard: Option<Guard>) {
        self.guard = guard;
    }

    /// `None` once the session's handle has been dropped. Cancel-safe.
    pub async fn recv(&mut self) -> Option<Command> {
        let Some(guard) = self.guard.clone() else {
            return self.receiver.recv().await;
        };
        loop {
            let Some(settling) = &mut self.settling else {
                let command = match self.held.pop_front() {
                    Some(command) => command,
                    None => self.receiver.recv().await?,
                };
                match self.begin(command, &guard) {
                    Some(command) => return Some(command),
                    None => continue,
                }
            };
            let command = tokio::select! {
                biased;
                verdict = settling => self.release(verdict),
                command = self.receiver.recv() => self.hear_meanwhile(command?),
            };
            if command.is_some() {
                return command;
            }
        }
    }

    /// Returns the command if it need not wait.
    fn begin(&mut self, command: Command, guard: &Guard) -> Option<Command> {
        let Command::Run { task, input, .. } = &command else {
            return Some(command);
        };
        let running = guard.begin_input();
        let mut all = self.ends.running.lock();
        match input {
            // The program runs already, or none of its code will.
            Input::Start => drop(all.insert(*task, running)),
            Input::Checkpoint => {}
            Input::Rollback(_) => all.clear(),
            _ => {
                all.insert(*task, running);
                let guard = guard.clone();
                self.settling = Some(async move { guard.settle().await }.boxed());
                self.held.push_front(command);
                return None;
            }
        }
        Some(command)
    }

    fn release(&mut self, verdict: Result<(), String>) -> Option<Command> {
        self.settling = None;
        match (self.held.pop_front()?, verdict) {
            (Command::Run { task, .. }, Err(text)) => {
                self.ends
                    .report(Report::Signal(Signal::Remark { task, text }));
                self.end(task, Outcome::Refused);
                None
            }
            (command, _) => Some(command),
        }
    }

    /// The search of a large project can take seconds, which a cancel or a stop does not wait for.
    fn hear_meanwhile(&mut self, command: Command) -> Option<Command> {
        let place_of = |wanted: TaskId| {
            let mut held = self.held.iter();
            held.position(|it| matches!(it, Command::Run { task, .. } if *task == wanted))
        };
        match command {
            Command::Stop { .. } => {
                self.settling = None;
                self.held.clear();
                return Some(command);
            }
            Command::Interrupt(task) => {
                let Some(place) = place_of(task) else {
                    return Some(command);
                };
                self.held.remove(place);
                if place == 0 {
                    self.settling = None;
                }
                self.end(task, Outcome::Cancelled);
            }
            command => self.held.push_back(command),
        }
        None
    }

    fn end(&self, task: TaskId, outcome: Outcome) {
        let done = Signal::Done { task, outcome };
        self.ends.report(Report::Signal(done));
    }
}
