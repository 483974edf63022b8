//! What a session runs, and what that can do.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use repld_session::python::{self, Python, project_interpreter};
use repld_session::terminal::{Dialect, Size, Terminal, r};
use repld_session::{Launch, Observer};

use crate::api::{Front, Hello, Language, MAIN, R, Wanted};
use crate::clients::Caller;
use crate::error::Error;
use crate::folders::Folders;

/// All that it takes to start a session's process.
pub struct Spec {
    pub program: Program,
    pub launch: Launch,
    pub starter: Arc<Caller>,
}

#[derive(Clone)]
pub enum Program {
    Python {
        interpreter: PathBuf,
        /// A person named the interpreter, so a restart does not look for one again.
        is_chosen: bool,
    },
    R(PathBuf),
    Terminal(Terminal),
    Run(repld_session::runs::Run),
}

/// The engine asks these, and never which kind of program it has.
#[derive(Clone, Copy)]
pub struct Abilities {
    pub language: Language,
    /// It can run an input beside the one in front.
    pub has_side_thread: bool,
    pub has_checkpoints: bool,
    /// It takes keys, and its start is a task, since that has output and may ask questions.
    pub has_screen: bool,
    pub variables: Variables,
    /// It can say where a running task's code is.
    pub tells_whereabouts: bool,
    /// Input starts it again once it has ended. Whether to run an arbitrary command again is for
    /// the client to decide.
    pub starts_on_use: bool,
    /// It is there for one task, and has no state whose loss would be news.
    pub is_one_off: bool,
}

/// When a program can list its variables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variables {
    Never,
    WhenIdle,
    Always,
}

impl Program {
    pub fn abilities(&self) -> Abilities {
        match self {
            Self::Python { .. } => Abilities {
                language: Language::Python,
                has_side_thread: true,
                has_checkpoints: true,
                has_screen: false,
                variables: Variables::Always,
                tells_whereabouts: true,
                starts_on_use: true,
                is_one_off: false,
            },
            Self::R(_) => Abilities {
                language: Language::R,
                has_side_thread: false,
                has_checkpoints: false,
                has_screen: true,
                variables: Variables::WhenIdle,
                tells_whereabouts: false,
                starts_on_use: true,
                is_one_off: false,
            },
            Self::Terminal(_) => Abilities {
                language: Language::Other,
                has_side_thread: false,
                has_checkpoints: false,
                has_screen: true,
                variables: Variables::Never,
                tells_whereabouts: false,
                starts_on_use: false,
                is_one_off: false,
            },
            Self::Run(_) => Abilities {
                language: Language::Other,
                has_side_thread: false,
                has_checkpoints: false,
                has_screen: false,
                variables: Variables::Never,
                tells_whereabouts: false,
                starts_on_use: false,
                is_one_off: true,
            },
        }
    }

    /// Looks for it on disk. What is not asked for stays as it was in `previous`.
    pub fn find(
        name: &str,
        wanted: Option<&Wanted>,
        previous: Option<&Self>,
        hello: &Hello,
        launch: &Launch,
        project: &Path,
    ) -> Result<Self, Error> {
        let asked = match (wanted, previous) {
            (Some(Wanted::Terminal { .. } | Wanted::R(_)), _) if name == MAIN => {
                return Err(Error::BadArguments(
                    "main is the Python session. Give this one another name.",
                ));
            }
            (
                Some(Wanted::Terminal {
                    command,
                    prompt,
                    transcript,
                    size,
                }),
                _,
            ) => {
                let program = command
                    .first()
                    .ok_or(Error::BadArguments("The command is empty."))?;
                launch.find(Path::new(program), "")?;
                return Ok(Self::Terminal(Terminal {
                    command: command.clone(),
                    prompt: prompt.clone(),
                    transcript: transcript.clone(),
                    size: size.unwrap_or_default(),
                    dialect: Dialect::Plain,
                }));
            }
            (Some(Wanted::R(asked)), _) => return Ok(Self::R(r::find(launch, asked.as_deref())?)),
            (None, None) if name == R => return Ok(Self::R(r::find(launch, None)?)),
            (None, Some(same @ (Self::Terminal(_) | Self::R(_)))) => return Ok(same.clone()),
            (Some(Wanted::Python(asked)), _) => asked.as_ref(),
            (None, _) => None,
        };
        let (last_used, was_chosen) = match previous {
            Some(Self::Python {
                interpreter,
                is_chosen,
            }) => (Some(interpreter), *is_chosen),
            _ => (None, false),
        };
        let kept = last_used.filter(|_| was_chosen);
        // A bridge's --python is for main and for new sessions, not for one that was given its own.
        let named = match name {
            MAIN => asked.or(hello.python.as_ref()).or(kept),
            _ => asked.or(kept).or(hello.python.as_ref()),
        };
        let found = named
            .cloned()
            .or_else(|| project_interpreter(project, &hello.environment))
            .or_else(|| last_used.filter(|path| path.exists()).cloned());
        Ok(Self::Python {
            interpreter: python::find(launch, found)?,
            is_chosen: named.is_some(),
        })
    }

