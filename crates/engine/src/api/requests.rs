//! What a front asks. The comments on a tool's arguments are also its MCP and command-line help.

use std::path::PathBuf;

use repld_session::TaskId;
pub use repld_session::terminal::Size;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MAIN;
use super::timeline::{Look, PromptId, TimelineRequest};

/// Seconds that an agent's call waits for its code, unless it says otherwise.
pub(crate) const USUAL_TIMEOUT: u8 = 2;

#[derive(Debug, Serialize, Deserialize, strum::IntoStaticStr)]
pub enum Request {
    Exec(Exec),
    Run(Run),
    RunInPlace(Box<RunInPlace>),
    GetTask(GetTask),
    Cancel(Cancel),
    Wait(Wait),
    Session(SessionRequest),
    Start(Start),
    Screen(Screen),
    Browser(Box<repld_browser::api::Operation>),
    /// The same, answered with data and with nothing masked.
    BrowserData(Box<repld_browser::api::Operation>),
    Tool(ToolCall),
    /// Pushes a terminal's bytes, and gives it these rows and columns, until the call is dropped.
    Attach {
        name: String,
        size: (u16, u16),
    },
    Keys {
        name: String,
        keys: Vec<u8>,
    },
    Resize {
        name: String,
        size: (u16, u16),
    },
    Status,
    /// As `Status`, but only as data, and without memory, which is slow to measure.
    Survey,
    /// The cells that this session's state came of.
    History(String),
    Timeline(TimelineRequest),
    Look(Look),
    /// Answers that very prompt, and does not wait for what follows.
    AnswerPrompt {
        prompt: PromptId,
        text: String,
    },
    /// The images that a task has kept. Unlike `GetTask`, this marks nothing as seen.
    Images(TaskId),
    /// A piece of HTML that a task has kept, by its name in the timeline.
    Html {
        task: TaskId,
        name: String,
    },
    Gates,
    /// A person's answer; without `text` they decline. Fronts must not let an agent or a session
    /// send this.
    AnswerGate {
        gate_id: String,
        text: Option<String>,
    },
    /// Names in main that begin with this.
    Complete(String),
    /// Recent tasks. With `follow`, all that happens is then pushed, for ever.
    Log {
        follow: bool,
    },
    /// What this client's agent is doing. The output, if any, is a few lines to show it.
    Turn(Turn),
    /// Ends the sessions that this client started.
    Leave,
    /// Ends every session. The daemon exits after its reply.
    Shutdown,
}

macro_rules! requests_from {
    ($($arguments:ty => $variant:ident),*) => {$(
        impl From<$arguments> for Request {
            fn from(arguments: $arguments) -> Self {
                Self::$variant(arguments)
            }
        }
    )*};
}
requests_from!(
    Exec => Exec,
    Run => Run,
    GetTask => GetTask,
    Cancel => Cancel,
    Wait => Wait,
    SessionRequest => Session,
    Screen => Screen
);

impl Request {
    /// The bytes that count towards `--max-input`.
    pub fn input_size(&self) -> usize {
        match self {
            Self::Exec(exec) => exec.code.len(),
            Self::Run(run) => run.command.len(),
            Self::Tool(tool) => tool.arguments.to_string().len(),
            _ => 0,
        }
    }

    /// The seconds that it waits, for a request that has a say in that.
    pub fn timeout_mut(&mut self) -> Option<&mut f64> {
        match self {
            Self::Exec(Exec { timeout, .. })
            | Self::Run(Run { timeout, .. })
            | Self::Wait(Wait { timeout, .. })
            | Self::Start(Start { timeout, .. }) => Some(timeout),
            _ => None,
        }
    }

    /// Whether its reply ends with the events that the client has not seen.
    pub(crate) fn brings_news(&self) -> bool {
        matches!(
            self,
            Self::Exec(_)
                | Self::Run(_)
                | Self::GetTask(_)
                | Self::Cancel(_)
                | Self::Wait(_)
                | Self::Session(_)
                | Self::Start(_)
                | Self::Screen(_)
                | Self::Browser(_)
                | Self::Tool(_)
        )
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Exec {
    #[arg(
        default_value = "-",
        allow_negative_numbers = true,
        hide_default_value = true
    )]
    #[arg(help = "The code; `-` or nothing reads it from stdin")]
    pub code: String,
    /// Seconds to wait. The code is not stopped then.
    #[serde(default = "seconds::<USUAL_TIMEOUT>")]
    #[arg(long, value_name = "S", default_value = "60", value_parser = parse_seconds)]
    pub timeout: f64,
    #[serde(default = "main")]
    #[arg(long, short, value_name = "NAME", default_value = MAIN)]
    pub session: String,
    /// Run now on a side thread, to look at a running job.
    #[serde(default)]
    #[arg(long)]
    pub parallel: bool,
    /// The code answers another client's prompt.
    #[serde(default)]
    #[arg(long)]
    pub answer: bool,
    /// Run now in a throw-away copy. Files are not undone.
    #[serde(default)]
    #[arg(long)]
    pub scratch: bool,
}

