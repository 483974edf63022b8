//! Serves a session from its worker's start until all its processes have gone.

use std::time::Duration;

use super::incoming::Incoming;
use super::worker::Worker;
use crate::tree::Tree;
use crate::{Command, Commands, Exit, Input, Observer, Report, at};

/// Time for `atexit` handlers and open files when a session is stopped.
const EXIT_GRACE: Duration = Duration::from_secs(1);

pub async fn serve(
    mut tree: Tree,
    mut worker: Worker<'_>,
    mut incoming: Incoming,
    mut commands: Commands,
    observer: &dyn Observer,
) -> Exit {
    let mut has_crashed = false;
    let mut is_rolling_back = false;
    let exit = loop {
        tree.memory.set_busy(worker.is_busy());
        let follow_up_due = worker.follow_up_due();
        let (output, handover) = worker.output_and_handover();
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
                    tree.follow_none();
                    let begun = worker.roll_back(task, checkpoint);
                    is_rolling_back = begun.is_ok();
                    begun.map(|new| incoming = new).err().map(Exit::Failed)
                }
                Some(command) => {
                    worker.obey(command);
                    None
                }
            },
            verdict = handover.verdict(), if is_rolling_back => {
                is_rolling_back = false;
                verdict.err().map(Exit::Failed)
            }
            heard = incoming.next() => worker.hear(heard, Some(&mut tree)),
            length = output.pump(observer) => {
                tree.note_shown(length);
                None
            }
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
        let spared = worker.checkpoint_pids();
        if tree.is_stopping() {
            break tree.stopped();
        }
        if spared.is_empty() || has_crashed || tree.has_lost_keeper() {
            break exit;
        }
        has_crashed = true;
        is_rolling_back = false;
        tree.kill_all_but(&spared);
        tree.follow_none();
        worker.hear_the_rest(&mut incoming);
        worker.forget_process();
        observer.report(Report::Crashed(exit));
    };
    tree.kill().await;
    worker.hear_the_rest(&mut incoming);
    exit
}
