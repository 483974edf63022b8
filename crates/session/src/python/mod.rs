//! Python sessions: the user's interpreter runs `worker/`, and this driver talks to it.
//!
//! | Descriptor | Carries |
//! |---|---|
//! | 1 and 2 | output: raw bytes from C code and children, [frames](frames) from Python |
//! | 3 | control messages both ways, as JSON lines, read by a thread of the worker |
//! | 4 | cells, read by the main thread |
//! | 5 | numbers of tasks to interrupt, read by a signal handler; and back, [stacks](whereabouts) |
//! | 6 | [descriptors](handover), for [copies] and for `pull` |
//! | 7 | the worker's source, at start |

mod channels;
mod children;
mod copies;
mod frames;
mod handover;
mod incoming;
mod interpreter;
mod interrupts;
mod message;
mod offshoot;
mod output_pipe;
mod pool_workers;
mod serving;
pub(crate) mod source;
mod whereabouts;
mod worker;

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use channels::Channels;
pub use copies::are_supported as can_be_copied;
use incoming::Incoming;
pub use interpreter::{activate, find, project_interpreter};
pub use offshoot::Offshoot;
use output_pipe::OutputPipe;
use serde_json::json;
use worker::Worker;

use crate::processes::{interrupt_signal, stack_signal};
use crate::tree::Tree;
use crate::{Commands, Driver, Error, Exit, Launch, Observer, family};

pub struct Python {
    pub interpreter: PathBuf,
    pub project: PathBuf,
    pub gist_folders: Vec<PathBuf>,
    /// `sys.exit()` ends the session, where it is otherwise only reported.
    pub can_exit: bool,
    /// For the worker's bytecode, as compiling that is a quarter of a start.
    pub cache: Option<PathBuf>,
}

impl Python {
    fn spawn(
        self,
        mut launch: Launch,
        observer: &dyn Observer,
    ) -> Result<(Tree, Worker<'_>, Incoming), Error> {
        let (output, output_end) = OutputPipe::open()?;
        let (channels, incoming, channel_ends) = Channels::open()?;
        let (source_end, source) = io::pipe()?;

        interpreter::activate(&self.interpreter, &mut launch.environment);
        // `-u` also unbuffers C's stdio.
        let command = [
            self.interpreter.into(),
            "-u".into(),
            "-c".into(),
            source::LOADER.into(),
        ];
        let input = File::open("/dev/null")?.into();
        let mut descriptors: Vec<OwnedFd> = vec![input, output_end.try_clone()?, output_end];
        descriptors.extend(channel_ends);
        descriptors.push(source_end.into());
        let tree = Tree::spawn(&command, &launch, descriptors)?;
        let settings = json!({
            "project": self.project,
            "gist_folders": self.gist_folders,
            "can_exit": self.can_exit,
            "memory_limit": launch.memory_limit,
            "keeper": family::keeper_path(launch.sandbox.is_some())?.to_string_lossy(),
            "magic": output.magic(),
            "signal": interrupt_signal().as_raw(),
            "stack_signal": stack_signal().as_raw(),
        });
        // Unconfined sessions run what is there, so a sandbox hides it.
        let cache = self.cache.filter(|_| launch.sandbox.is_none());
        source::send(source, "repld.core.worker", &settings, cache.as_deref())?;

        let worker = Worker::new(observer, output, channels, tree.family().clone());
        Ok((tree, worker, incoming))
    }
}

impl Driver for Python {
    async fn run(
        self,
        launch: Launch,
        mut commands: Commands,
        observer: &dyn Observer,
    ) -> Result<Exit, Error> {
        let (tree, worker, incoming) = self.spawn(launch, observer)?;
        commands.guard_with(tree.guard());
        Ok(serving::serve(tree, worker, incoming, commands, observer).await)
    }
}
