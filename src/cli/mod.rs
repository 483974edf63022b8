//! The command line: turns arguments into requests, and replies into text and an exit code.

mod arguments;
mod attach;
mod browser;
mod completions;
mod daemons;
mod dashboard;
mod doctor;
mod export;
mod gist;
mod help;
mod init;
mod layout;
mod link;
mod print;
mod run;
mod shell;
mod traffic;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read};
use std::process::ExitCode;

use anyhow::{Context, Result};
use arguments::{Arguments, Command, GateAction, Operated, usage_error};
use clap::parser::ValueSource;
use clap::{ArgMatches, FromArgMatches};
use print::Printer;
use repld_engine::api::{
    Action, Detail, Front, Hello, Reply, Request, SessionRequest, Turn, Verdict, Wanted,
};
use repld_sandbox::Policy;
use shell::Shell;

use crate::agents::hook;
use crate::operations::Intent;
use crate::places::{self, Places};
use crate::runtime::block_on;
use crate::settings::Settings;
use crate::{console, mcp};

/// One run of `repld`, with all but its command.
struct Invocation {
    matches: ArgMatches,
    settings: Settings,
    places: Places,
    printer: Printer,
    detail: Detail,
    /// On `start` the sandbox flags confine that one session. Elsewhere they choose the daemon.
    session_policy: Option<Policy>,
}

pub fn main(arguments: Vec<OsString>) -> Result<ExitCode> {
    completions::answer_if_asked();
    let matches = Arguments::grammar_for(arguments.get(1)).get_matches_from(arguments);
    let Arguments {
        command,
        json,
        preview,
        settings,
        no_display,
    } = Arguments::from_arg_matches(&matches)?;
    let (places, session_policy) = locate(&settings, command.as_ref())
        .unwrap_or_else(|error| usage_error(&format!("{error:#}")));
    let invocation = Invocation {
        matches,
        settings,
        places,
        printer: Printer { json },
        detail: if preview {
            Detail::Preview
        } else {
            Detail::Whole
        },
        session_policy,
    };
    match command {
        Some(command) => invocation.run(command),
        None if no_display => invocation.ask(SessionRequest::new(Action::Start, None).into()),
        None => block_on(console::run(
            invocation.hello(Front::Console),
            invocation.places,
        )),
    }
}

/// The daemon to talk to, and the policy of the one session that is being started.
fn locate(settings: &Settings, command: Option<&Command>) -> Result<(Places, Option<Policy>)> {
    let intent = match command {
        Some(Command::Operation(Operated(intent))) => Some(intent),
        _ => None,
    };
    let project = match (settings.project.as_deref(), intent) {
        // A daemon can outlast its project's folder.
        (Some(gone), Some(Intent::StopDaemons { .. })) if !gone.exists() => {
            std::path::absolute(gone)?
        }
        (chosen, _) => places::find_project(chosen)?,
    };
    let is_for_a_bridge = matches!(command, Some(Command::Bridge(_) | Command::Init { .. }));
    if is_for_a_bridge && settings.sandbox.inherits() {
        // Each call will bring its own.
        return Ok((Places::new(project, None), None));
    }
    let policy = settings.sandbox.policy(&project)?;
    match intent {
        Some(Intent::Ask(Request::Start(start))) if !start.restart => {
            Ok((Places::new(project, None), policy))
        }
        _ => Ok((Places::new(project, policy), None)),
    }
}

