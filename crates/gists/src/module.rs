//! Reads a gist's help, signatures and tools from its syntax.

use std::collections::HashMap;

use ruff_python_ast::{Expr, Keyword, Stmt, StmtFunctionDef};
use ruff_text_size::Ranged;
use serde_json::{Map, Value, json};

use crate::schema::Names;
use crate::skipped::Skipped;
use crate::{TOOL_LIST, TOOL_PREFIX};

#[derive(Default)]
pub struct Module {
    pub(crate) help: String,
    pub(crate) usage: String,
    /// The docstring and the public signatures.
    pub outline: String,
    pub tools: Vec<Tool>,
    pub problems: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Map<String, Value>,
    pub function: String,
    /// The function takes one dict, not an argument for each property.
    pub takes_dict: bool,
    /// What `@tool(…)` says of it, as MCP's annotations.
    pub annotations: Map<String, Value>,
}

impl Module {
    pub fn headline(&self) -> String {
        let line = |text: &str| {
            text.trim()
                .lines()
                .next()
                .unwrap_or_default()
                .chars()
                .take(160)
                .collect::<String>()
        };
        match (line(&self.help), line(&self.usage)) {
            (help, _)
                if help.is_empty() && self.outline.is_empty() && !self.problems.is_empty() =>
            {
                "(broken)".into()
            }
            (help, usage) if usage.is_empty() => help,
            (help, usage) => format!("{help} Usage: {usage}").trim().into(),
        }
    }
}

/// Without its indentation.
fn docstring(body: &[Stmt]) -> String {
    let text = body
        .first()
        .and_then(|first| first.as_expr_stmt()?.value.as_string_literal_expr())
        .map_or("", |text| text.value.to_str());
    let indent = text
        .lines()
        .skip(1)
        .filter(|line| !line.trim().is_empty())
        .map(|line| line.len() - line.trim_start_matches([' ', '\t']).len())
        .min();
    let lines = text.lines().enumerate().map(|(index, line)| {
        if index == 0 {
            line
        } else {
            line.get(indent.unwrap_or(0)..).unwrap_or("")
        }
    });
    lines.collect::<Vec<_>>().join("\n").trim().into()
}

pub fn parse(text: &str) -> Module {
    let parsed = match ruff_python_parser::parse_module(text) {
        Ok(parsed) => parsed,
        Err(error) => {
            let line = text[..error.location.start().into()].matches('\n').count() + 1;
            return Module {
                problems: vec![format!("SyntaxError on line {line}: {}", error.error)],
                ..Module::default()
            };
        }
    };
    let body = &parsed.syntax().body;
    let assigned = body.iter().filter_map(|statement| match statement {
        Stmt::Assign(assign) => Some((assign.targets.first()?, &*assign.value)),
        Stmt::AnnAssign(assign) => Some((&*assign.target, assign.value.as_deref()?)),
        Stmt::TypeAlias(alias) => Some((&*alias.name, &*alias.value)),
        _ => None,
    });
    let names = Names(
        assigned
            .filter_map(|(target, value)| Some((target.as_name_expr()?.id.as_str(), value)))
            .collect(),
    );
    let setting = |name| {
        names
            .0
            .get(name)
            .and_then(|value| names.literal(value))
            .and_then(|value| value.as_str().map(str::to_owned))
    };
    let mut module = Module {
        help: setting("__repld_help__").unwrap_or_else(|| docstring(body)),
        usage: setting("__repld_usage__").unwrap_or_default(),
        ..Module::default()
    };
    module.outline = format!("{}\n{}\n", docstring(body), module.usage)
        .trim_start()
        .to_owned();
    outline(body, text, "", &mut module.outline);

    module.find_tools(body, &names);
    module.drop_illegal_names();
    module.report_schema_flaws();
    module
}

impl Module {
    fn find_tools(&mut self, body: &[Stmt], names: &Names<'_>) {
        let mut handlers: HashMap<&str, &StmtFunctionDef> = body
            .iter()
            .filter_map(Stmt::as_function_def_stmt)
            .filter(|function| function.name.starts_with(TOOL_PREFIX))
            .map(|function| (function.name.as_str(), function))
            .collect();
        let skipped = Skipped::find(body);
        for name in &skipped.functions {
            if !handlers.contains_key(*name) {
                self.problems.push(format!(
                    "{name} is not offered as a tool; define it with `def` at the top level of \
                     this file"
                ));
            }
        }
        let mut is_list_unreadable = skipped.changes_list;
        match names.0.get(TOOL_LIST).map(|list| names.literal(list)) {
            Some(Some(Value::Array(declared))) => {
                self.declare_tools(&declared, &mut handlers, names)
            }
            Some(_) => is_list_unreadable = true,
            None => {}
        }
        if is_list_unreadable {
            // Their handlers take a dict, and must not pass for typed tools.
            handlers.retain(|_, function| {
                let first = function.parameters.iter().next();
                first.is_none_or(|first| first.name() != "args")
            });
            self.problems.push(format!(
                "{TOOL_LIST} is read without running the gist, so it must be one list of literal \
                 dicts, assigned at the top level"
            ));
        }
        for function in handlers.into_values() {
            let (description, schema) =
                names.tool_schema(&function.parameters, &docstring(&function.body));
            self.tools.push(Tool {
                name: function.name[TOOL_PREFIX.len()..].into(),
                description,
                schema,
                function: function.name.to_string(),
                takes_dict: false,
                annotations: annotations(function, names),
            });
        }
    }