    /// A path, or a name to look up.
    pub fn executable(&self) -> &Path {
        match self {
            Self::Python { interpreter, .. } | Self::R(interpreter) => interpreter,
            Self::Terminal(terminal) => terminal.command.first().map_or("".as_ref(), Path::new),
            Self::Run(run) => Path::new(&run.command.words()[0]),
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Python { interpreter, .. } | Self::R(interpreter) => {
                interpreter.display().fmt(formatter)
            }
            Self::Terminal(terminal) => shell_words::join(&terminal.command).fmt(formatter),
            Self::Run(run) => shell_words::join(run.command.words()).fmt(formatter),
        }
    }
}

impl Spec {
    /// Whether it runs what is asked for. This may look at the disk.
    pub fn satisfies(&self, wanted: &Wanted) -> bool {
        match (&self.program, wanted) {
            (Program::Python { interpreter, .. }, Wanted::Python(asked))
            | (Program::R(interpreter), Wanted::R(asked)) => asked
                .as_ref()
                .is_none_or(|asked| self.is_same_interpreter(asked, interpreter)),
            (
                Program::Terminal(terminal),
                Wanted::Terminal {
                    command,
                    prompt,
                    size,
                    ..
                },
            ) => {
                terminal.command == *command
                    && terminal.prompt == *prompt
                    && size.is_none_or(|size| size == terminal.size)
            }
            _ => false,
        }
    }

    /// `python` and `python3` of one environment are the same. Two environments that link to one
    /// binary are not.
    fn is_same_interpreter(&self, asked: &Path, running: &Path) -> bool {
        let identity = |path: &Path| {
            let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
            (folder, path.canonicalize().ok())
        };
        let is_alike = |found: PathBuf| identity(&found) == identity(running);
        asked == running || self.launch.find(asked, "").is_ok_and(is_alike)
    }

    pub fn policy(&self) -> Option<&repld_sandbox::Policy> {
        self.launch.sandbox.as_ref().map(|sandbox| &sandbox.policy)
    }

    pub fn start(&self, folders: &Folders, observer: Arc<dyn Observer>) -> repld_session::Session {
        let launch = self.launch.clone();
        match self.program.clone() {
            Program::Python { interpreter, .. } => {
                let python = Python {
                    interpreter,
                    project: folders.project.clone(),
                    gist_folders: repld_gists::folders(&folders.project),
                    cache: folders.bytecode.clone(),
                    can_exit: *self.starter.front() == Front::Private,
                };
                repld_session::Session::start(python, launch, observer)
            }
            Program::R(program) => {
                let terminal = Terminal {
                    command: r::command(&program),
                    prompt: None,
                    transcript: None,
                    size: Size::default(),
                    dialect: Dialect::R,
                };
                repld_session::Session::start(terminal, launch, observer)
            }
            Program::Run(run) => repld_session::Session::start(run, launch, observer),
            Program::Terminal(terminal) => {
                repld_session::Session::start(terminal, launch, observer)
            }
        }
    }
}
