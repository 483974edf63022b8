//! Python sessions: the user's interpreter runs `worker/`, and this driver talks to it.
//!
//! | Descriptor | Carries |
//! |---|---|
//! | 1 and 2 | output: raw bytes from C code and children, [frames](frames) from Python |
//! | 3 | control messages both ways, as JSON lines, read by a thread of the worker |
//! | 4 | cells, read by the main thread |
//! | 5 | numbers of tasks to interrupt, read by a signal handler; and back, [stacks](whereabouts) |
//! | 6 | the worker's source, at start |

mod checkpoints;
mod children;
mod frames;
mod incoming;
mod interpreter;
mod interrupts;
mod message;
mod output_pipe;
pub(crate) mod source;
mod whereabouts;
mod worker;

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use incoming::Incoming;
pub(crate) use interpreter::activate;
pub use interpreter::{find, project_interpreter};
use output_pipe::OutputPipe;
use serde_json::json;
use worker::Worker;

use crate::processes::{interrupt_signal, stack_signal};
use crate::socket::Writer;
use crate::tree::Tree;
use crate::{Command, Commands, Driver, Error, Exit, Input, Launch, Observer, Report, at};

/// Time for `atexit` handlers and open files when a session is stopped.
const EXIT_GRACE: Duration = Duration::from_secs(1);

pub struct Python {
    pub interpreter: PathBuf,
    pub project: PathBuf,
    pub gist_folders: Vec<PathBuf>,
    /// `sys.exit()` ends the session, where it is otherwise only reported.
    pub can_exit: bool,
}

impl Python {
    fn spawn(
        self,
        mut launch: Launch,
        observer: &dyn Observer,
    ) -> Result<(Tree, Worker<'_>, Incoming), Error> {
        let (output, output_end) = OutputPipe::open()?;
        let (control, control_end) = UnixStream::pair()?;
        let (cells_end, cells) = io::pipe()?;
        let (interrupts_end, interrupts) = UnixStream::pair()?;
        let (source_end, source) = io::pipe()?;
        interrupts.set_nonblocking(true)?;

        interpreter::activate(&self.interpreter, &mut launch.environment);
        // `-u` also unbuffers C's stdio.
        let command = [
            self.interpreter.into(),
            "-u".into(),
            "-c".into(),
            source::LOADER.into(),
        ];
        let descriptors: Vec<OwnedFd> = vec![
            File::open("/dev/null")?.into(),
            output_end.try_clone()?,
            output_end,
            control_end.into(),
            cells_end.into(),
            interrupts_end.into(),
            source_end.into(),
        ];
        let tree = Tree::spawn(&command, &launch, descriptors)?;
        let settings = json!({
            "project": self.project,
            "gist_folders": self.gist_folders,
            "can_exit": self.can_exit,
            "memory_limit": launch.memory_limit,
            "magic": output.magic(),
            "signal": interrupt_signal().as_raw(),
            "stack_signal": stack_signal().as_raw(),
        });
        Writer::new(source.into())?.send_bytes(source::bundle(&settings));

        let (incoming, control) = crate::socket::split(control)?;
        let cells = Writer::new(cells.into())?;
        let worker = Worker::new(observer, output, control, cells, interrupts);
        Ok((tree, worker, Incoming::new(incoming)))
    }
}

impl Driver for Python {
    async fn run(
        self,
        launch: Launch,
        mut commands: Commands,
        observer: &dyn Observer,
    ) -> Result<Exit, Error> {
        let (mut tree, mut worker, mut incoming) = self.spawn(launch, observer)?;
        commands.guard_with(tree.guard());
        let mut has_crashed = false;
        let exit = loop {
            tree.memory.set_busy(worker.is_busy());
            let follow_up_due = worker.follow_up_due();
            let exit = tokio::select! {
                command = commands.recv() => match command {
                    Some(Command::Stop { force: false }) if has_crashed => break Exit::Stopped,
                    Some(Command::Stop { force: false }) => {
                        worker.ask_to_exit();
                        tree.expect_exit(EXIT_GRACE);
                        None
                    }
                    Some(Command::Stop { force: true }) => Some(Exit::Stopped),
                    None => break Exit::Stopped,
                    Some(Command::Run { task, input: Input::Rollback(checkpoint), .. }) => {
                        has_crashed = false;
                        tree.follow(0);
                        worker.roll_back(task, checkpoint)
                    }
                    Some(command) => {
                        worker.obey(command);
                        None
                    }
                },
                heard = incoming.next() => worker.hear(heard, Some(&mut tree)),
                () = worker.output.pump(observer) => None,
                exit = tree.ending() => match exit {
                    Exit::OutOfMemory { .. } if worker.free_memory() => {
                        tree.memory.start_over();
                        None
                    }
                    exit => Some(exit),
                },
                () = at(follow_up_due) => {
                    worker.follow_up();
                    None
                }
            };
            let Some(exit) = exit else { continue };
            let spared = worker.checkpoints.pids();
            if tree.is_stopping() {
                break tree.stopped();
            }
            if spared.is_empty() || has_crashed || tree.has_lost_keeper() {
                break exit;
            }
            has_crashed = true;
            tree.kill_all_but(&spared);
            tree.follow(0);
            worker.hear_the_rest(&mut incoming);
            worker.forget_process();
            observer.report(Report::Crashed(exit));
        };
        tree.kill().await;
        worker.hear_the_rest(&mut incoming);
        Ok(exit)
    }
}
