//! What passes between a session and its owner.

use std::any::Any;
use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::fmt;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use crate::Fact;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct TaskId(pub u64);

impl fmt::Display for TaskId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "t{}", self.0)
    }
}

pub enum Command {
    Run {
        task: TaskId,
        input: Input,
        lane: Lane,
    },
    /// Answers a [`Report::WantsInput`].
    Answer {
        task: TaskId,
        text: String,
    },
    Interrupt(TaskId),
    ForgetCheckpoint(TaskId),
    /// Made together with the driver of the copy.
    Copy {
        source: Source,
        reply: oneshot::Sender<CopyReply>,
    },
    /// Goes before the response to that [`Signal::Call`], which then reads from it.
    HandPipe {
        id: u64,
        pipe: OwnedFd,
    },
    /// Answers a [`Signal::Call`].
    Respond {
        id: u64,
        response: serde_json::Value,
    },
    /// Dropping `reply` means that this kind of session has no answer.
    Query {
        query: Query,
        reply: oneshot::Sender<serde_json::Value>,
    },
    /// Sends the terminal's bytes there from now on, starting with its screen.
    Attach(mpsc::Sender<Vec<u8>>),
    Keys(Vec<u8>),
    /// Rows and columns, or back to the usual.
    Resize(Option<(u16, u16)>),
    /// Without `force`, the program first gets a moment to flush its files. With it, checkpoints
    /// are spared.
    Stop {
        force: bool,
    },
}

#[derive(Clone, Debug)]
pub enum Input {
    Code(String),
    File(PathBuf),
    /// A call of a gist's function.
    Tool(serde_json::Value),
    /// Writes the value to a pipe, for another session.
    Give {
        expression: String,
        pipe: Arc<OwnedFd>,
    },
    /// Nothing: the task ends when the program first wants input.
    Start,
    /// Keeps the whole state, under this task's id.
    Checkpoint,
    /// Ends whatever runs, and returns to that checkpoint.
    Rollback(TaskId),
}

/// What the driver of a copy needs from that of its source, or why there will be no copy.
pub type CopyReply = Result<Box<dyn Any + Send>, String>;

