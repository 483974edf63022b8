//! The command line: turns arguments into requests, and replies into text and an exit code.

mod arguments;
mod attach;
mod browser;
mod daemons;
mod dashboard;
mod doctor;
mod export;
mod gist;
mod init;
mod link;
mod print;
mod shell;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context, Result};
use arguments::{Arguments, Command, GateAction, Labelled};
pub use arguments::{BridgeFlags, PushMode};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches};
use print::Printer;
pub use print::describe;
use repld_engine::api::{
    Action, Exec, Front, MAIN, Reply, Request, SessionRequest, Start, Wait, Wanted,
};
use shell::Shell;

use crate::places::{self, Places};
use crate::{block_on, manual, mcp};

pub fn main(arguments: Vec<OsString>) -> Result<ExitCode> {
    let matches = Arguments::grammar_for(arguments.get(1)).get_matches_from(arguments);
    let Arguments {
        command,
        json,
        settings,
        no_display,
    } = Arguments::from_arg_matches(&matches)?;
    let printer = Printer { json };
    let project = places::find_project(settings.project.as_deref())
        .unwrap_or_else(|error| usage_error(&format!("{error:#}")));
    let waits_for_codex = settings.sandbox.inherits()
        && matches!(command, Some(Command::Bridge(_) | Command::Init { .. }));
    let mut policy = match waits_for_codex {
        true => None,
        false => settings
            .sandbox
            .policy(&project)
            .unwrap_or_else(|error| usage_error(&error.to_string())),
    };
    // On `start` the flags confine that one session; elsewhere they choose the daemon.
    let own_policy = policy.take_if(|_| matches!(command, Some(Command::Start { .. })));
    let places = Places::new(project, policy);
    let session = |action, name| {
        Request::Session(SessionRequest {
            action,
            name,
            ..SessionRequest::default()
        })
    };
    let labelled = |action, Labelled { label, session }| {
        Request::Session(SessionRequest {
            action,
            name: session,
            label,
            ..SessionRequest::default()
        })
    };
    let hello = |front| {
        settings
            .hello(&places, front)
            .unwrap_or_else(|error| usage_error(&format!("{error:#}")))
    };
    // A typed `--python` is said of the named session. The variable is only a default, as a bridge's flag is.
    let is_typed = matches.value_source("python") == Some(ValueSource::CommandLine);
    let python = || is_typed.then(|| Wanted::Python(hello(Front::Cli).python));
    let shell = |front| Shell {
        places: places.clone(),
        hello: hello(front),
        printer,
    };
    let request = match command {
        Some(Command::Help { topic }) => return help(topic.as_deref(), printer),
        Some(Command::Init { client, local, .. }) => {
            return init::run(&places, &settings, client, local, &matches, printer);
        }
        Some(Command::Bridge(flags)) => return block_on(mcp::serve(places, settings, flags)),
        Some(Command::Exec {
            session,
            timeout,
            parallel,
            code,
        }) => Request::Exec(Exec {
            code: code
                .filter(|code| code != "-")
                .map_or_else(read_stdin, Ok)?,
            timeout,
            session,
            parallel,
        }),
        None if no_display => session(Action::Start, None),
        None => return block_on(crate::console::run(hello(Front::Console), places)),
        Some(Command::Gate { action: None }) => Request::Gates,
        Some(Command::Gate {
            action: Some(GateAction::Answer { id, value }),
        }) => Request::AnswerGate {
            gate_id: id,
            text: Some(value),
        },
        Some(Command::Start {
            name,
            r,
            prompt,
            command,
        }) => {
            let terminal = (!command.is_empty()).then_some(Wanted::Terminal {
                command,
                prompt,
                transcript: None,
            });
            Request::Start(Start {
                name,
                program: terminal.or(r.then_some(Wanted::R(None))).or(python()),
                policy: own_policy.map(Box::new),
                ..Start::default()
            })
        }
        Some(Command::Browser { words }) => {
            let (request, also_json) =
                browser::request(words).unwrap_or_else(|error| usage_error(&format!("{error:#}")));
            return block_on(
                Shell {
                    printer: Printer {
                        json: json || also_json,
                    },
                    ..shell(Front::Cli)
                }
                .run(request),
            );
        }
        Some(Command::Gist { name: None, .. }) => return shell(Front::Cli).list_gists(),
        // Whoever types one of these means the list, which also shows each gist's problems.
        Some(Command::Gist {
            name: Some(name), ..
        }) if ["list", "lint"].contains(&name.as_str()) => {
            return shell(Front::Cli).list_gists();
        }
        Some(Command::Gist {
            name: Some(name),
            from_traffic,
            global,
            ..
        }) => {
            return block_on(shell(Front::Cli).make_gist(name, from_traffic, global));
        }
        Some(Command::Screen(screen)) => Request::Screen(screen),
        Some(Command::Attach { name }) => {
            return block_on(shell(Front::Console).attach(name));
        }
        Some(Command::Link { dir }) => return printer.reply(&link::make(&dir)?),
        Some(Command::Bgcmd | Command::McpRepl) => {
            usage_error("a stand-in's name must be the first argument")
        }
        Some(Command::Doctor) => return printer.reply(&doctor::run(&places, &hello(Front::Cli))),
        Some(Command::Checkpoint(which)) => labelled(Action::Checkpoint, which),
        Some(Command::Rollback(which)) => labelled(Action::Rollback, which),
        Some(Command::Export {
            file,
            session,
            force,
        }) => {
            return block_on(shell(Front::Cli).export(file, session, force));
        }
        Some(Command::Dashboard) => return block_on(shell(Front::Cli).dashboard()),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "repld", &mut script);
            return printer.reply(&Reply::text(String::from_utf8(script)?));
        }
        Some(Command::Vars(which)) => session(Action::Vars, which.name()),
        Some(Command::Restart(which)) => Request::Start(Start {
            name: which.name().unwrap_or(MAIN.into()),
            restart: true,
            program: python(),
            ..Start::default()
        }),
        Some(Command::Stop { which, all }) => match which.name() {
            None => return block_on(shell(Front::Cli).stop(all)),
            name => session(Action::Stop, name),
        },
        Some(Command::Task(get)) => Request::GetTask(get),
        Some(Command::Cancel(cancel)) => Request::Cancel(cancel),
        Some(Command::Wait { follow: true, .. }) => {
            return block_on(shell(Front::Cli).follow_events());
        }
        Some(Command::Wait {
            task_id, timeout, ..
        }) => Request::Wait(Wait {
            task_id,
            timeout: timeout.unwrap_or(f64::MAX),
        }),
        Some(Command::Status) => return block_on(shell(Front::Cli).status()),
        Some(Command::Log { follow }) => Request::Log { follow },
    };
    block_on(shell(Front::Cli).run(request))
}

fn read_stdin() -> Result<String> {
    if io::stdin().is_terminal() {
        usage_error("give the code as an argument, or pipe it in");
    }
    io::read_to_string(io::stdin()).context("cannot read the code from stdin")
}

fn usage_error(message: &str) -> ! {
    Arguments::command()
        .error(ErrorKind::InvalidValue, message)
        .exit()
}

fn help(topic: Option<&str>, printer: Printer) -> Result<ExitCode> {
    let mut grammar = Arguments::command();
    grammar.build();
    let text = match topic {
        None => format!(
            "{}\nTopics, for `repld help TOPIC`:\n{}",
            grammar.after_help(None::<&str>).render_help(),
            manual::index()
        ),
        Some(topic) => match (manual::page(topic), grammar.find_subcommand_mut(topic)) {
            (Some(page), _) => page.into(),
            (None, Some(command)) => command.render_long_help().to_string(),
            (None, None) => usage_error(&format!(
                "there is no topic {topic:?}. Topics:\n{}",
                manual::index()
            )),
        },
    };
    printer.reply(&Reply::text(text))
}
