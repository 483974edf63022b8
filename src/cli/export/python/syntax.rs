//! Reads a cell: where its statements are, and what they use and change.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use repld_session::Place;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Comprehension, Expr, ExprContext, Parameter, Stmt};
use ruff_python_parser::{Mode, ParseOptions, parse_module};
use ruff_text_size::Ranged;

/// Methods and functions that, going by their names, change their object or a file.
const CHANGING: &str = "add append appendleft cancel clear close commit discard dump execute \
    executemany extend fit insert kill mkdir next pop popitem popleft put put_nowait read readline \
    release remove rename reverse save savefig seed seek send set set_result setattr setdefault \
    shuffle shutdown sort start stop terminate to_csv to_parquet unlink update write write_bytes \
    write_text writelines writerow writerows";

pub fn is_changing(name: &str) -> bool {
    CHANGING.split(' ').any(|changing| changing == name)
}

/// As a session compiles it: places in the cell are counted in this text.
pub fn as_compiled(code: &str) -> String {
    let code = code.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let lines = code.split('\n').filter(|line| !line.trim().is_empty());
    let margin = lines.map(indent_of).reduce(|one, other| {
        let alike = one.bytes().zip(other.bytes()).take_while(|(a, b)| a == b);
        &one[..alike.count()]
    });
    match margin {
        None | Some("") => code,
        Some(margin) => {
            let lines = code
                .split('\n')
                .map(|line| line.strip_prefix(margin).unwrap_or(""));
            lines.collect::<Vec<_>>().join("\n")
        }
    }
}

pub fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Its top-level statements, magics among them. None, if it cannot be read.
pub fn parse(code: &str) -> Vec<Stmt> {
    let with_magics = || {
        let parsed = ruff_python_parser::parse(code, ParseOptions::from(Mode::Ipython));
        parsed.ok()?.try_into_module()
    };
    let parsed = parse_module(code).ok().or_else(with_magics);
    parsed.map_or_else(Vec::new, |parsed| parsed.into_suite().into_iter().collect())
}

pub fn span(node: &impl Ranged) -> Range<usize> {
    node.range().into()
}

pub fn offset_of(place: Place, code: &str) -> usize {
    let earlier = code
        .split_inclusive('\n')
        .take(place.line.saturating_sub(1));
    code.floor_char_boundary(earlier.map(str::len).sum::<usize>() + place.column)
}

/// What some code does, as far as its syntax shows.
#[derive(Default)]
pub struct Uses {
    pub reads: BTreeSet<String>,
    /// Those that it reads before it has set them.
    pub needs: BTreeSet<String>,
    /// Those that its functions read, whenever they are called.
    pub reads_when_called: BTreeSet<String>,
    /// The globals that it sets or deletes.
    pub binds: BTreeSet<String>,
    /// The variables whose items or attributes it sets, or on which it calls a changing method.
    pub changes: BTreeSet<String>,
    /// The last name of each thing that it calls, outer calls first.
    pub calls: Vec<String>,
    /// Those of them that are outside any function.
    pub top_calls: BTreeSet<String>,
    /// The first name of each module that it imports.
    pub modules: BTreeSet<String>,
    /// What it takes from the module `repld`.
    pub of_repld: BTreeSet<String>,
    /// What it takes from `__main__`.
    pub of_main: BTreeSet<String>,
    /// Outside any function.
    pub awaits: bool,
    /// It awaits more than the events, queues and futures with which other code releases it.
    pub awaits_work: bool,
    pub strings: Vec<Range<usize>>,
    /// The variables of the functions and comprehensions around the place being read.
    scopes: Vec<HashSet<String>>,
    function_depth: usize,
}

impl Uses {
    pub fn of(statements: &[Stmt]) -> Self {
        let mut uses = Self::default();
        uses.visit_body(statements);
        uses
    }

    fn read(&mut self, name: &str) {
        if self.scopes.iter().any(|scope| scope.contains(name)) {
            return;
        }
        self.reads.insert(name.into());
        if self.function_depth > 0 {
            self.reads_when_called.insert(name.into());
        }
        if !self.binds.contains(name) {
            self.needs.insert(name.into());
        }
    }

    fn bind(&mut self, name: &str) {
        match self.scopes.last_mut() {
            Some(scope) => scope.insert(name.into()),
            None => self.binds.insert(name.into()),
        };
    }

    fn change(&mut self, mut object: &Expr) {
        loop {
            object = match object {
                Expr::Attribute(attribute) => &attribute.value,
                Expr::Subscript(item) => &item.value,
                Expr::Call(call) => &call.func,
                Expr::Name(name) => {
                    self.changes.insert(name.id.to_string());
                    return;
                }
                _ => return,
            };
        }
    }

    fn in_scope(&mut self, is_function: bool, walk: impl FnOnce(&mut Self)) {
        self.scopes.push(HashSet::new());
        self.function_depth += usize::from(is_function);
        walk(self);
        self.function_depth -= usize::from(is_function);
        self.scopes.pop();
    }

