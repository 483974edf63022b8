//! What a session runs: as it was asked for, and as it was found.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use repld_session::python::{self, Python, project_interpreter};
use repld_session::terminal::{Terminal, r};
use repld_session::{Launch, Observer, Session};

use crate::Error;
use crate::api::{Action, Front, Hello, Kind, MAIN, R, SessionRequest, Wanted};

#[derive(Clone)]
pub enum Program {
    /// `chosen` says that a person named the interpreter, so a restart does not look for one again.
    Python {
        interpreter: PathBuf,
        chosen: bool,
    },
    R(PathBuf),
    Terminal(Terminal),
}

impl std::fmt::Display for Program {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Python { interpreter, .. } | Self::R(interpreter) => {
                interpreter.display().fmt(formatter)
            }
            Self::Terminal(terminal) => shell_words::join(&terminal.command).fmt(formatter),
        }
    }
}

impl SessionRequest {
    /// An argument that the action would ignore shows that another was meant, and this one may lose state.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let is_given = |text: &Option<String>| text.as_ref().is_some_and(|text| !text.is_empty());
        let names_a_program = is_given(&self.command)
            || is_given(&self.prompt)
            || (self.kind.is_some() && self.name.is_none());
        match self.action {
            Action::Stop | Action::Restart | Action::Vars if is_given(&self.label) => {
                Err(Error::BadArguments(
                    "`label` is for checkpoint and rollback; `name` says which session. Checkpoints end with their session.",
                ))
            }
            Action::Stop | Action::Vars | Action::Checkpoint | Action::Rollback
                if names_a_program =>
            {
                Err(Error::BadArguments(
                    "`kind`, `command` and `prompt` are for start and restart; `name` says which session.",
                ))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn wanted(&self) -> Result<Option<Wanted>, Error> {
        let command = self.command.as_deref();
        match (self.kind, command, &self.prompt) {
            (None, Some(command), prompt) => {
                let words = shell_words::split(command)
                    .map_err(|_| Error::BadArguments("`command` has an unclosed quote."))?;
                let needs_shell = words.iter().any(|word| {
                    ["|", "||", "&&"].contains(&word.as_str()) || word.starts_with("~/")
                }) || words.first().is_some_and(|word| word.contains('='));
                let command = if needs_shell {
                    vec!["sh".into(), "-c".into(), command.into()]
                } else {
                    words
                };
                Ok(Some(Wanted::Terminal {
                    command,
                    prompt: prompt.clone(),
                    transcript: None,
                }))
            }
            (.., Some(_)) => Err(Error::BadArguments(
                "`prompt` is for a terminal program: give `command`, and no `kind`.",
            )),
            (Some(Kind::Python), ..) => Ok(Some(Wanted::Python(command.map(Into::into)))),
            (Some(Kind::R), ..) => Ok(Some(Wanted::R(command.map(Into::into)))),
            (None, None, _) => Ok(None),
        }
    }
}

impl Program {
    /// What is not asked for stays as it was.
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
                }),
                _,
            ) => {
                launch.find(
                    Path::new(
                        command
                            .first()
                            .ok_or(Error::BadArguments("The command is empty."))?,
                    ),
                    "",
                )?;
                return Ok(Self::Terminal(Terminal {
                    command: command.clone(),
                    prompt: prompt.clone(),
                    transcript: transcript.clone(),
                    dialect: repld_session::terminal::Dialect::Plain,
                }));
            }
            (Some(Wanted::R(asked)), _) => return Ok(Self::R(r::find(launch, asked.as_deref())?)),
            (None, None) if name == R => return Ok(Self::R(r::find(launch, None)?)),
            (None, Some(same @ (Self::Terminal(_) | Self::R(_)))) => return Ok(same.clone()),
            (Some(Wanted::Python(asked)), _) => asked.clone(),
            (None, _) => None,
        };
        let previous = if let Some(Self::Python {
            interpreter,
            chosen,
        }) = previous
        {
            Some((interpreter, *chosen))
        } else {
            None
        };
        let kept = previous
            .filter(|(_, chosen)| *chosen)
            .map(|(interpreter, _)| interpreter.clone());
        // A bridge's --python is for main and for new sessions, not for one that was given its own.
        let named = asked.or(if name == MAIN {
            hello.python.clone().or(kept)
        } else {
            kept.or(hello.python.clone())
        });
        let chosen = named.is_some();
        let found = named
            .or_else(|| project_interpreter(project, &hello.environment))
            .or(previous
                .map(|(interpreter, _)| interpreter.clone())
                .filter(|interpreter| interpreter.exists()));
        Ok(Self::Python {
            interpreter: python::find(launch, found)?,
            chosen,
        })
    }

    pub fn satisfies(&self, wanted: &Wanted, launch: &Launch) -> bool {
        match (self, wanted) {
            (Self::Python { interpreter, .. }, Wanted::Python(asked))
            | (Self::R(interpreter), Wanted::R(asked)) => asked.as_ref().is_none_or(|asked| {
                asked == interpreter
                    || launch
                        .find(asked, "")
                        .is_ok_and(|asked| is_same_interpreter(&asked, interpreter))
            }),
            (
                Self::Terminal(terminal),
                Wanted::Terminal {
                    command, prompt, ..
                },
            ) => (&terminal.command, &terminal.prompt) == (command, prompt),
            _ => false,
        }
    }

    pub fn is_python(&self) -> bool {
        matches!(self, Self::Python { .. })
    }

    pub fn has_terminal(&self) -> bool {
        matches!(self, Self::R(_) | Self::Terminal(_))
    }

    pub fn has_variables(&self) -> bool {
        matches!(self, Self::Python { .. } | Self::R(_))
    }

    /// Running an arbitrary command again is for the client to decide.
    pub fn starts_on_use(&self) -> bool {
        !matches!(self, Self::Terminal(_))
    }

    pub fn start(
        &self,
        launch: Launch,
        project: &Path,
        front: &Front,
        observer: Arc<dyn Observer>,
    ) -> Session {
        match self.clone() {
            Self::Python { interpreter, .. } => Session::start(
                Python {
                    interpreter,
                    project: project.into(),
                    gist_folders: repld_gists::folders(project),
                    can_exit: *front == Front::Private,
                },
                launch,
                observer,
            ),
            Self::R(program) => Session::start(
                Terminal {
                    command: r::command(&program),
                    prompt: None,
                    transcript: None,
                    dialect: repld_session::terminal::Dialect::R,
                },
                launch,
                observer,
            ),
            Self::Terminal(terminal) => Session::start(terminal, launch, observer),
        }
    }
}

/// `python` and `python3` of one environment are the same; two environments that link to one binary are not.
fn is_same_interpreter(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| {
        (
            path.parent().and_then(|folder| folder.canonicalize().ok()),
            path.canonicalize().ok(),
        )
    };
    one == other || identity(one) == identity(other)
}