/// What a copy is made of.
#[derive(Clone, Copy)]
pub enum Source {
    Checkpoint(TaskId),
    /// The program, once the input in front has ended.
    Live,
    /// The program as it is now, for one input.
    LiveForScratch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Front,
    /// At once, beside whatever is running.
    Side,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Query {
    /// Answered with a list of [`Variable`].
    Vars,
    /// Answered with the names that begin so.
    Complete(String),
    /// Answered with the [`Whereabouts`] of that task's code.
    Where(TaskId),
    /// Presses these keys, and is answered with the screen's text once that has settled.
    Screen(Vec<String>),
    /// Calls a trigger. Answered with `true` once the call has ended, even by raising, and with
    /// `false` if the trigger was cancelled or replaced before it began or could end.
    Fire {
        task: TaskId,
        payload: serde_json::Value,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub size: String,
    pub repr: String,
    /// About how much memory it takes, where the program can tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Whereabouts {
    /// Such as a file, a line and its text.
    pub place: Option<String>,
    /// The program's other threads cannot run, as it is in one long call of C code.
    #[serde(default)]
    pub holds_lock: bool,
}

pub enum Report<'a> {
    Ready {
        pid: i32,
        program: String,
    },
    /// `task` is the default id when no task has run yet.
    Output {
        task: TaskId,
        bytes: &'a [u8],
    },
    /// What follows starts on a line of its own.
    FreshLine(TaskId),
    /// What follows is not printed by the task's code. If it has text, that starts a line.
    Block {
        task: TaskId,
        block: Block,
    },
    Image {
        task: TaskId,
        png: Vec<u8>,
        /// That of its [`Block`]. Without one, its place is the end of the output so far.
        tag: Option<u32>,
    },
    Signal(Signal),
    Checkpoint {
        task: TaskId,
        pid: i32,
    },
    /// The program has gone but its checkpoints have not. The session now takes only a rollback, or
    /// a stop.
    Crashed(Exit),
    Exited(Exit),
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub kind: PieceKind,
    /// How many lines of text it has.
    pub lines: u32,
    /// Its image and its HTML come by another channel, and name it by this.
    pub tag: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PieceKind {
    /// Our own words, or a traceback.
    Note,
    /// A value, whose text is its `repr`.
    Repr,
    /// A value in any other form.
    Rendering,
}

/// A change of state. The Python worker sends these as they are.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// The task goes on, but the program could take another input.
    Suspended {
        task: TaskId,
    },
    /// Without `prompt`, that is the last line of the task's output.
    WantsInput {
        task: TaskId,
        #[serde(default)]
        asking: Asking,
        prompt: Option<String>,
        /// It was open before the task had typed anything.
        #[serde(default)]
        is_inherited: bool,
    },
    /// Names processes that run on after the task was cancelled.
    ProcessesLeft {
        task: TaskId,
        text: String,
    },
    /// The task no longer waits for input.
    Resumed {
        task: TaskId,
    },
    /// Something to say of the task that is not its output.
    Remark {
        task: TaskId,
        text: String,
    },
    /// For people to see in place of the text of the [`Block`] with that tag.
    Html {
        task: TaskId,
        html: String,
        tag: u32,
    },
    /// The task's output has `short` in place of `full`.
    Traceback {
        task: TaskId,
        short: String,
        full: String,
    },
    Fact {
        task: TaskId,
        fact: Fact,
    },
    ExitStatus {
        task: TaskId,
        status: i32,
    },
    Done {
        task: TaskId,
        outcome: Outcome,
    },
    Notify {
        task: TaskId,
        content: String,
        meta: BTreeMap<String, String>,
    },
    /// Something that `task` left running has failed.
    BackgroundError {
        task: TaskId,
        text: String,
    },
    /// Code of `task` keeps the event loop from running anything else.
    Blocked {
        task: TaskId,
        stack: String,
    },
    Unblocked {},
    /// Code of `task` asks something of the session's owner.
    Call {
        id: u64,
        task: TaskId,
        call: serde_json::Value,
    },
    /// That code no longer waits for the answer.
    Withdraw {
        id: u64,
    },
    /// Which code differs from its files, and the remedy. It holds until the next of these.
    Stale {
        text: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ok,
    Error,
    Cancelled,
    /// Its sandbox did not let it run.
    #[serde(skip)]
    Refused,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Asking {
    #[default]
    Question,
    Continuation,
    Password,
    Screen,
}

#[derive(Clone, Debug)]
pub enum Exit {
    Status(ExitStatus),
    OutOfMemory {
        used: u64,
        limit: u64,
    },
    Stopped,
    /// It was asked to stop, had not exited after this long, and was killed.
    CutShort {
        waited: Duration,
        was_at_work: bool,
    },
    /// It stopped when asked. The processes of these names went on, and were killed.
    LeftBehind(Vec<String>),
    Failed(String),
    /// It was to be a copy, and none was made.
    Refused(String),
}

impl Exit {
    /// Whether a stop ended something that had not finished.
    pub fn has_killed(&self) -> bool {
        matches!(self, Self::CutShort { .. } | Self::LeftBehind(_))
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => match (status.code(), status.signal()) {
                (Some(code), _) => write!(formatter, "exited with status {code}"),
                (_, signal) => {
                    let number = signal.unwrap_or_default();
                    match signal_hook::low_level::signal_name(number) {
                        Some(name) => write!(formatter, "was killed by {name}"),
                        None => write!(formatter, "was killed by signal {number}"),
                    }
                }
            },
            Self::OutOfMemory { used, limit } => write!(
                formatter,
                "was ended for using {} of memory, past its limit of {} (--max-memory)",
                ByteSize(*used),
                ByteSize(*limit)
            ),
            Self::Stopped => formatter.write_str("was stopped"),
            Self::CutShort {
                waited,
                was_at_work,
            } => write!(
                formatter,
                "had not exited {:.1}s after it was asked to, so it was killed{}",
                waited.as_secs_f64(),
                match was_at_work {
                    true => "; a file that it was writing may be incomplete",
                    false => "",
                }
            ),
            Self::LeftBehind(names) => {
                let distinct: BTreeSet<&str> = names.iter().map(String::as_str).collect();
                write!(
                    formatter,
                    "left {} process(es) running, which were killed: {}",
                    names.len(),
                    Vec::from_iter(distinct).join(", ")
                )
            }
            Self::Refused(reason) => write!(formatter, "was not made: {reason}"),
            Self::Failed(reason) => write!(formatter, "failed: {reason}"),
        }
    }
}
