//! Checks a tool's arguments against its schema.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde_json::{Map, Value};

use crate::portable::well_formed;

/// From here on, a float no longer tells which integer was sent.
const MAX_EXACT: f64 = (1u64 << 53) as f64;
/// A schema may refer to itself.
const MAX_REFERENCE_DEPTH: usize = 8;

/// The arguments as the tool is to get them. The error names one, and says what is wrong with it.
pub fn checked(
    arguments: Map<String, Value>,
    schema: &Map<String, Value>,
) -> Result<Value, String> {
    let schema = well_formed(schema);
    let validator = jsonschema::draft202012::new(&schema)
        .map_err(|error| format!("the tool's own schema is invalid: {error}"))?;
    let mut arguments = Value::from(arguments);
    if !validator.is_valid(&arguments) {
        let errors = validator.iter_errors(&arguments);
        let faulty = errors.map(|error| name_at(&error)).collect();
        drop_unwanted_nulls(&mut arguments, faulty, &schema);
        let verdict = validator.validate(&arguments);
        verdict.map_err(|error| complaint(&error, &schema))?;
    }
    make_whole(&mut arguments, &[&schema], &schema, "")?;
    Ok(arguments)
}

/// Some models send null for each argument that they mean to leave out.
fn drop_unwanted_nulls(arguments: &mut Value, faulty: Vec<String>, schema: &Value) {
    let is_unknown = |name: &str| schema["properties"].get(name).is_none();
    if let Value::Object(arguments) = arguments {
        arguments.retain(|name, value| {
            !(value.is_null() && (faulty.contains(name) || is_unknown(name)))
        });
    }
}

fn name_at(error: &ValidationError) -> String {
    let steps = error.instance_path().iter();
    steps.fold(String::new(), |path, step| match step {
        jsonschema::paths::LocationSegment::Index(index) => format!("{path}[{index}]"),
        jsonschema::paths::LocationSegment::Property(name) => join(&path, &name),
    })
}

fn join(path: &str, name: &str) -> String {
    match path {
        "" => name.into(),
        _ => format!("{path}.{name}"),
    }
}

/// It leaves out the value, which may be large, and adds what would have been right.
fn complaint(error: &ValidationError, schema: &Value) -> String {
    let path = name_at(error);
    match error.kind() {
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            let firsts = context.iter().filter_map(|errors| errors.first());
            let complaints: Vec<_> = firsts.map(|it| complaint(it, schema)).collect();
            complaints.join("; or else ")
        }
        ValidationErrorKind::Enum { options } => format!("`{path}` must be one of {options}"),
        ValidationErrorKind::Required { property } => {
            let name = join(&path, property.as_str().unwrap_or_default());
            format!("`{name}` is required")
        }
        ValidationErrorKind::AdditionalProperties { unexpected } => {
            let keyword = error.schema_path().as_str();
            let known = schema.pointer(&keyword.replace("/additionalProperties", "/properties"));
            let known = known.and_then(Value::as_object).into_iter().flatten();
            let known: Vec<_> = known.map(|(name, _)| name).collect();
            let name = join(&path, &unexpected.join("`, `"));
            format!("there is no `{name}`; there are {known:?}")
        }
        _ if path.is_empty() => error.masked_with("the input").to_string(),
        _ => error.masked_with(format!("`{path}`")).to_string(),
    }
}

/// Turns `1.0` into `1` wherever an integer is asked for, as JSON Schema counts them the same.
fn make_whole(
    value: &mut Value,
    schemas: &[&Value],
    root: &Value,
    path: &str,
) -> Result<(), String> {
    let schemas: Vec<_> = (schemas.iter().flat_map(|it| with_parts(it, root, 0))).collect();
    let takes = |kind: &str| {
        let is_among = |kinds: &Vec<Value>| kinds.iter().any(|it| it == kind);
        let mut kinds = schemas.iter().map(|schema| &schema["type"]);
        kinds.any(|it| it == kind || it.as_array().is_some_and(is_among))
    };
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let inner = schemas.iter();
                let inner = inner.map(|it| it["prefixItems"].get(index).unwrap_or(&it["items"]));
                let inner: Vec<_> = inner.collect();
                make_whole(item, &inner, root, &format!("{path}[{index}]"))?;
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                let inner = schemas.iter();
                let inner = inner
                    .map(|it| (it["properties"].get(name)).unwrap_or(&it["additionalProperties"]));
                let inner: Vec<_> = inner.collect();
                make_whole(field, &inner, root, &join(path, name))?;
            }
        }
        Value::Number(number) if number.is_f64() && takes("integer") => {
            let number = number.as_f64().unwrap_or_default();
            if number.fract() == 0.0 && number.abs() < MAX_EXACT {
                *value = (number as i64).into();
            } else if number.abs() >= MAX_EXACT && !takes("number") {
                return Err(format!(
                    "`{path}` must be an integer of at most 64 bits, in plain digits; a tool has \
                     to take a larger one as a string"
                ));
            }
        }
        _ => {}
    }
    Ok(())
}

/// A schema, and those that it combines or refers to.
fn with_parts<'a>(schema: &'a Value, root: &'a Value, depth: usize) -> Vec<&'a Value> {
    let combined = ["anyOf", "oneOf", "allOf"].map(|keyword| schema[keyword].as_array());
    let target = schema["$ref"].as_str().and_then(|it| it.strip_prefix('#'));
    let referred = target.and_then(|pointer| root.pointer(pointer));
    let parts = combined.into_iter().flatten().flatten().chain(referred);
    let parts = parts.filter(|_| depth < MAX_REFERENCE_DEPTH);
    let parts = parts.flat_map(|part| with_parts(part, root, depth + 1));
    parts.chain([schema]).collect()
}