impl Invocation {
    fn run(mut self, command: Command) -> Result<ExitCode> {
        let printer = self.printer;
        match command {
            Command::Operation(Operated(Intent::Ask(request))) => self.ask(request),
            Command::Operation(Operated(Intent::Status)) => block_on(self.shell().status()),
            Command::Operation(Operated(Intent::StopDaemons { all })) => {
                block_on(self.shell().stop(all))
            }
            Command::Operation(Operated(Intent::FollowEvents)) => {
                block_on(self.shell().follow_events())
            }
            Command::Operation(Operated(Intent::Run(given))) => self.shell().run_command(given),
            Command::Init { choices, .. } => init::run(
                &self.places,
                &self.settings,
                choices,
                &self.matches,
                printer,
            ),
            Command::Bridge(flags) => block_on(mcp::serve(self.places, self.settings, flags)),
            Command::Hook(arguments) => block_on(hook::run(arguments, self.places)),
            Command::Wake => self.ask(Request::Turn(Turn::Idle)),
            Command::Gate { action: None } => self.ask(Request::Gates),
            Command::Gate {
                action: Some(GateAction::Answer { id, value }),
            } => self.ask(Request::AnswerGate {
                gate_id: id,
                text: Some(value),
            }),
            Command::Log { follow } => self.ask(Request::Log { follow }),
            Command::Browser { words } => {
                let (request, also_json) = browser::request(words)
                    .unwrap_or_else(|error| usage_error(&format!("{error:#}")));
                self.printer.json |= also_json;
                self.ask(request)
            }
            // Whoever types `list` or `lint` means the list, which also shows each gist's problems.
            Command::Gist {
                name,
                from_traffic,
                global,
                ..
            } => match name {
                Some(name) if !["list", "lint"].contains(&name.as_str()) => {
                    block_on(self.shell().make_gist(name, from_traffic, global))
                }
                _ => block_on(self.shell().list_gists()),
            },
            Command::Attach { name } => block_on(self.shell_as(Front::Console).attach(name)),
            Command::Export(flags) => block_on(self.shell().export(flags)),
            Command::Dashboard => block_on(self.shell().dashboard()),
            Command::Doctor => printer.reply(&doctor::run(&self.places, &self.hello(Front::Cli))),
            Command::Link { dir } => printer.reply(&link::make(&dir)?),
            Command::Help { topic } => printer.reply(&help::page(topic.as_deref())),
            Command::Completions { shell } => printer.reply(&completions::script(shell)?),
            Command::Bgcmd | Command::McpRepl => {
                usage_error("a stand-in's name must be the first argument")
            }
        }
    }

    /// Fills in what a request takes from outside its own arguments, and sends it.
    fn ask(self, mut request: Request) -> Result<ExitCode> {
        let shell = self.shell();
        match &mut request {
            Request::Exec(exec) if exec.code == "-" => match read_stdin(&self.settings)? {
                Ok(code) => exec.code = code,
                Err(refusal) => {
                    return self.printer.reply(&Reply::error(Verdict::Refused, refusal));
                }
            },
            Request::Start(start) => {
                start.policy = self.session_policy.map(Box::new);
                let is_typed =
                    self.matches.value_source("sandbox") == Some(ValueSource::CommandLine);
                start.unconfines =
                    is_typed && self.places.policy.is_none() && start.policy.is_none();
                // A typed `--python` is said of the named session. The variable is only a default,
                // as a bridge's flag is.
                if self.matches.value_source("python") == Some(ValueSource::CommandLine) {
                    start
                        .program
                        .get_or_insert(Wanted::Python(shell.hello.python.clone()));
                }
            }
            _ => {}
        }
        block_on(shell.run(request))
    }

    fn hello(&self, front: Front) -> Hello {
        let hello = self.settings.hello(&self.places, front);
        let mut hello = hello.unwrap_or_else(|error| usage_error(&format!("{error:#}")));
        if hello.front == Front::Cli {
            hello.detail = self.detail;
        }
        hello
    }

    fn shell(&self) -> Shell {
        self.shell_as(Front::Cli)
    }

    fn shell_as(&self, front: Front) -> Shell {
        Shell {
            places: self.places.clone(),
            hello: self.hello(front),
            printer: self.printer,
        }
    }
}

/// The inner error refuses an input past the limit, without having read the rest of it.
fn read_stdin(settings: &Settings) -> Result<Result<String, String>> {
    if io::stdin().is_terminal() {
        usage_error("give the code as an argument, or pipe it in");
    }
    let mut code = Vec::new();
    let limit = settings.limits.max_input();
    io::stdin()
        .take(limit.saturating_add(1))
        .read_to_end(&mut code)
        .context("cannot read the code from stdin")?;
    if code.len() as u64 > limit {
        return Ok(Err(settings.limits.input_refusal()));
    }
    Ok(Ok(
        String::from_utf8(code).context("the code on stdin is not UTF-8")?
    ))
}
