//! Python sessions: the user's interpreter runs the worker in `worker/`, and this driver talks to it.
//!
//! | Descriptor | Carries |
//! |---|---|
//! | 1 and 2 | output: raw bytes from C code and children, [frames](frames) from Python |
//! | 3 | control messages both ways, as JSON lines, read by a thread of the worker |
//! | 4 | cells, read by the main thread |
//! | 5 | numbers of tasks to interrupt, read by a signal handler |
//! | 6 | the worker's source, at start |

mod checkpoints;
mod frames;
mod interpreter;
mod interrupts;
mod message;
mod output_pipe;
mod source;
mod worker;

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::StreamExt;
pub use interpreter::{find, project_interpreter};
use message::Message;
use output_pipe::OutputPipe;
use serde_json::json;
use tokio::time::Instant;
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};
use worker::Worker;

use crate::processes::interrupt_signal;
use crate::socket::Writer;
use crate::tree::Tree;
use crate::{Command, Commands, Driver, Error, Exit, Input, Launch, Observer, Report, at};

/// Time for `atexit` handlers and open files when a session is stopped.
const EXIT_GRACE: Duration = Duration::from_secs(1);
/// Room for a large image or event, and a bound on what a worker can make the daemon hold.
const MAX_MESSAGE: usize = 64 << 20;

pub struct Python {
    pub interpreter: PathBuf,
    pub project: PathBuf,
    pub gist_folders: Vec<PathBuf>,
    /// `sys.exit()` ends the session, where it is otherwise only reported.
    pub can_exit: bool,
}

impl Driver for Python {
    async fn run(
        self,
        mut launch: Launch,
        mut commands: Commands,
        observer: &dyn Observer,
    ) -> Result<Exit, Error> {
        let (output, output_end) = OutputPipe::open()?;
        let (control, control_end) = std::os::unix::net::UnixStream::pair()?;
        let (cells_end, cells) = io::pipe()?;
        let (interrupts_end, interrupts) = io::pipe()?;
        let (source_end, source) = io::pipe()?;
        rustix::io::ioctl_fionbio(&interrupts, true)?;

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
        let mut tree = Tree::spawn(&command, &launch, descriptors)?;
        let settings = json!({
            "project": self.project,
            "gist_folders": self.gist_folders,
            "can_exit": self.can_exit,
            "magic": output.magic(),
            "signal": interrupt_signal().as_raw(),
        });
        Writer::new(source.into())?.send_bytes(source::bundle(&settings));

        let (incoming, control) = crate::socket::split(control)?;
        let mut incoming = FramedRead::new(
            incoming,
            AnyDelimiterCodec::new_with_max_length(vec![b'\n'], vec![], MAX_MESSAGE),
        );
        let mut worker = Worker::new(
            observer,
            output,
            control,
            Writer::new(cells.into())?,
            interrupts,
        );

        let (mut stop_at, mut has_crashed) = (None, false);
        let exit = loop {
            tree.memory.set_busy(worker.is_busy());
            let (repeat_due, survivors_due) = (
                worker.interrupts.repeat_due(),
                worker.interrupts.survivors_due(),
            );
            let exit = tokio::select! {
                command = commands.recv() => match command {
                    Some(Command::Stop { force: false }) if has_crashed => break Exit::Stopped,
                    Some(Command::Stop { force: false }) => {
                        worker.ask_to_exit();
                        stop_at = Some(Instant::now() + EXIT_GRACE);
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
                Some(line) = incoming.next() => match line.map(|line| Message::parse(&line)) {
                    Ok(Some(message)) => worker.hear(message.with_image_fitted().await, Some(&mut tree)),
                    Ok(None) => None,
                    Err(_) => {
                        // After an error the reader yields one `None`, which would leave it unpolled from here on.
                        incoming.next().await;
                        worker.say_in_front("[a message from Python passed 64 MiB, or was cut off, and is lost]\n");
                        None
                    }
                },
                () = worker.output.pump(observer) => None,
                exit = tree.ending() => Some(exit),
                () = at(stop_at) => break Exit::Stopped,
                () = at(repeat_due) => {
                    worker.repeat_interrupt();
                    None
                }
                () = at(survivors_due) => {
                    worker.name_survivors();
                    None
                }
            };
            let Some(exit) = exit else { continue };
            let spared = worker.checkpoints.pids();
            if stop_at.is_some() || spared.is_empty() || has_crashed {
                break if stop_at.is_some() {
                    Exit::Stopped
                } else {
                    exit
                };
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
