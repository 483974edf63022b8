//! What makes a terminal session an R session: a profile that marks prompts and errors, and sends plots.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::prompts::Prompt;
use super::reading::Reading;
use crate::socket::Writer;
use crate::{Asking, Error, Launch, Report, Signal, Variable};

/// R's console takes 4,096 bytes at a time.
const MAX_LINE: usize = 4000;
/// It also parses an unfinished expression again at each line.
const MAX_LINES: usize = 300;
const RECEIVE: &str = r#"receive <- function(length) { pipe <- file("/dev/fd/3", "rb", raw = TRUE); on.exit(close(pipe)); text <- rawToChar(readBin(pipe, "raw", length)); Encoding(text) <- "UTF-8"; text }"#;

/// `R_HOME`'s, else the one on the path.
pub fn find(launch: &Launch, named: Option<&Path>) -> Result<PathBuf, Error> {
    let from_home = launch
        .environment
        .get("R_HOME")
        .map(|home| Path::new(home).join("bin/R"));
    let advice = ". Install R, as with `apt install r-base` or from https://cran.r-project.org, or set R_HOME";
    launch.find(
        named.or(from_home.as_deref()).unwrap_or(Path::new("R")),
        advice,
    )
}

pub fn command(program: &Path) -> Vec<String> {
    [
        &program.to_string_lossy(),
        "-q",
        "--no-save",
        "--no-restore",
        "--no-readline",
        "--interactive",
    ]
    .map(String::from)
    .into()
}

pub(super) struct R {
    /// R's descriptor 3, for text that is not to be typed.
    pipe: Writer,
    is_set_up: bool,
    has_device: bool,
    wanting_variables: Vec<oneshot::Sender<Value>>,
}

impl R {
    pub fn open(environment: &mut BTreeMap<String, String>) -> io::Result<(Self, OwnedFd)> {
        // After a crash R would show a menu, and seem alive.
        environment.insert("R_NO_SEGV_HANDLER".into(), "1".into());
        let (reader, writer) = io::pipe()?;
        Ok((
            Self {
                pipe: Writer::new(writer.into())?,
                is_set_up: false,
                has_device: false,
                wanting_variables: Vec::new(),
            },
            reader.into(),
        ))
    }

    /// The line to type at the first prompt.
    pub fn setup(&mut self, mark: &str) -> Option<String> {
        let profile = include_str!("profile.R");
        (!std::mem::replace(&mut self.is_set_up, true)).then(|| {
            self.pipe.send_bytes(profile.into());
            let run = format!("invisible(eval(parse(text = receive({}))))", profile.len());
            format!(
                "base::local({{ mark <- \"\\033{mark}\"; {RECEIVE}; {run} }}, base::new.env(parent = base::baseenv()))"
            )
        })
    }

    /// Once R is set up, any prompt that we have not marked is a question.
    pub fn prompt(&self, reading: &Reading<'_>, line: &str) -> Option<Prompt> {
        let (asking, text) = match reading
            .since_input
            .marks
            .last()
            .filter(|_| reading.ends_in_mark)
            .map(String::as_str)
        {
            Some("r-top") => (None, "> "),
            Some("r-more") => (Some(Asking::Continuation), "+ "),
            _ if self.is_set_up => (Some(Asking::Question), line),
            _ => return None,
        };
        Some(Prompt {
            asking,
            text: text.into(),
            is_familiar: true,
        })
    }

    /// Called as the first line is about to be typed at the top level.
    pub fn shorten(&self, lines: &mut VecDeque<String>) {
        if lines.len() > MAX_LINES || lines.iter().any(|line| line.len() > MAX_LINE) {
            let text = Vec::from(std::mem::take(lines)).join("\n");
            lines.push_back(format!("base::getOption(\"repld\")$run({})", text.len()));
            self.pipe.send_bytes(text.into());
        }
    }

    /// The line to type when a task's own have run.
    pub fn closing(&self) -> Option<String> {
        self.has_device
            .then(|| r#"base::getOption("repld")$plot()"#.into())
    }

    pub fn ask_for_variables(&mut self, reply: oneshot::Sender<Value>) -> String {
        self.wanting_variables.push(reply);
        r#"base::getOption("repld")$vars()"#.into()
    }

    /// Acts on what the profile has sent.
    pub fn hear(&mut self, reading: &mut Reading<'_>) {
        for (kind, text) in std::mem::take(&mut reading.parcels) {
            let (task, text) = (reading.task, String::from_utf8_lossy(&text));
            match kind.as_str() {
                "png" => reading.observer.report(Report::Image {
                    task,
                    png: hex::decode(&*text).unwrap_or_default(),
                }),
                "vars" => {
                    let variables: Vec<_> = text.lines().filter_map(variable).collect();
                    self.wanting_variables
                        .drain(..)
                        .for_each(|reply| drop(reply.send(json!(variables))));
                }
                _ => reading.observer.report(Report::Signal(Signal::Remark {
                    task,
                    text: format!("the plot could not be drawn: {text}"),
                })),
            }
        }
        let marks = &reading.since_input.marks;
        if let Some(mark) = marks
            .iter()
            .rfind(|mark| ["plotting", "no-device"].contains(&mark.as_str()))
        {
            self.has_device = mark == "plotting";
        }
    }
}

/// The debugger's prompt, which takes code as the top level does.
pub(super) fn is_browser(prompt: &str) -> bool {
    prompt
        .rsplit_once("Browse[")
        .is_some_and(|(_, rest)| rest.trim_start_matches(char::is_numeric) == "]> ")
}

fn variable(row: &str) -> Option<Variable> {
    let [name, type_name, size, repr] = row
        .split('\t')
        .map(String::from)
        .collect::<Vec<_>>()
        .try_into()
        .ok()?;
    Some(Variable {
        name,
        type_name,
        size,
        repr,
    })
}
