//! A task's input, as it is shown and exported.

use std::path::{Path, PathBuf};

use repld_output::Secrets;
use repld_session::Input;

use crate::words::clip;

/// Longer code is whole only in a file.
const KEPT: usize = 4096;
const LABEL_CHARS: usize = 60;

pub struct Code {
    /// Shortened if long.
    text: String,
    origin: Origin,
}

enum Origin {
    /// `text` is all of it.
    Whole,
    ToolCall,
    /// The whole, until [`Code::move_to_file`].
    Long(String),
    OwnFile {
        path: PathBuf,
        bytes: usize,
    },
    InitFile(PathBuf),
}

impl Code {
    /// For a task that runs no code of a client's.
    pub fn described(description: &str) -> Self {
        Self {
            text: clip(description, KEPT).into(),
            origin: Origin::Whole,
        }
    }

    pub fn of(input: &Input, secrets: &Secrets) -> Self {
        match input {
            Input::Code(code) => {
                let code = secrets.mask(code);
                let text = clip(&code, KEPT).into_owned();
                let is_long = code.len() > KEPT;
                Self {
                    text,
                    origin: if is_long {
                        Origin::Long(code.into())
                    } else {
                        Origin::Whole
                    },
                }
            }
            Input::File(path) => Self {
                text: format!("--init {}", path.display()),
                origin: Origin::InitFile(path.clone()),
            },
            Input::Tool(tool) => {
                let field = |name| tool[name].as_str().unwrap_or_default();
                let arguments = tool["arguments"].to_string();
                let arguments = clip(&secrets.mask(&arguments), KEPT).into_owned();
                Self {
                    text: format!("{}.{}({arguments})", field("gist"), field("function")),
                    origin: Origin::ToolCall,
                }
            }
            Input::Give { expression, .. } => Self::described(&secrets.mask(expression)),
            Input::Start => Self::described("(start)"),
            Input::Checkpoint => Self::described("checkpoint"),
            Input::Rollback(_) => Self::described("rollback"),
        }
    }

    /// If the code is long, returns the whole of it, for the caller to write to `path`.
    pub(super) fn move_to_file(&mut self, path: &Path) -> Option<String> {
        let Origin::Long(whole) = &mut self.origin else {
            return None;
        };
        let whole = std::mem::take(whole);
        self.origin = Origin::OwnFile {
            path: path.into(),
            bytes: whole.len(),
        };
        Some(whole)
    }

    /// For secrets that were typed after this was.
    pub(super) fn mask(&mut self, secrets: &Secrets) {
        self.text = secrets.mask(&self.text).into_owned();
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The file with the whole of the code, where [`text`](Self::text) is not that.
    pub fn file(&self) -> Option<&Path> {
        match &self.origin {
            Origin::OwnFile { path, .. } | Origin::InitFile(path) => Some(path),
            Origin::Whole | Origin::ToolCall | Origin::Long(_) => None,
        }
    }

    pub fn is_tool_call(&self) -> bool {
        matches!(self.origin, Origin::ToolCall)
    }

    /// The first line that says something.
    pub fn label(&self) -> String {
        let mut lines = self
            .text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty());
        let is_import = |line: &str| line.starts_with("import ") || line.starts_with("from ");
        let telling = lines.clone().find(|line| !is_import(line));
        let line = telling.or_else(|| lines.next()).unwrap_or_default();
        if line.chars().count() > LABEL_CHARS {
            line.chars().take(LABEL_CHARS - 1).chain(['…']).collect()
        } else {
            line.into()
        }
    }

    pub(super) fn disk_bytes(&self) -> u64 {
        match self.origin {
            Origin::OwnFile { bytes, .. } => bytes as u64,
            _ => 0,
        }
    }

    pub(super) fn delete(self) {
        if let Origin::OwnFile { path, .. } = &self.origin {
            crate::folders::remove_file(path);
        }
    }
}
