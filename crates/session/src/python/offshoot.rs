//! The driver of a session that begins as a copy of another.

use tokio::sync::oneshot;

use super::copies::Seed;
use super::serving::serve;
use super::worker::Worker;
use crate::tree::Tree;
use crate::{Command, Commands, CopyReply, Driver, Error, Exit, Launch, Observer, Source};

pub struct Offshoot(oneshot::Receiver<CopyReply>);

impl Offshoot {
    /// The command is for the session that is to be copied.
    pub fn of(source: Source) -> (Self, Command) {
        let (reply, seed) = oneshot::channel();
        (Self(seed), Command::Copy { source, reply })
    }
}

impl Driver for Offshoot {
    /// Of `launch`, only the memory limit counts. The rest is as its source has it.
    async fn run(
        self,
        launch: Launch,
        mut commands: Commands,
        observer: &dyn Observer,
    ) -> Result<Exit, Error> {
        let seed: Seed = match self.0.await {
            Ok(Ok(seed)) => *seed.downcast().expect("only this driver makes copies"),
            Ok(Err(reason)) => return Ok(Exit::Refused(reason)),
            Err(_) => return Ok(Exit::Refused("its source has ended".into())),
        };
        let family = seed.member.family.clone();
        commands.guard_with(family.guard());
        let mut worker = Worker::new(observer, seed.output, seed.channels, family);
        let verdict = loop {
            tokio::select! {
                verdict = worker.verdict() => break verdict,
                command = commands.recv() => match command {
                    None | Some(Command::Stop { .. }) => return Ok(Exit::Stopped),
                    Some(command) => worker.obey(command),
                },
            }
        };
        drop(seed.wish);
        let pid = match verdict {
            Ok(pid) => pid,
            Err(reason) => return Ok(Exit::Refused(reason)),
        };
        match Tree::adopt(pid, seed.lifeline, seed.member, launch.memory_limit).await? {
            Some(tree) => Ok(serve(tree, worker, seed.incoming, commands, observer).await),
            None => Ok(Exit::Refused("the copy ended as it started".into())),
        }
    }
}
