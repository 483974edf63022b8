//! What makes a terminal session an R session: a profile that marks prompts and errors, and sends
//! plots.

mod long_input;
mod unfinished;

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tokio::sync::oneshot;

use self::long_input::LongStatements;
use self::unfinished::Typed;
use super::dialect::{Rules, Setup};
use super::prompts::Prompt;
use super::readiness::Ready;
use super::reading::{Parcel, Reading};
use crate::socket::Writer;
use crate::{Asking, Error, Fact, Launch, Outcome, Report, Signal, Variable, aside_if_large};

/// Decoding a parcel takes about this many times as long as copying it.
const DECODING_COST: usize = 8;
const PROFILE: &str = concat!(
    include_str!("profile.R"),
    include_str!("plots.R"),
    include_str!("file_digest.R"),
    include_str!("unfinished.R")
);
/// Defines the R function that reads from our pipe.
const RECEIVE: &str = concat!(
    r#"receive <- function(length) { pipe <- file("/dev/fd/3", "rb", raw = TRUE); "#,
    r#"on.exit(close(pipe)); text <- rawToChar(readBin(pipe, "raw", length)); "#,
    r#"Encoding(text) <- "UTF-8"; text }"#,
);

/// `R_HOME`'s, else the one on the path.
pub fn find(launch: &Launch, named: Option<&Path>) -> Result<PathBuf, Error> {
    let from_home = launch
        .environment
        .get("R_HOME")
        .map(|home| Path::new(home).join("bin/R"));
    let advice = ". Install R, as with `apt install r-base` or from https://cran.r-project.org, or \
        set R_HOME";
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
    long_statements: LongStatements,
    typed: Typed,
    wanting_variables: Vec<oneshot::Sender<Value>>,
}

impl R {
    pub fn open(environment: &mut BTreeMap<String, String>) -> io::Result<(Self, OwnedFd)> {
        // After a crash R would show a menu, and seem alive.
        environment.insert("R_NO_SEGV_HANDLER".into(), "1".into());
        let (reader, writer) = io::pipe()?;
        let dialect = Self {
            pipe: Writer::new(writer.into())?,
            is_set_up: false,
            has_device: false,
            long_statements: LongStatements::default(),
            typed: Typed::default(),
            wanting_variables: Vec::new(),
        };
        Ok((dialect, reader.into()))
    }

    fn open_parcel(&mut self, parcel: Parcel, reading: &Reading<'_>) {
        let Parcel { kind, bytes } = parcel;
        let Some(bytes) = bytes else {
            return reading.remark("a plot or a list of variables was too large to show".into());
        };
        match kind.as_str() {
            "png" => {
                match aside_if_large(bytes.len() * DECODING_COST, move || hex::decode(bytes)) {
                    Ok(png) => reading.observer.report(Report::Image {
                        task: reading.task,
                        png,
                        tag: None,
                    }),
                    Err(_) => {
                        reading.remark("a plot was lost: other output got mixed into it".into())
                    }
                }
            }
            "vars" => {
                let variables = aside_if_large(bytes.len() * DECODING_COST, || {
                    let text = String::from_utf8_lossy(&bytes);
                    json!(text.lines().filter_map(variable).collect::<Vec<_>>())
                });
                for reply in self.wanting_variables.drain(..) {
                    // The asker may have stopped waiting.
                    let _ = reply.send(variables.clone());
                }
            }
            "left" => {
                for fact in unfinished::facts_in(&String::from_utf8_lossy(&bytes)) {
                    let task = reading.task;
                    reading.signal(Signal::Fact { task, fact });
                }
            }
            _ => {
                let reason = String::from_utf8_lossy(&bytes);
                reading.remark(format!("the plot could not be drawn: {reason}"));
            }
        }
    }
}

impl Rules for R {
    /// The options are ours, and of no interest.
    fn name(&self, command: &[String]) -> String {
        shell_words::join(command.first())
    }

