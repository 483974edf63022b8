//! Checks a tool's arguments against the keywords that tools' schemas use.

use serde_json::Value;

/// Past this, a float no longer tells which integer was sent.
const MAX_EXACT: f64 = (1u64 << 53) as f64;

/// The error names the argument, and says what it must be.
pub fn validate(value: &Value, schema: &Value, path: &str) -> Result<(), String> {
    let must = |holds: bool, what: &dyn std::fmt::Display| {
        if holds {
            Ok(())
        } else {
            Err(format!("`{path}` must be {what}"))
        }
    };
    for (keyword, wanted) in schema.as_object().into_iter().flatten() {
        let size = value
            .as_str()
            .map(|text| text.chars().count())
            .or(value.as_array().map(Vec::len))
            .map(|size| size as f64);
        let list = || one_or_many(wanted);
        let compare = |own: Option<f64>, holds: fn(&f64, &f64) -> bool, what: &str| {
            must(
                own.zip(wanted.as_f64())
                    .is_none_or(|(own, bound)| holds(&own, &bound)),
                &format_args!("{what} {wanted}"),
            )
        };
        match keyword.as_str() {
            "type" if list().any(|kind| is_of_type(value, kind) != Some(false)) => {}
            "type"
                if list().any(|kind| kind == "integer")
                    && value.as_f64().is_some_and(|n| n.abs() >= MAX_EXACT) =>
            {
                must(
                    false,
                    &"an integer of at most 64 bits, in plain digits; a tool has to take a larger one as a string",
                )?
            }
            "type" => must(false, &format_args!("of type {wanted}"))?,
            "enum" => must(
                list().any(|option| option == value),
                &format_args!("one of {wanted}"),
            )?,
            "const" => must(wanted == value, wanted)?,
            "anyOf" | "oneOf" if !list().any(|option| validate(value, option, path).is_ok()) => {
                list().try_for_each(|option| validate(value, option, path))?
            }
            "allOf" => list().try_for_each(|part| validate(value, part, path))?,
            "minimum" => compare(value.as_f64(), f64::ge, "at least")?,
            "maximum" => compare(value.as_f64(), f64::le, "at most")?,
            "exclusiveMinimum" => compare(value.as_f64(), f64::gt, "above")?,
            "exclusiveMaximum" => compare(value.as_f64(), f64::lt, "below")?,
            "minLength" | "minItems" => compare(size, f64::ge, "of length at least")?,
            "maxLength" | "maxItems" => compare(size, f64::le, "of length at most")?,
            "pattern"
                if let Some((text, pattern)) = value.as_str().zip(
                    wanted
                        .as_str()
                        .and_then(|pattern| regex::Regex::new(pattern).ok()),
                ) =>
            {
                must(
                    pattern.is_match(text),
                    &format_args!("a match for {wanted}"),
                )?;
            }
            "prefixItems" => {
                for (index, (item, part)) in value
                    .as_array()
                    .into_iter()
                    .flatten()
                    .zip(list())
                    .enumerate()
                {
                    validate(item, part, &format!("{path}[{index}]"))?;
                }
            }
            "items" => {
                let skipped = schema["prefixItems"].as_array().map_or(0, Vec::len);
                for (index, item) in value
                    .as_array()
                    .into_iter()
                    .flatten()
                    .enumerate()
                    .skip(skipped)
                {
                    validate(item, wanted, &format!("{path}[{index}]"))?;
                }
            }
            "required"
                if let Some(missing) = list()
                    .filter_map(Value::as_str)
                    .find(|name| value.is_object() && value.get(name).is_none()) =>
            {
                return Err(format!("`{}` is required", join(path, missing)));
            }
            _ => {}
        }
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        match schema["properties"]
            .get(name)
            .unwrap_or(&schema["additionalProperties"])
        {
            Value::Bool(false) => {
                let known: Vec<_> = schema["properties"]
                    .as_object()
                    .into_iter()
                    .flat_map(|properties| properties.keys())
                    .collect();
                return Err(format!(
                    "there is no `{}`; there are {known:?}",
                    join(path, name)
                ));
            }
            inner => validate(field, inner, &join(path, name))?,
        }
    }
    Ok(())
}

fn join(path: &str, name: &str) -> String {
    if path.is_empty() {
        name.into()
    } else {
        format!("{path}.{name}")
    }
}

/// `None` if JSON has no such type.
fn is_of_type(value: &Value, kind: &Value) -> Option<bool> {
    Some(match kind.as_str()? {
        "string" => value.is_string(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        "null" => value.is_null(),
        _ => return None,
    })
}

fn one_or_many(value: &Value) -> std::slice::Iter<'_, Value> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
}

fn under<'a>(schema: &'a Value, keywords: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    keywords
        .iter()
        .filter_map(|keyword| schema.get(keyword))
        .flat_map(one_or_many)
}

/// Turns `1.0` into `1` wherever the schema asks for an integer, as JSON Schema counts them the same.
pub fn make_whole(value: &mut Value, schema: &Value) {
    under(schema, &["anyOf", "oneOf", "allOf"]).for_each(|part| make_whole(value, part));
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                make_whole(
                    item,
                    schema["prefixItems"].get(index).unwrap_or(&schema["items"]),
                );
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                make_whole(
                    field,
                    schema["properties"]
                        .get(name)
                        .unwrap_or(&schema["additionalProperties"]),
                );
            }
        }
        _ if one_or_many(&schema["type"]).any(|kind| kind == "integer") => {
            if let Some(whole) = value
                .as_f64()
                .filter(|number| number.fract() == 0.0 && number.abs() < MAX_EXACT)
            {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}

/// The first value of `keyword` that is faulty, in the schema or one inside it.
fn find<'a>(schema: &'a Value, keyword: &str, is_faulty: fn(&Value) -> bool) -> Option<&'a Value> {
    let named = ["properties", "$defs", "definitions"]
        .into_iter()
        .filter_map(|key| schema[key].as_object());
    let mut inner = under(
        schema,
        &[
            "anyOf",
            "oneOf",
            "allOf",
            "items",
            "prefixItems",
            "additionalProperties",
        ],
    )
    .chain(named.flat_map(|schemas| schemas.values()));
    let own = schema
        .get(keyword)
        .into_iter()
        .flat_map(one_or_many)
        .find(|value| is_faulty(value));
    own.or_else(|| inner.find_map(|part| find(part, keyword, is_faulty)))
}

pub fn unknown_type(schema: &Value) -> Option<&Value> {
    find(schema, "type", |kind| {
        is_of_type(&Value::Null, kind).is_none()
    })
}

pub fn unchecked_pattern(schema: &Value) -> Option<&Value> {
    find(schema, "pattern", |pattern| {
        pattern
            .as_str()
            .is_none_or(|text| regex::Regex::new(text).is_err())
    })
}
