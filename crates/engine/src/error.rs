use std::path::PathBuf;

use bytesize::ByteSize;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("There is no task {0:?}. Task ids look like t12; {1} lists the running ones.")]
    UnknownTask(String, String),
    #[error(
        "Task {0} is no longer kept: it ran under an earlier daemon, or is older than --keep-tasks allows."
    )]
    ForgottenTask(String),
    #[error("There is no session {name:?} (sessions: {existing}). {advice}.")]
    UnknownSession {
        name: String,
        existing: String,
        advice: String,
    },
    #[error("There is no session {0:?}. To give the checkpoint that name, send it as the label.")]
    NameForLabel(String),
    #[error("A session's name is 1 to 64 letters, digits, '-', '_' or '.', not {0:?}.")]
    BadName(String),
    #[error(
        "Session {name} already runs another program ({program}). Stop it first, or choose another name."
    )]
    NameTaken { name: String, program: String },
    #[error(
        "Session {name} runs {live}, but --python asks for {asked}. \
         `repld restart {name} --python {asked}` switches, and loses its variables."
    )]
    OtherInterpreter {
        name: String,
        live: PathBuf,
        asked: PathBuf,
    },
    #[error(
        "The input is {0}, past the limit of {1} (--max-input). Put it in a file and read that."
    )]
    InputTooLarge(ByteSize, ByteSize),
    #[error("A timeout is a number of seconds, 0 or more, not {0}.")]
    BadTimeout(f64),
    #[error("{0}")]
    BadArguments(&'static str),
    #[error(
        "Session {0} did not answer: its code is in a call that lets nothing else run. Try again later, or cancel it."
    )]
    NoAnswer(String),
    #[error(
        "Gate {0} is not open: it has been answered, has timed out, or never was. `repld gate` lists the open ones."
    )]
    UnknownGate(String),
    #[error("That does not answer {0}, which takes: {1}.")]
    BadAnswer(String, String),
    #[error("Session {name} {how}. Start it again with {restart}.")]
    Ended {
        name: String,
        how: String,
        restart: String,
    },
    #[error("Session {name} {how}. {offer}.")]
    Crashed {
        name: String,
        how: String,
        offer: String,
    },
    #[error(
        "No checkpoint was made: {0} is still running, and could not be resumed. First {1}, or cancel it."
    )]
    StillRunning(repld_session::TaskId, String),
    #[error("Another checkpoint or rollback, {0}, is under way. First {1}.")]
    StepUnderWay(repld_session::TaskId, String),
    #[error("Session {0} has no such checkpoint (checkpoints: {1}).")]
    NoCheckpoint(String, String),
    #[error("Checkpoint {0} is gone: something killed its process. The session is as it was.")]
    CheckpointKilled(String),
    #[error("Cannot read the code of {0} from {1}")]
    LostSource(repld_session::TaskId, String),
    #[error("Session {0} is Python, which has no screen. `repld` opens a console on main.")]
    NotTerminal(String),
    #[error("Session {0} is not Python, so it has no {1}.")]
    NotPython(String, &'static str),
    #[error(
        "Session {0} is not Python or R, so it has no list of variables. Ask the program itself."
    )]
    NoVariables(String),
    #[error(
        "Session {0} is running under another sandbox policy. Stop it first, or choose another name."
    )]
    OtherPolicy(String),
    #[error(
        "The running sandbox lets code change {0}, so it will not run as an init file. `repld restart` with the same flags protects and runs it."
    )]
    InitNotProtected(PathBuf),
    #[error("R lists its variables only at its top-level prompt. Try again when it is idle.")]
    Busy,
    #[error("The sandbox denied this: a confined session has no browser.")]
    NoBrowser,
    #[error(transparent)]
    Browser(#[from] repld_browser::Error),
    #[error(
        "That met a bug in repld; the daemon's log has the details. Sessions are as they were."
    )]
    Bug(#[from] tokio::task::JoinError),
    #[error("The daemon is stopping. Try again.")]
    Closing,
    #[error("Cannot use the inbox at {0}: {1}")]
    Inbox(PathBuf, String),
    #[error(transparent)]
    Session(#[from] repld_session::Error),
    #[error(transparent)]
    Output(#[from] repld_output::Error),
}
