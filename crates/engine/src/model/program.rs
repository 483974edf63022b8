//! A driver with no process, which does what each input's script says.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use repld_session::{
    Asking, Command, Commands, Driver, Error, Exit, Input, Lane, Launch, Observer, Outcome, Report,
    Signal, TaskId, at,
};
use tokio::time::Instant;

use super::ledger::{Ledger, Script};

pub struct Scripted {
    is_terminal: bool,
    ledger: Arc<Mutex<Ledger>>,
    jobs: BTreeMap<TaskId, Job>,
    /// The task that keeps the program from taking the next input.
    busy_with: Option<TaskId>,
    exit: (Instant, Exit),
}

struct Job {
    script: Script,
    /// What it has yet to report, the next thing last.
    signals: Vec<Signal>,
    /// `None` while it waits for an answer, or hangs.
    due: Option<Instant>,
}

impl Scripted {
    pub fn new(is_terminal: bool, ledger: &Arc<Mutex<Ledger>>) -> Self {
        if is_terminal {
            ledger.lock().launch_terminal();
        }
        let lifetime = Duration::from_millis(ledger.lock().random.u64(..8000));
        Self {
            is_terminal,
            ledger: ledger.clone(),
            jobs: BTreeMap::new(),
            busy_with: None,
            exit: (Instant::now() + lifetime, Exit::Failed("a crash".into())),
        }
    }

    fn within(&self, milliseconds: u64) -> Instant {
        Instant::now() + Duration::from_millis(self.ledger.lock().random.u64(..milliseconds))
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Run { task, input, lane } => self.begin(task, &input, lane),
            Command::Answer { task, text } => {
                self.ledger.lock().answer(task, text.parse().unwrap());
                let due = self.within(40);
                let job = self.jobs.get_mut(&task).unwrap();
                assert!(
                    job.due.replace(due).is_none(),
                    "{task} was answered, but had not asked"
                );
            }
            Command::Interrupt(task) => {
                let due = self.within(40);
                if let Some(job) = self
                    .jobs
                    .get_mut(&task)
                    .filter(|job| job.script != Script::Hang)
                {
                    job.signals = vec![Signal::Done {
                        task,
                        outcome: Outcome::Cancelled,
                    }];
                    job.due = Some(due);
                }
            }
            Command::Stop { .. } => self.exit = (self.within(100).min(self.exit.0), Exit::Stopped),
            _ => {}
        }
    }

    fn begin(&mut self, task: TaskId, input: &Input, lane: Lane) {
        let is_in_front = lane == Lane::Front;
        if is_in_front {
            assert_eq!(
                self.busy_with.replace(task),
                None,
                "{task} came while another ran"
            );
        }
        let script = match input {
            Input::Code(text) => {
                self.ledger
                    .lock()
                    .run(task, text.parse().unwrap(), self.is_terminal, is_in_front)
            }
            _ => Script::Succeed,
        };
        let done = |outcome| Signal::Done { task, outcome };
        let ask = || Signal::WantsInput {
            task,
            asking: Asking::Question,
            prompt: None,
            is_inherited: false,
        };
        let signals = match script {
            Script::Succeed | Script::Hang => vec![done(Outcome::Ok)],
            Script::Fail => vec![done(Outcome::Error)],
            Script::Ask => vec![done(Outcome::Ok), ask(), ask()],
            Script::Await => vec![done(Outcome::Ok), Signal::Suspended { task }],
        };
        let due = (script != Script::Hang).then(|| self.within(40));
        self.jobs.insert(
            task,
            Job {
                script,
                signals,
                due,
            },
        );
    }

    fn step(&mut self, task: TaskId, observer: &dyn Observer) {
        let much_later = self.within(1000);
        let job = self.jobs.get_mut(&task).unwrap();
        let signal = job.signals.pop().unwrap();
        job.due = matches!(signal, Signal::Suspended { .. }).then_some(much_later);
        if matches!(signal, Signal::Done { .. }) {
            self.jobs.remove(&task);
        }
        if !matches!(signal, Signal::WantsInput { .. }) {
            self.busy_with.take_if(|busy| *busy == task);
        }
        observer.report(Report::Output {
            task,
            bytes: b"output\n",
        });
        observer.report(Report::Signal(signal));
    }
}

impl Driver for Scripted {
    async fn run(
        mut self,
        _: Launch,
        mut commands: Commands,
        observer: &dyn Observer,
    ) -> Result<Exit, Error> {
        observer.report(Report::Ready {
            pid: 0,
            program: "scripted".into(),
        });
        loop {
            let next = self
                .jobs
                .iter()
                .filter_map(|(task, job)| Some((job.due?, *task)))
                .min();
            tokio::select! {
                biased;
                Some(command) = commands.recv() => self.obey(command),
                () = at(Some(self.exit.0)) => break,
                () = at(next.map(|(due, _)| due)) => self.step(next.unwrap().1, observer),
            }
        }
        if matches!(self.exit.1, Exit::Failed(_)) {
            self.ledger.lock().count("crash");
        }
        Ok(self.exit.1)
    }
}
