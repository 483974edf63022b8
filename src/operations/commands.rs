//! The arguments of those commands that are not simply a tool's.

use clap::Args;
use repld_engine::api::{
    Action, MAIN, Request, SessionRequest, Size, Start, Wait, Wanted, parse_seconds,
};

/// What a command of the table asks for.
pub enum Intent {
    /// One request to the project's daemon.
    Ask(Request),
    /// These concern all of the project's daemons.
    Status,
    StopDaemons {
        all: bool,
    },
    /// This outlasts any one daemon.
    FollowEvents,
    /// This may need no daemon.
    Run(RunCommand),
}

impl<T: Into<Request>> From<T> for Intent {
    fn from(arguments: T) -> Self {
        Self::Ask(arguments.into())
    }
}

#[derive(Args)]
pub struct WaitOrFollow {
    #[command(flatten)]
    wait: Wait,
    /// Print one line per event, for ever
    #[arg(long, conflicts_with_all = ["task_id", "session", "until", "timeout"])]
    follow: bool,
}

impl From<WaitOrFollow> for Intent {
    fn from(WaitOrFollow { wait, follow }: WaitOrFollow) -> Self {
        if follow {
            Self::FollowEvents
        } else {
            wait.into()
        }
    }
}

#[derive(Args)]
pub struct RunCommand {
    /// Use no template
    #[arg(long)]
    pub cold: bool,
    /// `pytest ARGS`, `script.py ARGS`, `-m MODULE ARGS`, or any script of the environment
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    pub command: Vec<String>,
}

impl From<RunCommand> for Intent {
    fn from(command: RunCommand) -> Self {
        Self::Run(command)
    }
}

#[derive(Args)]
pub struct Status {}

impl From<Status> for Intent {
    fn from(_: Status) -> Self {
        Self::Status
    }
}

// When a start or a restart returns. A doc comment would replace the command's own help.
#[derive(Args)]
struct Awaited {
    /// Return when a line of the output matches this regular expression
    #[arg(long, value_name = "RE", allow_hyphen_values = true)]
    until: Option<String>,
    /// Seconds to wait: by default 10, or 30 with --until. The program is not stopped then
    #[arg(long, value_name = "S", value_parser = parse_seconds)]
    timeout: Option<f64>,
}

impl From<Awaited> for Start {
    fn from(Awaited { until, timeout }: Awaited) -> Self {
        let usual = Self::until(until);
        Self {
            timeout: timeout.unwrap_or(usual.timeout),
            ..usual
        }
    }
}

#[derive(Args)]
pub struct StartSession {
    name: String,
    /// Start R
    #[arg(long, conflicts_with = "command")]
    r: bool,
    /// The program's prompt, where it cannot be worked out
    #[arg(
        long,
        value_name = "TEXT",
        requires = "command",
        allow_hyphen_values = true
    )]
    prompt: Option<String>,
    /// The terminal's size; by default 200x50
    #[arg(long, value_name = "COLSxROWS", requires = "command")]
    size: Option<Size>,
    #[command(flatten)]
    awaited: Awaited,
    #[arg(last = true)]
    command: Vec<String>,
}

impl From<StartSession> for Request {
    fn from(
        StartSession {
            name,
            r,
            prompt,
            size,
            awaited,
            command,
        }: StartSession,
    ) -> Self {
        let program = if command.is_empty() {
            r.then_some(Wanted::R(None))
        } else {
            Some(Wanted::Terminal {
                command,
                prompt,
                transcript: None,
                size,
            })
        };
        Self::Start(Start {
            name,
            program,
            ..awaited.into()
        })
    }
}

#[derive(Args)]
struct Named {
    name: Option<String>,
    // As other commands name a session.
    #[arg(long, short, hide = true, conflicts_with = "name")]
    session: Option<String>,
}

impl Named {
    fn name(self) -> Option<String> {
        self.name.or(self.session)
    }
}

#[derive(Args)]
pub struct Restart {
    #[command(flatten)]
    which: Named,
    #[command(flatten)]
    awaited: Awaited,
}

impl From<Restart> for Request {
    fn from(Restart { which, awaited }: Restart) -> Self {
        let name = which.name().unwrap_or(MAIN.into());
        Self::Start(Start {
            name,
            restart: true,
            ..awaited.into()
        })
    }
}

#[derive(Args)]
pub struct Stop {
    #[command(flatten)]
    which: Named,
    /// Every daemon of this project: of any sandbox policy, and from before its folder was moved
    #[arg(long, conflicts_with_all = ["name", "session"])]
    all: bool,
}

impl From<Stop> for Intent {
    fn from(Stop { which, all }: Stop) -> Self {
        match which.name() {
            None => Self::StopDaemons { all },
            name => SessionRequest::new(Action::Stop, name).into(),
        }
    }
}

#[derive(Args)]
pub struct Vars {
    #[command(flatten)]
    which: Named,
}

impl From<Vars> for Request {
    fn from(Vars { which }: Vars) -> Self {
        SessionRequest::new(Action::Vars, which.name()).into()
    }
}

#[derive(Args)]
struct Labelled {
    label: Option<String>,
    #[arg(long, short, value_name = "NAME")]
    session: Option<String>,
}

impl Labelled {
    fn request(self, action: Action) -> Request {
        SessionRequest {
            label: self.label,
            ..SessionRequest::new(action, self.session)
        }
        .into()
    }
}

#[derive(Args)]
pub struct Checkpoint {
    #[command(flatten)]
    which: Labelled,
}

impl From<Checkpoint> for Request {
    fn from(Checkpoint { which }: Checkpoint) -> Self {
        which.request(Action::Checkpoint)
    }
}

#[derive(Args)]
pub struct Fork {
    /// The new session's name
    name: String,
    /// The session to copy [default: main]
    #[arg(long, value_name = "SESSION")]
    from: Option<String>,
    /// Copy that session's checkpoint instead
    #[arg(long)]
    label: Option<String>,
}

impl From<Fork> for Request {
    fn from(Fork { name, from, label }: Fork) -> Self {
        SessionRequest {
            from,
            label,
            ..SessionRequest::new(Action::Fork, Some(name))
        }
        .into()
    }
}

#[derive(Args)]
pub struct Rollback {
    #[command(flatten)]
    which: Labelled,
}

impl From<Rollback> for Request {
    fn from(Rollback { which }: Rollback) -> Self {
        which.request(Action::Rollback)
    }
}
