//! Rewrites a tool's schema into a form that every client takes.
//!
//! One schema that a client or a model's API rejects costs the agent all of our tools. So the
//! offered schema leaves out whatever is malformed. Arguments are checked against all that is
//! not.

use serde_json::{Map, Value, json};

type Schema = Map<String, Value>;

const TYPES: [&str; 7] = [
    "array", "boolean", "integer", "null", "number", "object", "string",
];
const MAX_PARAMETER_NAME: usize = 64;
/// Clients' JSON parsers stop at a depth of 128, and a level of schema takes up to two.
const MAX_DEPTH: usize = 32;

/// A tool as clients are told of it.
pub struct Portable {
    pub description: String,
    pub schema: Schema,
    /// What the tool's author should mend.
    pub flaws: Vec<String>,
}

/// The schema without its malformed keywords.
pub(crate) fn well_formed(schema: &Schema) -> Value {
    clean(schema).0.into()
}

fn clean(schema: &Schema) -> (Schema, Vec<String>) {
    let whole = Value::from(schema.clone());
    let mut cleaner = Cleaner {
        root: &whole,
        flaws: Vec::new(),
    };
    let schema = cleaner.schema(&whole, 0).unwrap_or_default();
    (schema, cleaner.flaws)
}

pub fn portable(description: &str, schema: &Schema) -> Portable {
    let (schema, flaws) = clean(schema);
    let mut tool = Portable {
        description: description.to_owned(),
        schema,
        flaws,
    };
    // Models' APIs take only a plain object at the top.
    for keyword in ["anyOf", "oneOf", "allOf", "not", "enum", "const"] {
        tool.schema.remove(keyword);
    }
    tool.schema.insert("type".into(), "object".into());
    tool.schema.entry("properties").or_insert(json!({}));
    tool.move_odd_parameters_to_description();
    tool
}

impl Portable {
    fn move_odd_parameters_to_description(&mut self) {
        let parameters = self.schema["properties"].as_object().cloned();
        for (name, schema) in parameters.unwrap_or_default() {
            if is_parameter_name(&name) {
                continue;
            }
            self.flaws.push(format!(
                "the parameter {name:?} is only described in words, as clients need a name of \
                 1 to {MAX_PARAMETER_NAME} ASCII letters, digits, _, . and -"
            ));
            self.description += &format!("\nIt also takes {name:?}: {schema}");
            self.schema.remove("additionalProperties");
            if let Some(Value::Object(parameters)) = self.schema.get_mut("properties") {
                parameters.shift_remove(&name);
            }
            if let Some(Value::Array(required)) = self.schema.get_mut("required") {
                required.retain(|other| *other != name);
            }
        }
    }
}

fn is_parameter_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    (1..=MAX_PARAMETER_NAME).contains(&name.len()) && name.bytes().all(is_allowed)
}

struct Cleaner<'a> {
    root: &'a Value,
    flaws: Vec<String>,
}