    /// One such name makes some clients refuse the whole list.
    fn drop_illegal_names(&mut self) {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        let is_legal = |name: &str| (1..=64).contains(&name.len()) && name.bytes().all(is_allowed);
        for tool in self.tools.extract_if(.., |tool| !is_legal(&tool.name)) {
            self.problems.push(format!(
                "the tool {:?} needs a name of 1 to 64 ASCII letters, digits, _ and -",
                tool.name
            ));
        }
    }

    fn report_schema_flaws(&mut self) {
        for tool in &self.tools {
            for flaw in crate::portable(&tool.description, &tool.schema).flaws {
                let problem = format!("the tool {:?} is offered, but {flaw}", tool.name);
                self.problems.push(problem);
            }
        }
    }

    fn declare_tools(
        &mut self,
        declared: &[Value],
        handlers: &mut HashMap<&str, &StmtFunctionDef>,
        names: &Names<'_>,
    ) {
        for entry in declared {
            let name = entry["name"].as_str().unwrap_or_default().to_owned();
            let function = format!("{TOOL_PREFIX}{}", name.replace('-', "_"));
            let mut schema = entry["inputSchema"]
                .as_object()
                .cloned()
                .unwrap_or_default();
            schema.insert("type".into(), json!("object"));
            match handlers.remove(function.as_str()) {
                Some(handler) => self.tools.push(Tool {
                    name,
                    description: entry["description"].as_str().unwrap_or_default().into(),
                    schema,
                    function,
                    takes_dict: true,
                    annotations: annotations(handler, names),
                }),
                None => self.problems.push(format!(
                    "__repld_tools__ names {name:?}, but there is no function {function}"
                )),
            }
        }
    }
}

fn annotations(function: &StmtFunctionDef, names: &Names<'_>) -> Map<String, Value> {
    let is_ours = |callee: &Expr| match callee {
        Expr::Name(name) => name.id.as_str() == "tool",
        Expr::Attribute(attribute) => attribute.attr.as_str() == "tool",
        _ => false,
    };
    let annotation = |keyword: &Keyword| {
        let (name, value) = match (
            keyword.arg.as_ref()?.as_str(),
            names.literal(&keyword.value)?,
        ) {
            ("title", value @ Value::String(_)) => ("title", value),
            ("read_only", value @ Value::Bool(_)) => ("readOnlyHint", value),
            ("destructive", value @ Value::Bool(_)) => ("destructiveHint", value),
            ("idempotent", value @ Value::Bool(_)) => ("idempotentHint", value),
            ("open_world", value @ Value::Bool(_)) => ("openWorldHint", value),
            _ => return None,
        };
        Some((name.into(), value))
    };
    let decorators = function.decorator_list.iter();
    decorators
        .filter_map(|decorator| decorator.expression.as_call_expr())
        .filter(|call| is_ours(&call.func))
        .flat_map(|call| call.arguments.keywords.iter().filter_map(annotation))
        .collect()
}

fn outline(body: &[Stmt], source: &str, indent: &str, text: &mut String) {
    let one_line = |range: ruff_text_size::TextRange| {
        source[range]
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .replace("( ", "(")
            .replace(", )", ")")
    };
    for statement in body {
        let (heading, inner) = match statement {
            Stmt::FunctionDef(function)
                if !function.name.starts_with('_') || function.name.as_str() == "__init__" =>
            {
                let decorators: String = function
                    .decorator_list
                    .iter()
                    .map(|decorator| format!("{}\n{indent}", one_line(decorator.range())))
                    .collect();
                let returns = function
                    .returns
                    .as_ref()
                    .map(|returns| format!(" -> {}", one_line(returns.range())))
                    .unwrap_or_default();
                let keyword = if function.is_async {
                    "async def"
                } else {
                    "def"
                };
                (
                    format!(
                        "{decorators}{keyword} {}{}{returns}",
                        function.name,
                        one_line(function.parameters.range())
                    ),
                    &function.body,
                )
            }
            Stmt::ClassDef(class) if !class.name.starts_with('_') => {
                (format!("class {}", class.name), &class.body)
            }
            _ => continue,
        };
        *text += &format!("\n{indent}{heading}");
        text.extend(
            docstring(inner)
                .lines()
                .filter(|line| !line.is_empty())
                .map(|line| format!("\n{indent}    {line}")),
        );
        if statement.is_class_def_stmt() {
            outline(inner, source, &format!("{indent}    "), text);
        }
    }
}
