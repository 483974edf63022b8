//! The line editor. It blocks, so it has a thread of its own and reads a line each time that it is asked.

use std::borrow::Cow;
use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use repld_engine::api::Gate;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{ColorMode, CompletionType, Config, Context, ExternalPrinter, Helper};
use tokio::sync::{mpsc, oneshot};

use super::syntax;

pub const PROMPT: &str = ">>> ";
const GATE_PROMPT: &str = "??? ";
/// Colouring draws the whole input again at each key, and a terminal may send a paste as keys.
const COLOURED_AS_TYPED: usize = 400;

pub enum Typed {
    Code(String),
    /// For the task that asked for input.
    Input(String),
    Answer {
        gate_id: String,
        text: String,
    },
    Complete(String, oneshot::Sender<Vec<String>>),
    Interrupt,
    End,
}

/// What is waiting for an answer.
#[derive(Default)]
pub struct Shared {
    /// The oldest first.
    pub gates: Mutex<Vec<Gate>>,
    /// Someone else's task in main that waits for input.
    pub asking: Mutex<Option<String>>,
}

#[derive(Helper)]
struct Assistant {
    typed: mpsc::UnboundedSender<Typed>,
    shared: Arc<Shared>,
    /// The gate that was on show when this line was begun. A line begun earlier answers nothing.
    facing: Mutex<Option<Gate>>,
    is_blank: Cell<bool>,
    is_input: bool,
    colour: bool,
}

impl Assistant {
    fn answer_in(&self, line: &str) -> Option<Typed> {
        let answer = |gate: &Gate, text: &str| Typed::Answer {
            gate_id: gate.gate_id.clone(),
            text: text.into(),
        };
        let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
        let named = self
            .shared
            .gates
            .lock()
            .iter()
            .find(|gate| gate.gate_id == first)
            .map(|gate| answer(gate, rest));
        // A stray Enter answers nothing; `g12` alone takes the default.
        let is_answer = |gate: &&Gate| {
            !line.trim().is_empty() && !line.starts_with('!') && gate.question.read(line).is_some()
        };
        named.or_else(|| {
            self.facing
                .lock()
                .as_ref()
                .filter(is_answer)
                .map(|gate| answer(gate, line))
        })
    }
}

impl Hinter for Assistant {
    type Hint = String;

    /// Called at each key, which makes it the place to see a line begin.
    fn hint(&self, line: &str, _: usize, _: &Context<'_>) -> Option<String> {
        self.is_blank.set(line.is_empty());
        line.ends_with('\n').then(|| "...".into())
    }
}

impl Highlighter for Assistant {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        if self.colour && !self.is_input {
            syntax::highlight(line).into()
        } else {
            line.into()
        }
    }

    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        if self.is_blank.get() {
            *self.facing.lock() = self.shared.gates.lock().first().cloned();
        }
        if prompt == PROMPT && self.facing.lock().is_some() {
            GATE_PROMPT.into()
        } else {
            prompt.into()
        }
    }

    fn highlight_char(&self, line: &str, _: usize, kind: CmdKind) -> bool {
        self.colour
            && kind != CmdKind::MoveCursor
            && (line.len() <= COLOURED_AS_TYPED || kind == CmdKind::ForcedRefresh)
    }
}

impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let is_whole = self.is_input
            || self.answer_in(context.input()).is_some()
            || syntax::is_complete(context.input());
        Ok(if is_whole {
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
        let start = line[..place]
            .trim_end_matches(|c: char| c.is_alphanumeric() || c == '_' || c == '.')
            .len();
        if start == place {
            return Ok((place, vec!["    ".into()]));
        }
        if line[..start].ends_with(['"', '\'']) {
            return Ok((place, Vec::new()));
        }
        let (reply, names) = oneshot::channel();
        let _ = self
            .typed
            .send(Typed::Complete(line[start..place].into(), reply));
        Ok((start, names.blocking_recv().unwrap_or_default()))
    }
}

pub struct Editor {
    /// Ask for a line: of code, or with a task's own prompt.
    pub prompts: std::sync::mpsc::Sender<Option<String>>,
    pub typed: mpsc::UnboundedReceiver<Typed>,
    /// Prints above the line being typed. `None` without a terminal.
    pub printer: Option<Box<dyn ExternalPrinter + Send>>,
}

pub fn start(history: PathBuf, shared: Arc<Shared>, colour: bool) -> Result<Editor> {
    // The prompt changes through the highlighter, so that stays on even when it adds no colour.
    let config = Config::builder()
        .completion_type(CompletionType::List)
        .color_mode(ColorMode::Forced)
        .max_history_size(1000)?;
    let mut editor = rustyline::Editor::with_config(config.build())?;
    let (sender, typed) = mpsc::unbounded_channel();
    editor.set_helper(Some(Assistant {
        typed: sender.clone(),
        shared: shared.clone(),
        facing: Mutex::new(None),
        is_blank: Cell::new(true),
        is_input: false,
        colour,
    }));
    let printer = editor
        .create_external_printer()
        .ok()
        .map(|printer| Box::new(super::printer::Printer::new(printer)) as _);
    // There is none at first.
    let _ = editor.load_history(&history);

    let (prompts, wanted) = std::sync::mpsc::channel::<Option<String>>();
    std::thread::spawn(move || {
        for prompt in wanted {
            if let Some(assistant) = editor.helper_mut() {
                (assistant.is_input, assistant.is_blank) = (prompt.is_some(), Cell::new(true));
            }
            let line = match (editor.readline(prompt.as_deref().unwrap_or(PROMPT)), prompt) {
                (Ok(line), Some(_)) => Typed::Input(line),
                (Err(ReadlineError::Eof), Some(_)) => Typed::Input("\x04".into()),
                (Ok(line), None) => editor
                    .helper()
                    .and_then(|assistant| assistant.answer_in(&line))
                    .unwrap_or_else(|| {
                        let code = line.strip_prefix('!').unwrap_or(&line);
                        if shared.asking.lock().is_none() {
                            let _ = editor
                                .add_history_entry(code.trim_end())
                                .and_then(|_| editor.append_history(&history));
                        }
                        Typed::Code(code.into())
                    }),
                (Err(ReadlineError::Interrupted), _) => Typed::Interrupt,
                (Err(_), _) => Typed::End,
            };
            let _ = sender.send(line);
        }
    });
    Ok(Editor {
        prompts,
        typed,
        printer,
    })
}