impl Cleaner<'_> {
    /// `None` if `value` is no schema.
    fn schema(&mut self, value: &Value, depth: usize) -> Option<Schema> {
        let keywords = match value {
            Value::Object(keywords) if depth <= MAX_DEPTH => keywords,
            // These two are valid, but the TypeScript SDK takes only objects.
            Value::Bool(true) => return Some(Schema::new()),
            Value::Bool(false) => return Some(Schema::from_iter([("not".into(), json!({}))])),
            _ => return None,
        };
        let mut clean = Schema::new();
        for (keyword, value) in keywords {
            if is_tied_to_a_dialect(keyword) {
                continue;
            }
            if let Some(value) = self.keyword(keyword, value, depth + 1) {
                clean.insert(keyword.clone(), value);
            } else if keyword == "type" {
                let flaw = format!("{value} is not a JSON type; use one of {TYPES:?}");
                self.flaws.push(flaw);
            } else {
                self.flaws
                    .push(format!("its schema's {keyword:?} is not valid JSON Schema"));
            }
        }
        // Gemini's and OpenAI's APIs reject an array that does not say what it holds.
        if clean.get("type").is_some_and(|kind| kind == "array") {
            clean.entry("items").or_insert(json!({}));
        }
        Some(clean)
    }

    /// Stands for a schema whose place must be kept, such as a parameter's.
    fn schema_or_anything(&mut self, place: &str, value: &Value, depth: usize) -> Value {
        let schema = self.schema(value, depth);
        if schema.is_none() {
            self.flaws.push(format!(
                "the schema of {place:?} must be a dict, nested at most {MAX_DEPTH} deep"
            ));
        }
        schema.unwrap_or_default().into()
    }

    /// `None` if JSON Schema 2020-12 does not allow this value there.
    fn keyword(&mut self, keyword: &str, value: &Value, depth: usize) -> Option<Value> {
        match keyword {
            "additionalProperties" if value.is_boolean() => Some(value.clone()),
            "additionalProperties"
            | "items"
            | "contains"
            | "propertyNames"
            | "not"
            | "if"
            | "then"
            | "else"
            | "unevaluatedItems"
            | "unevaluatedProperties" => self.schema(value, depth).map(Value::from),
            "anyOf" | "oneOf" | "allOf" | "prefixItems" => {
                let parts = value.as_array().filter(|parts| !parts.is_empty())?;
                let clean = |part| self.schema_or_anything(keyword, part, depth);
                Some(parts.iter().map(clean).collect())
            }
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
                let mut named = Schema::new();
                for (name, part) in value.as_object()? {
                    named.insert(name.clone(), self.schema_or_anything(name, part, depth));
                }
                Some(named.into())
            }
            _ => self.is_valid_leaf(keyword, value).then(|| value.clone()),
        }
    }

    fn is_valid_leaf(&self, keyword: &str, value: &Value) -> bool {
        let is_type = |kind: &Value| TYPES.iter().any(|known| kind == known);
        match keyword {
            "type" => is_type(value) || (is_set_of(value, is_type) && *value != json!([])),
            "required" => is_set_of(value, Value::is_string),
            "dependentRequired" => value
                .as_object()
                .is_some_and(|names| names.values().all(|list| is_set_of(list, Value::is_string))),
            "$ref" => value
                .as_str()
                .and_then(|target| self.root.pointer(target.strip_prefix('#')?))
                .is_some_and(Value::is_object),
            "title" | "description" | "format" => value.is_string(),
            "pattern" => jsonschema::draft202012::new(&json!({"pattern": value})).is_ok(),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
            "multipleOf" => value.as_f64() > Some(0.0),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties"
            | "maxProperties" | "minContains" | "maxContains" => value.is_u64(),
            "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => value.is_boolean(),
            "enum" | "examples" => value.is_array() && fits(value, MAX_DEPTH),
            _ => fits(value, MAX_DEPTH),
        }
    }
}

/// These differ from one draft of JSON Schema to the next, or change what `$ref` means.
fn is_tied_to_a_dialect(keyword: &str) -> bool {
    let is_core = keyword.starts_with('$') && !["$ref", "$defs"].contains(&keyword);
    is_core || keyword == "dependencies" || keyword.starts_with("content")
}

fn is_set_of(value: &Value, is_member: impl Fn(&Value) -> bool) -> bool {
    let mut seen = std::collections::HashSet::new();
    let is_new_member = |item| is_member(item) && seen.insert(item);
    value
        .as_array()
        .is_some_and(|items| items.iter().all(is_new_member))
}

/// Whether `value` nests no deeper than `levels`.
fn fits(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels > 0 && items.iter().all(|item| fits(item, levels - 1)),
        Value::Object(fields) => levels > 0 && fields.values().all(|item| fits(item, levels - 1)),
        _ => true,
    }
}