    fn note_await(&mut self, is_async: bool) {
        self.awaits |= is_async && self.function_depth == 0;
        self.awaits_work |= is_async && self.function_depth == 0;
    }

    fn note_call(&mut self, function: &Expr) {
        let name = match function {
            Expr::Name(name) => name.id.as_str(),
            Expr::Attribute(method) => {
                if is_changing(&method.attr) {
                    self.change(&method.value);
                }
                method.attr.as_str()
            }
            _ => "",
        };
        self.calls.push(name.into());
        if self.function_depth == 0 {
            self.top_calls.insert(name.into());
        }
    }

    fn note_import(&mut self, statement: &Stmt) {
        let top = |module: &str| module.split('.').next().unwrap_or(module).to_owned();
        match statement {
            Stmt::Import(import) => {
                for alias in &import.names {
                    self.modules.insert(top(&alias.name));
                    self.bind(&top(alias.asname.as_ref().unwrap_or(&alias.name)));
                }
            }
            Stmt::ImportFrom(import) => {
                let module = import.module.as_ref().map_or("", |module| module.as_str());
                self.modules.insert(top(module));
                for alias in &import.names {
                    self.bind(alias.asname.as_ref().unwrap_or(&alias.name));
                    self.note_member(module, &alias.name);
                }
            }
            _ => {}
        }
    }

    fn note_member(&mut self, module: &str, name: &str) {
        match module {
            "repld" => self.of_repld.insert(name.into()),
            "__main__" => self.of_main.insert(name.into()),
            _ => false,
        };
    }
}

impl<'a> Visitor<'a> for Uses {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let walk = |uses: &mut Self| visitor::walk_stmt(uses, statement);
        match statement {
            Stmt::FunctionDef(function) => {
                self.in_scope(true, walk);
                return self.bind(&function.name);
            }
            Stmt::ClassDef(class) => {
                self.in_scope(false, walk);
                return self.bind(&class.name);
            }
            Stmt::Global(global) => self
                .changes
                .extend(global.names.iter().map(ToString::to_string)),
            Stmt::AugAssign(assignment) => {
                if let Expr::Name(name) = &*assignment.target {
                    self.read(&name.id);
                }
            }
            Stmt::For(each) => self.note_await(each.is_async),
            Stmt::With(with) => self.note_await(with.is_async),
            _ => self.note_import(statement),
        }
        walk(self);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        let walk = |uses: &mut Self| visitor::walk_expr(uses, expression);
        match expression {
            Expr::Name(name) if name.ctx == ExprContext::Load => self.read(&name.id),
            Expr::Name(name) => self.bind(&name.id),
            Expr::Attribute(attribute) if attribute.ctx == ExprContext::Load => {
                if let Expr::Name(module) = &*attribute.value {
                    self.note_member(&module.id, &attribute.attr);
                }
            }
            Expr::Attribute(_) => self.change(expression),
            Expr::Subscript(item) if item.ctx != ExprContext::Load => self.change(expression),
            Expr::Call(call) => self.note_call(&call.func),
            Expr::Await(it) if is_signal(&it.value) => self.awaits |= self.function_depth == 0,
            Expr::Await(_) => self.note_await(true),
            Expr::Lambda(_) => return self.in_scope(true, walk),
            Expr::ListComp(_) | Expr::SetComp(_) | Expr::DictComp(_) | Expr::Generator(_) => {
                return self.in_scope(false, walk);
            }
            Expr::StringLiteral(_)
            | Expr::BytesLiteral(_)
            | Expr::FString(_)
            | Expr::TString(_) => {
                self.strings.push(span(expression));
            }
            _ => {}
        }
        walk(self);
    }

    fn visit_parameter(&mut self, parameter: &'a Parameter) {
        self.bind(&parameter.name);
        visitor::walk_parameter(self, parameter);
    }

    fn visit_comprehension(&mut self, comprehension: &'a Comprehension) {
        self.note_await(comprehension.is_async);
        visitor::walk_comprehension(self, comprehension);
    }
}

/// As `future`, `event.wait()` and `queue.get()` are.
fn is_signal(awaited: &Expr) -> bool {
    let Expr::Call(call) = awaited else {
        return awaited.is_name_expr();
    };
    let method = call.func.as_attribute_expr();
    call.arguments.is_empty()
        && method.is_some_and(|it| ["wait", "get", "acquire"].contains(&it.attr.as_str()))
}

/// One level deeper, but for lines inside strings.
pub fn indented(code: &str) -> String {
    let strings = Uses::of(&parse(code)).strings;
    let indent = if code.contains("\n\t") { "\t" } else { "    " };
    let mut text = String::new();
    let mut offset = 0;
    for line in code.split_inclusive('\n') {
        let is_in_string = strings
            .iter()
            .any(|string| string.start < offset && offset < string.end);
        if !is_in_string && !line.trim().is_empty() {
            text += indent;
        }
        text += line;
        offset += line.len();
    }
    text
}
