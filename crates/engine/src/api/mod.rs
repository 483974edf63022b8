//! What a front asks. The comments on tool arguments are also their MCP and CLI help.

mod notes;
mod replies;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use notes::{Notes, Topic};
pub use replies::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Limits;
pub use crate::gates::{Gate, GateKind, Question};

/// These two start on first use.
pub const MAIN: &str = "main";
pub const R: &str = "r";
pub(crate) const USUAL_TIMEOUT: u8 = 2;

/// Who is connecting, and the settings that it brings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub front: Front,
    pub folder: PathBuf,
    pub environment: BTreeMap<String, String>,
    pub python: Option<PathBuf>,
    pub init: Option<PathBuf>,
    pub limits: Limits,
    pub chrome: repld_browser::Flags,
    /// Replies carry all of the output, not a preview, and with it what came between calls.
    pub whole_output: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Front {
    Mcp {
        client: String,
    },
    Cli,
    /// A person, who looks on and takes no event from anyone.
    Console,
    /// The only client of an engine in its own process.
    Private,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Exec(Exec),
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
    /// Pushes a terminal's bytes as [`Push::Terminal`], and gives it this size, until the call is dropped.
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
    /// Answered with a [`History`].
    History(String),
    /// Its address lets a person answer gates, so the rule for `AnswerGate` holds here too.
    Dashboard,
    Gates,
    /// A person's answer; without `text` they decline. Fronts must not let an agent or a session send this.
    AnswerGate {
        gate_id: String,
        text: Option<String>,
    },
    /// Names in main that begin with this.
    Complete(String),
    /// Recent tasks; with `follow`, then all that happens, as [`Push::Activity`], for ever.
    Log {
        follow: bool,
    },
    /// Ends the sessions that this client started.
    Leave,
    /// Ends every session. The daemon exits after its reply.
    Shutdown,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exec {
    pub code: String,
    /// Seconds to wait. The code is not stopped then.
    #[serde(default = "seconds::<USUAL_TIMEOUT>")]
    pub timeout: f64,
    #[serde(default = "main")]
    pub session: String,
    /// Run now on a side thread, to look at a running job.
    #[serde(default)]
    pub parallel: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct GetTask {
    #[arg(value_name = "ID")]
    pub task_id: String,
    /// Line range, such as "120:180" or "-20:".
    #[arg(long, value_name = "A:B", allow_hyphen_values = true)]
    pub lines: Option<String>,
    /// Only lines that match this regular expression.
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

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// Without it: wait for any unseen event.
    pub task_id: Option<String>,
    /// Seconds.
    #[serde(default = "seconds::<30>")]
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
    /// A checkpoint's name.
    pub label: Option<String>,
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
    /// Confines this session. It cannot be taken away again.
    pub policy: Option<Box<repld_sandbox::Policy>>,
    /// Seconds to wait for it. It goes on starting after that.
    pub timeout: f64,
}

impl Default for Start {
    fn default() -> Self {
        Self {
            name: main(),
            restart: false,
            program: None,
            policy: None,
            timeout: 10.0,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Wanted {
    Python(Option<PathBuf>),
    R(Option<PathBuf>),
    Terminal {
        command: Vec<String>,
        prompt: Option<String>,
        transcript: Option<PathBuf>,
    },
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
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
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Python,
    R,
}

fn seconds<const N: u8>() -> f64 {
    N.into()
}

fn main() -> String {
    MAIN.into()
}
