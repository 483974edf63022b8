//! Turns what happens in the sessions into lines for a person.

use std::collections::HashMap;
use std::io::Write;

use repld_engine::api::{Activity, Gate, GateKind};

use super::printer::Printer;
use super::syntax;

pub struct View {
    printer: Option<Printer>,
    colour: bool,
    /// Each task's unfinished last line, which may grow, be redrawn or turn out to be a prompt; and
    /// whether it is new.
    partial: HashMap<String, (String, bool)>,
    /// The last thing printed was the unfinished line of `last_task`, which can be drawn over.
    pub can_redraw: bool,
    last_task: String,
    /// The next newline only ends a prompt's line, which the editor has done.
    ends_prompt: bool,
}

impl View {
    pub fn new(printer: Option<Printer>, colour: bool) -> Self {
        Self {
            printer,
            colour,
            partial: HashMap::new(),
            can_redraw: false,
            last_task: String::new(),
            ends_prompt: false,
        }
    }

    fn print(&mut self, text: &str) {
        self.can_redraw = false;
        let line = format!("{}\n", text.strip_suffix('\n').unwrap_or(text));
        match &mut self.printer {
            Some(printer) => printer.print(line),
            None => drop(std::io::stdout().write_all(line.as_bytes())),
        }
    }

    fn print_styled(&mut self, style: &str, text: &str) {
        if !text.is_empty() {
            self.print(&if self.colour {
                format!("\x1b[{style}m{text}\x1b[0m")
            } else {
                text.into()
            });
        }
    }

    pub fn note(&mut self, text: &str) {
        self.print_styled("2", text);
    }

    pub fn gate(&mut self, gate: &Gate, is_next: bool) {
        let id = &gate.gate_id;
        let how = match (is_next, gate.question.kind) {
            (true, GateKind::Ask) => "Type the answer, or ! and then Python.".into(),
            (true, _) => "Type the answer.".into(),
            (false, _) => format!("It comes next, or type `{id} ANSWER`."),
        };
        self.print_styled("1;33", &format!("? {gate}  {how}"));
    }

    pub fn has_partial_lines(&self) -> bool {
        self.partial.values().any(|(_, is_new)| *is_new)
    }

    pub fn flush_partial_lines(&mut self) {
        for (task, (text, is_new)) in self.partial.clone() {
            if is_new {
                self.output(&task, &text);
                self.partial.insert(task, (text, false));
                self.can_redraw = self.printer.is_some();
            }
        }
    }

    /// The line editor shows a prompt itself.
    pub fn forget_partial_line(&mut self, task: &str) {
        self.partial.remove(task);
        self.ends_prompt = true;
    }

    fn output(&mut self, task: &str, text: &str) {
        if self.last_task != task {
            self.last_task = task.into();
            self.note(&format!("[output of {task}]"));
        }
        self.print(&if self.can_redraw {
            format!("\x1b[A\x1b[2K{text}")
        } else {
            text.into()
        });
    }

    pub fn show(&mut self, activity: &Activity) {
        match activity {
            Activity::Started {
                task_id, own: true, ..
            } => self.last_task = task_id.clone(),
            Activity::Started {
                task_id,
                session,
                by,
                code,
                ..
            } => {
                self.last_task = task_id.clone();
                self.print_styled("1;34", &format!("[{task_id} in {session}, by {by}]"));
                // Code is shown as it is, and an escape code in it must not act on the terminal.
                let code: String = code
                    .trim_end()
                    .chars()
                    .map(|c| {
                        if c.is_control() && c != '\n' && c != '\t' {
                            '\u{fffd}'
                        } else {
                            c
                        }
                    })
                    .collect();
                self.print(&if self.colour {
                    syntax::highlight(&code)
                } else {
                    code
                });
            }
            Activity::Output {
                task_id,
                text,
                redrawn,
            } => {
                let text = text
                    .strip_prefix('\n')
                    .filter(|_| std::mem::take(&mut self.ends_prompt))
                    .unwrap_or(text);
                let mut text = self
                    .partial
                    .remove(task_id)
                    .filter(|_| !redrawn)
                    .unwrap_or_default()
                    .0
                    + text;
                let rest = text.split_off(text.rfind('\n').map_or(0, |end| end + 1));
                if !text.is_empty() {
                    self.output(task_id, &text);
                }
                self.partial
                    .extend((!rest.is_empty()).then(|| (task_id.clone(), (rest, true))));
            }
            // These repeat what the feed has shown.
            Activity::Event(event)
                if [
                    "task_done",
                    "awaiting_human",
                    "awaiting_input",
                    "init_error",
                ]
                .contains(&event.kind.as_str()) => {}
            Activity::Asking { .. }
            | Activity::Ended { .. }
            | Activity::Image { .. }
            | Activity::Event(_) => {
                self.flush_partial_lines();
                self.partial.clear();
                self.note(&crate::activity::describe(activity));
            }
        }
    }
}
