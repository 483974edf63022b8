//! Finds what is meant as a tool, but could only be known by running the gist.

use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::{Expr, Stmt};

use crate::{TOOL_LIST, TOOL_PREFIX};

#[derive(Default)]
pub struct Skipped<'a> {
    /// Names of tools' functions, however they are bound.
    pub functions: Vec<&'a str>,
    /// Whether the list of tools is changed after it is made, or is made under a condition.
    pub changes_list: bool,
    depth: usize,
}

impl<'a> Skipped<'a> {
    pub fn find(body: &'a [Stmt]) -> Self {
        let mut found = Self::default();
        found.visit_body(body);
        found.functions.retain(|name| name.starts_with(TOOL_PREFIX));
        found.functions.sort_unstable();
        found.functions.dedup();
        found
    }

    fn assign(&mut self, target: &'a Expr, value: &Expr) {
        self.changes_list |= is_in_list(target) && (self.depth > 0 || !target.is_name_expr());
        if matches!(
            value,
            Expr::Lambda(_) | Expr::Name(_) | Expr::Attribute(_) | Expr::Call(_)
        ) {
            self.functions
                .extend(target.as_name_expr().map(|name| name.id.as_str()));
        }
    }
}

fn is_in_list(expression: &Expr) -> bool {
    match expression {
        Expr::Name(name) => name.id.as_str() == TOOL_LIST,
        Expr::Attribute(attribute) => is_in_list(&attribute.value),
        Expr::Subscript(item) => is_in_list(&item.value),
        Expr::Call(call) => is_in_list(&call.func),
        _ => false,
    }
}

impl<'a> StatementVisitor<'a> for Skipped<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => self.functions.push(function.name.as_str()),
            Stmt::ClassDef(_) => {}
            Stmt::ImportFrom(import) => {
                for alias in &import.names {
                    let name = alias.asname.as_ref().unwrap_or(&alias.name).as_str();
                    self.changes_list |= name == TOOL_LIST;
                    self.functions.push(name);
                }
            }
            Stmt::Assign(assign) => {
                for target in &assign.targets {
                    self.assign(target, &assign.value);
                }
            }
            Stmt::AnnAssign(assign) => {
                if let Some(value) = &assign.value {
                    self.assign(&assign.target, value);
                }
            }
            Stmt::AugAssign(assign) => self.changes_list |= is_in_list(&assign.target),
            Stmt::Expr(line) => self.changes_list |= is_in_list(&line.value),
            _ => {
                self.depth += 1;
                walk_stmt(self, statement);
                self.depth -= 1;
            }
        }
    }
}
