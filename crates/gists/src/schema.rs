//! Turns literals into JSON, and type hints into JSON Schema.

use std::collections::HashMap;

use ruff_python_ast::{Expr, Number, Operator, Parameters, UnaryOp};
use serde_json::{Map, Value, json};

/// Names may refer to each other in a circle.
const MAX_DEPTH: u32 = 16;

/// What the module assigns at its top level.
pub struct Names<'a>(pub HashMap<&'a str, &'a Expr>);

/// `Optional` of `typing.Optional`.
fn last_name(expression: &Expr) -> &str {
    match expression {
        Expr::Name(name) => name.id.as_str(),
        Expr::Attribute(attribute) => attribute.attr.as_str(),
        _ => "",
    }
}

impl Names<'_> {
    pub fn literal(&self, expression: &Expr) -> Option<Value> {
        self.literal_at(expression, 0)
    }

    fn literal_at(&self, expression: &Expr, depth: u32) -> Option<Value> {
        let inner = |expression| self.literal_at(expression, depth);
        let list = |items: &'_ [Expr]| {
            items
                .iter()
                .map(|item| self.literal_at(item, depth))
                .collect()
        };
        match expression {
            Expr::StringLiteral(text) => Some(text.value.to_str().into()),
            Expr::BooleanLiteral(truth) => Some(truth.value.into()),
            Expr::NoneLiteral(_) => Some(Value::Null),
            Expr::NumberLiteral(number) => match &number.value {
                Number::Int(whole) => whole.as_i64().map(Into::into),
                Number::Float(real) => Some((*real).into()),
                Number::Complex { .. } => None,
            },
            Expr::UnaryOp(unary) if unary.op == UnaryOp::USub => {
                serde_json::from_str(&format!("-{}", inner(&unary.operand)?)).ok()
            }
            Expr::List(items) => list(&items.elts),
            Expr::Tuple(items) => list(&items.elts),
            Expr::Dict(dict) => dict
                .items
                .iter()
                .map(|item| {
                    Some((
                        inner(item.key.as_ref()?)?.as_str()?.to_owned(),
                        inner(&item.value)?,
                    ))
                })
                .collect(),
            Expr::Call(call)
                if last_name(&call.func) == "dict" && call.arguments.args.is_empty() =>
            {
                call.arguments
                    .keywords
                    .iter()
                    .map(|keyword| {
                        Some((keyword.arg.as_ref()?.to_string(), inner(&keyword.value)?))
                    })
                    .collect()
            }
            Expr::BinOp(sum) if sum.op == Operator::Add => {
                match (inner(&sum.left)?, inner(&sum.right)?) {
                    (Value::String(left), Value::String(right)) => Some((left + &right).into()),
                    (Value::Array(left), Value::Array(right)) => {
                        Some([left, right].concat().into())
                    }
                    _ => None,
                }
            }
            Expr::Name(name) if depth < MAX_DEPTH / 4 => {
                self.literal_at(self.0.get(name.id.as_str())?, depth + 1)
            }
            _ => None,
        }
    }

    /// A hint that JSON has no form for allows anything.
    fn schema(&self, hint: &Expr, depth: u32) -> Value {
        let inner = |hint| self.schema(hint, depth + 1);
        let (name, arguments) = match hint {
            _ if depth > MAX_DEPTH => return json!({}),
            Expr::NoneLiteral(_) => return json!({"type": "null"}),
            Expr::BinOp(union) if union.op == Operator::BitOr => {
                return any_of(vec![inner(&union.left), inner(&union.right)]);
            }
            Expr::StringLiteral(text) => {
                return ruff_python_parser::parse_expression(text.value.to_str())
                    .map_or(json!({}), |parsed| self.schema(parsed.expr(), depth + 1));
            }
            Expr::Name(name) if let Some(alias) = self.0.get(name.id.as_str()) => {
                return self.schema(alias, depth + 4);
            }
            Expr::Subscript(generic) => (
                last_name(&generic.value),
                generic
                    .slice
                    .as_tuple_expr()
                    .map_or(std::slice::from_ref(&*generic.slice), |tuple| &tuple.elts),
            ),
            hint => (last_name(hint), &[][..]),
        };
        self.schema_of_named(name, arguments, depth)
    }

    /// For a type such as `int`, or `list` with its `arguments`.
    fn schema_of_named(&self, name: &str, arguments: &[Expr], depth: u32) -> Value {
        let inner = |hint| self.schema(hint, depth + 1);
        match (name.to_lowercase().as_str(), arguments) {
            ("str" | "path" | "uuid", _) => json!({"type": "string"}),
            ("date" | "datetime", _) => {
                json!({
                    "type": "string",
                    "format": name.to_lowercase().replace("datetime", "date-time"),
                })
            }
            ("int", _) => json!({"type": "integer"}),
            ("float", _) => json!({"type": "number"}),
            ("bool", _) => json!({"type": "boolean"}),
            ("optional", [only]) => any_of(vec![inner(only), json!({"type": "null"})]),
            ("union", _) => any_of(arguments.iter().map(inner).collect()),
            ("literal", _) => {
                let values: Option<Vec<Value>> =
                    arguments.iter().map(|value| self.literal(value)).collect();
                // The members of an enum, say, which only running the gist would tell.
                let Some(values) = values else {
                    return json!({});
                };
                if values.iter().all(Value::is_string) {
                    json!({"type": "string", "enum": values})
                } else {
                    json!({"enum": values})
                }
            }
            ("annotated", [base, notes @ ..]) => {
                let field = |note: &'_ Expr| {
                    self.literal(
                        &note
                            .as_call_expr()?
                            .arguments
                            .find_keyword("description")?
                            .value,
                    )
                };
                let mut schema = inner(base);
                if let Some(description) = notes
                    .iter()
                    .filter_map(|note| self.literal(note).or_else(|| field(note)))
                    .find(Value::is_string)
                {
                    schema["description"] = description;
                }
                schema
            }
            ("list" | "sequence" | "set" | "frozenset" | "iterable", [item])
            | ("tuple", [item, Expr::EllipsisLiteral(_)]) => {
                json!({"type": "array", "items": inner(item)})
            }
            ("tuple", [_, ..]) => {
                let parts = arguments.iter().map(inner).collect::<Value>();
                let size = arguments.len();
                json!({
                    "type": "array",
                    "prefixItems": parts,
                    "items": {},
                    "minItems": size,
                    "maxItems": size,
                })
            }
            ("list" | "sequence" | "set" | "frozenset" | "iterable" | "tuple", _) => {
                json!({"type": "array", "items": {}})
            }
            ("dict" | "mapping", [_, value]) => {
                json!({"type": "object", "additionalProperties": inner(value)})
            }
            ("dict" | "mapping", _) => json!({"type": "object"}),
            _ => json!({}),
        }
    }

    /// The description, and the schema. Lines such as `name: text` in the docstring describe that
    /// parameter.
    pub fn tool_schema(
        &self,
        parameters: &Parameters,
        docstring: &str,
    ) -> (String, Map<String, Value>) {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for parameter in parameters.iter_non_variadic_params() {
            let name = parameter.name().as_str();
            let mut schema = parameter
                .annotation()
                .map_or(json!({}), |hint| self.schema(hint, 0));
            let described = docstring.lines().skip(1).find_map(|line| {
                let (head, text) = line.trim().trim_start_matches(":param ").split_once(": ")?;
                (head.split(" (").next() == Some(name)).then_some(text)
            });
            if let Some(text) = described.filter(|_| schema.get("description").is_none()) {
                schema["description"] = text.into();
            }
            match parameter.default().map(|default| self.literal(default)) {
                None => required.push(name),
                Some(Some(default)) if !default.is_null() => schema["default"] = default,
                Some(_) => {}
            }
            properties.insert(name.into(), schema);
        }
        let schema = json!({
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": parameters.kwarg.is_some(),
        });
        (
            docstring.into(),
            schema.as_object().cloned().unwrap_or_default(),
        )
    }
}

fn any_of(schemas: Vec<Value>) -> Value {
    let flat: Vec<Value> = schemas
        .into_iter()
        .flat_map(|schema| {
            schema["anyOf"]
                .as_array()
                .cloned()
                .unwrap_or_else(|| vec![schema])
        })
        .collect();
    let mut schema = json!({"anyOf": flat});
    if let Some(description) = flat.iter().find_map(|part| part.get("description")) {
        schema["description"] = description.clone();
    }
    schema
}
