//! The line editor. It blocks, so it has a thread of its own, and reads a line each time that it
//! is asked.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use repld_engine::api::Gate;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::history::{FileHistory, History};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{ColorMode, CompletionType, Config, Context, Helper};
use tokio::sync::{mpsc, oneshot};

use super::printer::Printer;
use super::questions::{Asked, Questions};
use super::syntax;

const HISTORY_LENGTH: usize = 1000;
const PROMPT: &str = ">>> ";
const GATE_PROMPT: &str = "??? ";
const END_OF_FILE: &str = "\x04";
/// Colouring draws the whole input again at each key, and a terminal may send a paste as keys.
const COLOURED_AS_TYPED: usize = 400;

/// The kind of line to read.
pub enum Wanted {
    /// Or the answer to a question that is open by then.
    Code,
    /// For the person's own cell, at its prompt.
    Input(Asked),
}

pub enum Typed {
    Code(String),
    /// For a task that asked for input.
    Input {
        task: String,
        text: String,
    },
    GateAnswer {
        gate_id: String,
        text: String,
    },
    Complete(String, oneshot::Sender<Vec<String>>),
    Interrupt,
    End,
}

#[derive(Helper)]
struct Assistant {
    typed: mpsc::UnboundedSender<Typed>,
    questions: Arc<Questions>,
    /// The gate that was on show when this line was begun. A line begun earlier answers nothing.
    gate: RefCell<Option<Gate>>,
    /// The prompt that this line is being typed for. It stays one if that closes meanwhile, so that
    /// half a password is never shown, or run as code. A line begun earlier answers nothing.
    prompt: RefCell<Option<Asked>>,
    /// `prompt` is the one that the editor shows.
    is_at_own_prompt: bool,
    is_blank: Cell<bool>,
    colour: bool,
}

impl Assistant {
    fn asked(&self) -> Option<Asked> {
        let mut prompt = self.prompt.borrow_mut();
        if !self.is_at_own_prompt && self.is_blank.get() {
            *prompt = self.questions.prompt();
        }
        prompt.clone()
    }

    fn gate_answer_in(&self, line: &str) -> Option<Typed> {
        let answer = |gate: &Gate, text: &str| Typed::GateAnswer {
            gate_id: gate.gate_id.clone(),
            text: text.into(),
        };
        let (first_word, rest) = line.split_once(' ').unwrap_or((line, ""));
        if let Some(named) = self.questions.gate(first_word) {
            return Some(answer(&named, rest));
        }
        // A stray Enter answers nothing; `g12` alone takes the default.
        if line.trim().is_empty() || line.starts_with('!') {
            return None;
        }
        let gate = self.gate.borrow();
        let fitting = gate
            .as_ref()
            .filter(|gate| gate.question.read(line).is_some());
        fitting.map(|gate| answer(gate, line))
    }

    fn interpret(&self, line: String) -> Typed {
        let asked = self.asked();
        let may_be_for_a_gate =
            !self.is_at_own_prompt && !asked.as_ref().is_some_and(|asked| asked.is_secret);
        if let Some(answer) = self.gate_answer_in(&line).filter(|_| may_be_for_a_gate) {
            return answer;
        }
        match asked {
            Some(Asked { task, .. }) => {
                self.questions.close_prompt(&task);
                Typed::Input { task, text: line }
            }
            None => Typed::Code(line.strip_prefix('!').unwrap_or(&line).into()),
        }
    }
}

impl Hinter for Assistant {
    type Hint = String;

    /// Called at each key, which makes it the place to see a line begin.
    fn hint(&self, line: &str, _: usize, _: &Context<'_>) -> Option<String> {
        // Looked up while the line still counts as blank, in case it is this key that begins it.
        self.asked();
        self.is_blank.set(line.is_empty());
        line.ends_with('\n').then(|| "...".into())
    }
}

