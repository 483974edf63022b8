//! Why a request was not carried out.

use std::path::PathBuf;

use repld_session::TaskId;

use crate::api::{Hint, Reply, Text, Verdict, text};

/// Its message says what is wrong. Where each front spells the remedy in its own way, that is in
/// [`explain`](Self::explain).
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("There is no task {0:?}.")]
    UnknownTask(String),
    #[error(
        "Task {0} is no longer kept: it ran under an earlier daemon, or is older than \
         --keep-tasks allows."
    )]
    ForgottenTask(TaskId),
    #[error("There is no session {name:?} (sessions: {existing}).")]
    UnknownSession {
        name: String,
        existing: String,
        advice: Text,
    },
    #[error("There is no session {0:?}. To give the checkpoint that name, send it as the label.")]
    NameForLabel(String),
    #[error("A session's name is 1 to 64 letters, digits, '-', '_' or '.', not {0:?}.")]
    BadName(String),
    #[error(
        "Session {name} already runs another program ({program}). Stop it first, or choose \
         another name."
    )]
    NameTaken { name: String, program: String },
    #[error(
        "Session {name} runs {live}, but --python asks for {asked}. \
         `repld restart {name} --python {asked}` switches, and loses its variables."
    )]
    OtherInterpreter {
        name: String,
        live: String,
        asked: PathBuf,
    },
    #[error("{0}")]
    InputTooLarge(String),
    #[error("A timeout is a number of seconds, 0 or more, not {0}.")]
    BadTimeout(f64),
    #[error("{0}")]
    BadArguments(&'static str),
    #[error("No prompt is open in session {0}, so the answer was not sent, run or kept.")]
    NoPrompt(String),
    #[error("Not sent: that prompt of {0} has closed.")]
    PromptClosed(TaskId),
    #[error(
        "Not run: that is a secret which was typed earlier, and no prompt in session {0} asks \
         for it now. If it is meant as code, write it in another way."
    )]
    StraySecret(String),
    #[error("Not run, and not kept: {0}. If this was not meant as the answer, send it again.")]
    LateAnswer(String),
    #[error(
        "Session {0} did not answer: its code is in a call that lets nothing else run. Try \
         again later, or cancel it."
    )]
    NoAnswer(String),
    #[error(
        "Gate {0} is not open: it has been answered, has timed out, or never was. `repld gate` \
         lists the open ones."
    )]
    UnknownGate(String),
    #[error("That does not answer {gate}, which takes: {choices}.")]
    BadAnswer { gate: String, choices: String },
    #[error("Session {name} {how}.")]
    Ended { name: String, how: String },
    #[error("Session {0} is stopping, so the input was not run.")]
    Stopping(String),
    #[error("Session {name} {how}.")]
    Crashed {
        name: String,
        how: String,
        offer: Text,
    },
    #[error("No {0} was made: {1} is still running, and could not be resumed.")]
    StillRunning(&'static str, TaskId),
    #[error("No {0} was made: {1} is waiting for input. Answer or cancel it first.")]
    StillAsking(&'static str, TaskId),
    #[error("Session {0} has ended or is stopping, so its state is gone.")]
    NoState(String),
    #[error("No fork was made: there is a session {0} already. Stop it, or choose another name.")]
    ForkExists(String),
    #[error(
        "No fork was made: the name {0} is confined, and its source would be allowed more. Choose \
         another name."
    )]
    ForkLessConfined(String),
    #[error("Copies of a session need Linux on x86-64 or aarch64. Save what you need with pickle.")]
    NoCopiesHere,
    #[error("Another checkpoint or rollback, {0}, is under way.")]
    StepUnderWay(TaskId),
    #[error("Session {name} has no such checkpoint (checkpoints: {existing}).")]
    NoCheckpoint { name: String, existing: String },
    #[error("Checkpoint {0} is gone: something killed its process. The session is as it was.")]
    CheckpointKilled(String),
    #[error("Cannot read the code of {task} from {path}: {error}")]
    LostSource {
        task: TaskId,
        path: PathBuf,
        error: std::io::Error,
    },
    #[error("Session {0} is Python, which has no screen. `repld` opens a console on main.")]
    NoScreen(String),
    #[error("Session {0} is not Python, so it has no side thread for `parallel`.")]
    NoSideThread(String),
    #[error("Session {0} is not Python, so it has no checkpoints, and cannot be copied.")]
    NoCheckpoints(String),
    #[error(
        "Session {0} is not Python or R, so it has no list of variables. Ask the program itself."
    )]
    NoVariables(String),
    #[error(
        "Session {0} is running under another sandbox policy. Stop it first, or choose another \
         name."
    )]
    OtherPolicy(String),
    #[error(
        "Session {name} was not started, as the record of how it is confined cannot be used: \
         {file}: {error}. A person can say so anew, with `repld start {name} --sandbox MODE`."
    )]
    Confinement {
        name: String,
        file: PathBuf,
        error: std::io::Error,
    },
    #[error(
        "The running sandbox lets code change {0}, so it will not run as an init file. \
         `repld restart` with the same flags protects and runs it."
    )]
    InitNotProtected(PathBuf),
    #[error("R lists its variables only at its top-level prompt. Try again when it is idle.")]
    Busy,
    #[error("The sandbox denied this: a confined session has no browser.")]
    NoBrowser,
    #[error(transparent)]
    Browser(#[from] repld_browser::Error),
    #[error("The daemon is stopping. Try again.")]
    Closing,
    #[error("Cannot use the inbox at {0}: {1}")]
    Inbox(PathBuf, String),
    #[error(transparent)]
    Session(#[from] repld_session::Error),
    #[error(transparent)]
    Output(#[from] repld_output::Error),
}

impl Error {
    /// The message, and what to do next.
    pub fn explain(self) -> Text {
        let message = self.to_string();
        let remedy = match self {
            Self::UnknownTask(_) => {
                text![
                    "Task ids look like t12; ",
                    Hint::ListSessions,
                    " lists the running ones"
                ]
            }
            Self::UnknownSession { advice, .. } => advice,
            Self::Ended { name, .. } | Self::Stopping(name) => {
                text!["Start it again with ", Hint::Restart(name)]
            }
            Self::Crashed { offer, .. } => offer,
            Self::StillRunning(_, task) => text!["First ", Hint::Wait(task), ", or cancel it"],
            Self::StepUnderWay(task) => text!["First ", Hint::Wait(task)],
            _ => return message.into(),
        };
        text![message, " ", remedy, "."]
    }

    fn verdict(&self) -> Verdict {
        match self {
            Self::Session(_)
            | Self::NoAnswer(_)
            | Self::Browser(_)
            | Self::Ended { .. }
            | Self::Stopping(_)
            | Self::Crashed { .. }
            | Self::OtherInterpreter { .. } => Verdict::Failed,
            _ => Verdict::Refused,
        }
    }
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        Self::error(error.verdict(), error.explain())
    }
}