impl Exec {
    pub fn new(session: &str, code: String, timeout: f64) -> Self {
        Self {
            code,
            timeout,
            session: session.into(),
            parallel: false,
            answer: false,
            scratch: false,
        }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Run {
    pub command: String,
    #[serde(default = "seconds::<30>")]
    pub timeout: f64,
}

/// A command that runs with its client's descriptors, and is no task.
#[derive(Debug, Serialize, Deserialize)]
pub struct RunInPlace {
    pub command: Vec<String>,
    pub is_cold: bool,
    /// Where the client passes its descriptors, and then a byte for each signal that it gets.
    pub socket: PathBuf,
    /// Their numbers.
    pub descriptors: Vec<i32>,
    pub inherited: repld_session::runs::Inherited,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct GetTask {
    #[arg(value_name = "ID")]
    pub task_id: String,
    /// Line range, such as "120:180" or "-20:".
    #[arg(long, value_name = "A:B", allow_hyphen_values = true)]
    pub lines: Option<String>,
    /// A regular expression for lines.
    #[arg(long, value_name = "RE", allow_hyphen_values = true)]
    pub grep: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    #[arg(value_name = "ID")]
    pub task_id: Option<String>,
    /// Whatever this session is running.
    #[arg(long, short, value_name = "NAME", conflicts_with = "task_id")]
    pub session: Option<String>,
    /// If the code does not stop, kill the session and lose its state.
    #[serde(default)]
    #[arg(long)]
    pub force: bool,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    #[arg(value_name = "ID")]
    pub task_id: Option<String>,
    #[arg(long, short, value_name = "NAME", conflicts_with = "task_id")]
    #[arg(help = "Whatever this session is running")]
    pub session: Option<String>,
    /// Regular expression: return at the first unseen line that matches.
    #[arg(long, value_name = "RE", allow_hyphen_values = true)]
    pub until: Option<String>,
    #[serde(default = "seconds::<30>")]
    #[arg(help = "Seconds")]
    #[arg(long, value_name = "S", default_value = "inf", value_parser = parse_seconds)]
    pub timeout: f64,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SessionRequest {
    pub action: Action,
    /// Default "main".
    pub name: Option<String>,
    pub kind: Option<Kind>,
    /// A terminal program, such as "sqlite3 app.db"; with `kind`, the interpreter.
    pub command: Option<String>,
    /// The program's prompt. Rarely needed: for ssh or docker exec.
    pub prompt: Option<String>,
    /// With start: as in wait.
    pub until: Option<String>,
    /// A checkpoint's name.
    pub label: Option<String>,
    /// Default "main".
    pub from: Option<String>,
}

impl SessionRequest {
    pub fn new(action: Action, name: Option<String>) -> Self {
        Self {
            action,
            name,
            ..Self::default()
        }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Screen {
    #[arg(value_name = "NAME")]
    pub session: String,
    /// Key names such as "C-c", "Down", "Enter" or "Escape"; other text is typed.
    #[serde(default)]
    #[arg(value_name = "KEY")]
    pub keys: Vec<String>,
}

/// A gist's tool, run as a task in main.
#[derive(Debug, Serialize, Deserialize)]
pub struct ToolCall {
    pub gist: String,
    pub function: String,
    pub takes_dict: bool,
    pub arguments: serde_json::Value,
}

/// The fuller form of a session's start or restart, which no tool offers.
#[derive(Debug, Serialize, Deserialize)]
pub struct Start {
    pub name: String,
    pub restart: bool,
    /// By default what the session ran before, else Python.
    pub program: Option<Wanted>,
    /// Confines this name, from now on.
    pub policy: Option<Box<repld_sandbox::Policy>>,
    /// A person says that the name is no longer confined.
    #[serde(default)]
    pub unconfines: bool,
    /// A regular expression. The reply comes when a line of the output matches it.
    pub until: Option<String>,
    /// Seconds to wait for it. It goes on starting after that.
    pub timeout: f64,
}

impl Start {
    /// With the timeout that suits it.
    pub fn until(until: Option<String>) -> Self {
        let usual = Self::default();
        Self {
            timeout: if until.is_some() { 30.0 } else { usual.timeout },
            until,
            ..usual
        }
    }
}

impl Default for Start {
    fn default() -> Self {
        Self {
            name: main(),
            restart: false,
            program: None,
            policy: None,
            unconfines: false,
            until: None,
            timeout: 10.0,
        }
    }
}

/// A program as it is asked for. Without a path, the usual interpreter is meant.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Wanted {
    Python(Option<PathBuf>),
    R(Option<PathBuf>),
    Terminal {
        command: Vec<String>,
        prompt: Option<String>,
        transcript: Option<PathBuf>,
        size: Option<Size>,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    #[default]
    List,
    Start,
    Stop,
    Restart,
    Vars,
    Checkpoint,
    Rollback,
    Fork,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Python,
    R,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Turn {
    /// It is at work. With `will_wait`, a hook is going to send `Idle` when it stops.
    Busy {
        will_wait: bool,
    },
    /// It has ended its turn. The reply comes when it should be woken, or is busy again.
    Idle,
    /// It was compacted or resumed, and needs to hear what is live.
    Forgot,
    /// None of its subagents is at work, whether or not each was said to have ended.
    SubagentsEnded,
    Ended,
}

/// Ends each line that wakes an agent.
pub const POINTER_END: &str = "Call repld's wait tool with timeout=0 to read it.";

/// A timeout as it is typed. JSON has no infinity, so the largest number stands for it.
pub fn parse_seconds(text: &str) -> Result<f64, &'static str> {
    match text.parse::<f64>() {
        Ok(seconds) if seconds >= 0.0 => Ok(seconds.min(f64::MAX)),
        _ => Err("a timeout is a number of seconds, 0 or more"),
    }
}

fn seconds<const N: u8>() -> f64 {
    N.into()
}

fn main() -> String {
    MAIN.into()
}