    /// Loads the profile, at the first prompt.
    fn setup(&mut self, ready: &Ready, _is_new: bool, mark: &str) -> Setup {
        if self.is_set_up || ready.prompt.asking.is_some() {
            return Setup::default();
        }
        self.is_set_up = true;
        self.pipe.send_bytes(PROFILE.into());
        let run = format!("invisible(eval(parse(text = receive({}))))", PROFILE.len());
        let scope = "base::new.env(parent = base::baseenv())";
        let line = format!(r#"base::local({{ mark <- "\033{mark}"; {RECEIVE}; {run} }}, {scope})"#);
        Setup {
            lines: vec![line],
            replaces_prompt: true,
        }
    }

    fn hear(&mut self, reading: &mut Reading<'_>) {
        for parcel in std::mem::take(&mut reading.parcels) {
            self.open_parcel(parcel, reading);
        }
        for mark in &reading.since_input.marks {
            match mark.as_str() {
                "plotting" => self.has_device = true,
                "no-device" => self.has_device = false,
                "loaded" => self.long_statements.confirm(),
                _ => {}
            }
        }
    }

    /// Once R is set up, any prompt that we have not marked is a question.
    fn prompt(&self, reading: &Reading<'_>, line: &str, is_at_top: bool) -> Option<Prompt> {
        // R may have given the terminal to an editor.
        if reading.alternate_screen && !reading.ends_in_mark {
            return None;
        }
        let last_mark = reading.since_input.marks.last();
        let final_mark = last_mark.filter(|_| reading.ends_in_mark);
        let (asking, text) = match final_mark.map(String::as_str) {
            Some("r-top") => (None, "> "),
            Some("r-more") => (Some(Asking::Continuation), "+ "),
            // Code has replaced or hidden the prompt, or a background job has printed after it.
            _ if self.is_set_up && is_at_top => {
                let wants_more = last_mark.is_some_and(|mark| mark == "r-more");
                (wants_more.then_some(Asking::Continuation), "")
            }
            _ if self.is_set_up => (Some(Asking::Question), line),
            _ => return None,
        };
        Some(Prompt::familiar(asking, text))
    }

    fn learns_prompts(&self) -> bool {
        false
    }

    /// As in a script, `cat("a")` and then `cat("b")` print one line.
    fn separates_outputs(&self) -> bool {
        false
    }

    fn takes_code(&self, prompt: &Prompt) -> bool {
        prompt.asking.is_none() || is_browser(&prompt.text)
    }

    fn has_failed(&self, reading: &Reading<'_>) -> bool {
        reading.since_input.marks.iter().any(|mark| mark == "error")
    }

    fn prepare(&mut self, lines: &mut VecDeque<String>) -> Option<String> {
        self.long_statements.prepare(lines, &self.pipe)
    }

    fn split_off_excess(&self, line: &mut String) -> Option<String> {
        long_input::split_off_excess(line)
    }

    fn takes_controls_as_text(&self) -> bool {
        true
    }

    fn note_code(&mut self, line: &str, prompt: &Prompt) -> Option<Fact> {
        if self.takes_code(prompt) {
            self.typed.begin_statement(is_browser(&prompt.text));
        }
        self.typed.add_line(line)
    }

    fn closing(&mut self, outcome: Outcome, prompt: &Prompt) -> Vec<String> {
        let mut lines = Vec::new();
        if self.is_set_up && prompt.asking.is_none() {
            lines.extend(self.typed.end(outcome, &self.pipe));
        }
        if self.has_device {
            lines.push(r#"base::getOption("repld")$plot()"#.into());
        }
        lines
    }

    /// As when the lines are pasted at R's own prompt.
    fn answers_any_question(&self) -> bool {
        true
    }

    fn remark_on_answer(&self, question: &str) -> Option<String> {
        Some(format!(
            "the input's next line was taken as the answer to {question:?}"
        ))
    }

    fn ask_for_variables(&mut self, reply: oneshot::Sender<Value>) -> Option<String> {
        self.wanting_variables.push(reply);
        Some(r#"base::getOption("repld")$vars()"#.into())
    }
}

/// The debugger's prompt, which takes code as the top level does.
fn is_browser(prompt: &str) -> bool {
    prompt
        .rsplit_once("Browse[")
        .is_some_and(|(_, rest)| rest.trim_start_matches(char::is_numeric) == "]> ")
}

fn variable(row: &str) -> Option<Variable> {
    let fields: Vec<String> = row.split('\t').map(String::from).collect();
    let [name, type_name, mut size, mut repr] = fields.try_into().ok()?;
    if repld_output::names_a_secret(&name) && !["function", "logical"].contains(&&*type_name) {
        (size, repr) = (String::new(), "***".into());
    }
    Some(Variable {
        name,
        type_name,
        size,
        repr,
        bytes: None,
    })
}
