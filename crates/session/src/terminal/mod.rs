//! Any program that talks to a terminal.
//!
//! Output is always drained. After each piece of it, and at growing intervals, the driver looks at
//! whether the program wants input: by marks in its prompt where we could put some, else by what
//! the kernel says that it is blocked on, together with the text before the cursor. Once it does,
//! nothing is polled.

mod continuation;
mod conversation;
mod dialect;
mod display;
mod echo;
mod escapes;
mod keys;
mod knowledge;
mod line_drawing;
mod look;
mod picture;
mod prompts;
mod pty;
mod queries;
pub mod r;
mod readiness;
mod reading;
mod redraw;
mod scanner;
mod screen_log;
mod session;
mod size;
mod statement;
mod task;
mod transcript;
mod typed_ahead;
mod waiting;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use conversation::Conversation;
use dialect::{Plain, Rules};
use prompts::Prompts;
use pty::Pty;
use reading::Reading;
use session::Session;
pub use size::Size;
use transcript::Transcript;

use crate::tree::Tree;
use crate::{Commands, Driver, Error, Exit, Launch, Observer, Report, aside};

#[derive(Clone)]
pub struct Terminal {
    pub command: Vec<String>,
    pub prompt: Option<String>,
    /// A file for all that the terminal shows.
    pub transcript: Option<PathBuf>,
    pub size: Size,
    pub dialect: Dialect,
}

/// What the driver knows of the program's language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// Nothing: its prompts are learned by watching it.
    #[default]
    Plain,
    /// The command is [`r::command`].
    R,
}

impl Dialect {
    /// The dialect may add to the program's environment, and to its descriptors.
    fn open(
        self,
        environment: &mut BTreeMap<String, String>,
        descriptors: &mut Vec<OwnedFd>,
    ) -> io::Result<Box<dyn Rules>> {
        Ok(match self {
            Self::Plain => Box::new(Plain::default()),
            Self::R => {
                let (rules, pipe) = r::R::open(environment)?;
                descriptors.push(pipe);
                Box::new(rules)
            }
        })
    }
}

impl Driver for Terminal {
    async fn run(
        self,
        mut launch: Launch,
        mut commands: Commands,
        observer: &dyn Observer,
    ) -> Result<Exit, Error> {
        describe_terminal(&mut launch.environment);
        let mut command: Vec<OsString> = self.command.iter().map(Into::into).collect();
        if let Some(program) = command.first_mut() {
            *program = aside(|| launch.find(Path::new(program), ""))?.into();
        }
        let transcript = self.transcript.map(Transcript::create).transpose()?;
        let pty = Pty::open(self.size, self.dialect == Dialect::R)?;
        let mut descriptors = pty.descriptors()?;
        let rules = self
            .dialect
            .open(&mut launch.environment, &mut descriptors)?;
        let mut tree = Tree::spawn(&command, &launch, descriptors)?;
        commands.guard_with(tree.guard());
        if let Some(pid) = tree.program().await {
            let program = rules.name(&self.command);
            observer.report(Report::Ready { pid, program });
        }
        let reading = Reading::new(observer, transcript, self.size);
        let prompts = Prompts::new(self.prompt.filter(|prompt| !prompt.trim().is_empty()));
        let conversation = Conversation::new(pty, reading, prompts, rules);
        Ok(Session::new(conversation, tree, self.size)
            .run(commands)
            .await)
    }
}

/// Makes the client's environment fit our terminal.
fn describe_terminal(environment: &mut BTreeMap<String, String>) {
    environment.retain(|name, _| !knowledge::REMOVED_VARIABLES.contains(&name.as_str()));
    for (name, value) in knowledge::ENVIRONMENT {
        environment.insert(name.to_string(), value.to_string());
    }
    // MCP clients strip this, and line editors then mangle all but ASCII.
    environment
        .entry("LANG".into())
        .or_insert_with(|| "C.UTF-8".into());
}