impl Highlighter for Assistant {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        match self.asked() {
            Some(Asked {
                is_secret: true, ..
            }) => "*".repeat(line.chars().count()).into(),
            None if self.colour => syntax::highlight(line).into(),
            _ => line.into(),
        }
    }

    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        if self.is_blank.get() {
            *self.gate.borrow_mut() = self.questions.first_gate();
        }
        if prompt == PROMPT && self.gate.borrow().is_some() {
            GATE_PROMPT.into()
        } else {
            prompt.into()
        }
    }

    /// Unless this is true, the editor echoes a key by itself.
    fn highlight_char(&self, line: &str, _: usize, kind: CmdKind) -> bool {
        let is_secret = self.asked().is_some_and(|asked| asked.is_secret);
        let is_cheap = line.len() <= COLOURED_AS_TYPED || kind == CmdKind::ForcedRefresh;
        kind != CmdKind::MoveCursor && (is_secret || (self.colour && is_cheap))
    }
}

impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let line = context.input();
        let is_answer = self.asked().is_some() || self.gate_answer_in(line).is_some();
        Ok(if is_answer || syntax::is_complete(line) {
            ValidationResult::Valid(None)
        } else {
            ValidationResult::Incomplete
        })
    }
}

impl Completer for Assistant {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        place: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let is_in_name = |c: char| c.is_alphanumeric() || c == '_' || c == '.';
        let start = line[..place].trim_end_matches(is_in_name).len();
        if start == place {
            return Ok((place, vec!["    ".into()]));
        }
        if line[..start].ends_with(['"', '\'']) || self.asked().is_some_and(|asked| asked.is_secret)
        {
            return Ok((place, Vec::new()));
        }
        let (reply, names) = oneshot::channel();
        // If the console has ended, so has the wait for its answer.
        self.typed
            .send(Typed::Complete(line[start..place].into(), reply))
            .ok();
        Ok((start, names.blocking_recv().unwrap_or_default()))
    }
}

pub struct Editor {
    /// Asks for a line.
    pub wanted: std::sync::mpsc::Sender<Wanted>,
    pub typed: mpsc::UnboundedReceiver<Typed>,
    /// Prints above the line being typed. `None` without a terminal.
    pub printer: Option<Printer>,
}

type LineEditor = rustyline::Editor<Assistant, FileHistory>;

pub fn start(history: &Path, questions: Arc<Questions>, colour: bool) -> Result<Editor> {
    // Prompts and secrets go through the highlighter, so that stays on even when it adds no colour.
    let config = Config::builder()
        .completion_type(CompletionType::List)
        .color_mode(ColorMode::Forced)
        .max_history_size(HISTORY_LENGTH)?;
    let mut editor = LineEditor::with_config(config.build())?;
    let printer = editor.create_external_printer().ok().map(Printer::new);
    // There is none at first.
    editor.load_history(history).ok();

    let (sender, typed) = mpsc::unbounded_channel();
    let (wanted, requests) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for request in requests {
            let own_prompt = match request {
                Wanted::Input(asked) => Some(asked),
                Wanted::Code => None,
            };
            editor.set_helper(Some(Assistant {
                typed: sender.clone(),
                questions: questions.clone(),
                gate: RefCell::new(None),
                is_at_own_prompt: own_prompt.is_some(),
                prompt: RefCell::new(own_prompt.clone()),
                is_blank: Cell::new(true),
                colour,
            }));
            if sender.send(read_line(&mut editor, own_prompt)).is_err() {
                return;
            }
        }
    });
    Ok(Editor {
        wanted,
        typed,
        printer,
    })
}

fn read_line(editor: &mut LineEditor, own_prompt: Option<Asked>) -> Typed {
    let line = editor.readline(own_prompt.as_ref().map_or(PROMPT, |asked| &asked.prompt));
    let typed = match (line, own_prompt, editor.helper()) {
        (Ok(line), _, Some(assistant)) => assistant.interpret(line),
        (Err(ReadlineError::Eof), Some(Asked { task, .. }), _) => Typed::Input {
            task,
            text: END_OF_FILE.into(),
        },
        (Err(ReadlineError::Interrupted), ..) => Typed::Interrupt,
        _ => Typed::End,
    };
    if let Typed::Code(code) = &typed {
        // In memory, where this cannot fail.
        editor.add_history_entry(code.trim_end()).ok();
    }
    typed
}

/// For code that the daemon has accepted, as any other line may be a password that came too late.
pub fn save_in_history(history: &Path, code: &str) -> rustyline::Result<()> {
    let config = Config::builder().max_history_size(HISTORY_LENGTH)?.build();
    let mut new = FileHistory::with_config(&config);
    new.add(code.trim_end())?;
    new.append(history)
}
