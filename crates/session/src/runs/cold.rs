//! Runs a command with no template, under a keeper of its own.

use std::ffi::OsString;
use std::fs::File;
use std::io::IsTerminal;
use std::os::fd::OwnedFd;

use rustix::process::{Pid, Signal};

use super::{Job, Signals, is_for_group};
use crate::tree::Tree;
use crate::{Error, Exit};

/// A keeper would make a terminal on stdin its program's own, and this one is the caller's.
const WITH_TERMINAL: [&str; 4] = ["/bin/sh", "-c", r#"exec "$@" <&3 3<&-"#, "sh"];

/// Also returns the tree, in which the command may have left processes.
pub async fn run(job: Job, signals: &mut Signals) -> Result<(Exit, Tree), Error> {
    let standard = job.descriptors.into_iter().take(3);
    let mut descriptors: Vec<OwnedFd> = standard.map(|(_, descriptor)| descriptor).collect();
    let mut words: Vec<OsString> = job.command.words().iter().map(Into::into).collect();
    if let Some(input) = descriptors.first_mut().filter(|input| input.is_terminal()) {
        let terminal = std::mem::replace(input, File::open("/dev/null")?.into());
        descriptors.push(terminal);
        words.splice(..0, WITH_TERMINAL.map(Into::into));
    }
    let mut tree = Tree::spawn(&words, &job.launch, descriptors)?;
    tree.memory.set_busy(true);
    let _running = tree.guard().map(|guard| guard.begin_input());
    let program = tree.program().await.inspect(|pid| (job.on_start)(*pid));
    let program = program.and_then(Pid::from_raw);
    loop {
        tokio::select! {
            exit = tree.ending() => return Ok((exit, tree)),
            signal = signals.recv() => match (signal, program) {
                (Some(signal), Some(pid)) => pass_on(signal, pid),
                (Some(_), None) => {}
                (None, _) => return Ok((Exit::Stopped, tree)),
            },
        }
    }
}

fn pass_on(signal: Signal, pid: Pid) {
    let sent = if is_for_group(signal) {
        rustix::process::kill_process_group(pid, signal)
    } else {
        rustix::process::kill_process(pid, signal)
    };
    if let Err(error) = sent {
        tracing::debug!(%error, "a run had ended before its signal");
    }
}
