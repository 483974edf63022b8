//! `%magic`, `!command` and `name?`, which a script cannot hold and a notebook may take otherwise.

use std::ops::Range;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, IpyEscapeKind, Stmt};

use super::syntax::{self, span};
use crate::cli::export::cell::quoted;

struct Magic<'a> {
    span: Range<usize>,
    kind: IpyEscapeKind,
    /// Without its sign.
    text: &'a str,
    /// Its value is assigned to a variable.
    is_assigned: bool,
}

#[derive(Default)]
struct Finder<'a>(Vec<Magic<'a>>);

impl<'a> Visitor<'a> for Finder<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        if let Stmt::IpyEscapeCommand(magic) = statement {
            self.0.push(Magic {
                span: span(magic),
                kind: magic.kind,
                text: &magic.value,
                is_assigned: false,
            });
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        if let Expr::IpyEscapeCommand(magic) = expression {
            self.0.push(Magic {
                span: span(magic),
                kind: magic.kind,
                text: &magic.value,
                is_assigned: true,
            });
        }
        visitor::walk_expr(self, expression);
    }
}

impl Magic<'_> {
    fn name_and_arguments(&self) -> (&str, &str) {
        let (name, arguments) = self.text.split_once([' ', '\t']).unwrap_or((self.text, ""));
        (name, arguments.trim())
    }

    fn is_help(&self) -> bool {
        matches!(self.kind, IpyEscapeKind::Help | IpyEscapeKind::Help2)
    }

    /// As a comment. In a block, something must be left.
    fn disabled(&self, code: &str) -> String {
        let comment = format!("# {}", code[self.span.clone()].replace('\n', " "));
        let is_top_level = self.span.start == 0 || code[..self.span.start].ends_with('\n');
        match (self.is_assigned, is_top_level) {
            (true, _) => format!("None  {comment}"),
            (false, true) => comment,
            (false, false) => format!("pass  {comment}"),
        }
    }

    fn in_python(&self, code: &str) -> String {
        let (name, arguments) = self.name_and_arguments();
        match (self.kind, name) {
            (IpyEscapeKind::Shell, _) if !self.is_assigned => {
                format!("_shell({})", quoted(self.text))
            }
            (IpyEscapeKind::Shell | IpyEscapeKind::ShCap, _) => {
                format!("_shell({}, capture=True)", quoted(self.text))
            }
            (IpyEscapeKind::Magic, "time") => to_python(arguments),
            (IpyEscapeKind::Magic, "timeit" | "cd" | "env") => {
                format!("_{name}({})", quoted(arguments))
            }
            _ => self.disabled(code),
        }
    }
}

fn replace(code: &str, replacement: impl Fn(&Magic<'_>) -> Option<String>) -> String {
    let statements = syntax::parse(code);
    let mut finder = Finder::default();
    finder.visit_body(&statements);
    let mut text = String::new();
    let mut done = 0;
    for magic in &finder.0 {
        if let Some(new) = replacement(magic) {
            text += &code[done..magic.span.start];
            text += &new;
            done = magic.span.end;
        }
    }
    text + &code[done..]
}

/// With calls of stand-ins in their place.
pub fn to_python(code: &str) -> String {
    if !code.contains(['%', '!', '?']) {
        return code.into();
    }
    if let Some((line, body)) = cell_magic(code)
        && let Some(arguments) = line.strip_prefix("%%timeit")
    {
        return format!(
            "_timeit({}, {})",
            quoted(arguments.trim()),
            quoted(&to_python(body))
        );
    }
    replace(code, |magic| Some(magic.in_python(code)))
}

/// Those of a cell as it was sent, with its magics as calls.
pub fn statements_in_python(cell: &str) -> Vec<Stmt> {
    syntax::parse(&to_python(&syntax::as_compiled(cell)))
}

/// The line of `%%time` or `%%timeit`, and the code after it. Only comments can come before it.
pub fn cell_magic(code: &str) -> Option<(&str, &str)> {
    let mut rest = code;
    loop {
        let (line, after) = rest.split_once('\n')?;
        match line.trim() {
            magic if magic.starts_with("%%") => return Some((magic, after)),
            other if other.is_empty() || other.starts_with('#') => rest = after,
            _ => return None,
        }
    }
}

/// IPython runs them itself, but for those that would open a window or a pager, or reload.
pub fn for_notebook(code: &str) -> String {
    if !code.contains(['%', '?']) {
        return code.into();
    }
    let code = &replace(code, |magic| {
        let (name, _) = magic.name_and_arguments();
        let is_ours = magic.kind == IpyEscapeKind::Magic
            && ["matplotlib", "load_ext", "autoreload"].contains(&name);
        (is_ours || magic.is_help()).then(|| magic.disabled(code))
    });
    // IPython wants it on the very first line.
    match cell_magic(code) {
        Some((line, body)) => format!("{line}\n{body}"),
        None => code.into(),
    }
}

/// Whether all that the cell does is to ask for help or list the environment.
pub fn only_looks(statements: &[Stmt]) -> bool {
    let mut finder = Finder::default();
    finder.visit_body(statements);
    let looks = |magic: &&Magic<'_>| !magic.is_assigned && (magic.is_help() || magic.text == "env");
    let is_magic = |statement: &Stmt| statement.is_ipy_escape_command_stmt();
    !statements.is_empty()
        && statements.iter().all(is_magic)
        && finder.0.iter().filter(looks).count() == statements.len()
}
