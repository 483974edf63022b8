//! Checks a tool's arguments against the keywords that tools' schemas use.

use serde_json::Value;

/// Past this, a float no longer tells which integer was sent.
const MAX_EXACT: f64 = (1u64 << 53) as f64;

/// The error names the argument, and says what it must be.
pub fn validate(value: &Value, schema: &Value, path: &str) -> Result<(), String> {
    for (keyword, wanted) in schema.as_object().into_iter().flatten() {
        if let Some(requirement) = unmet_requirement(value, keyword, wanted) {
            return Err(format!("`{path}` must be {requirement}"));
        }
        validate_parts(value, keyword, schema, path)?;
    }
    validate_fields(value, schema, path)
}

/// For the keywords that concern the value itself: what it must be, if it is not.
fn unmet_requirement(value: &Value, keyword: &str, wanted: &Value) -> Option<String> {
    let length = || {
        let characters = value.as_str().map(|text| text.chars().count());
        let length = characters.or(value.as_array().map(Vec::len))?;
        Some(length as f64)
    };
    let compare = |own: Option<f64>, holds: fn(&f64, &f64) -> bool, what: &str| {
        (!holds(&own?, &wanted.as_f64()?)).then(|| format!("{what} {wanted}"))
    };
    match keyword {
        "type" => unmet_type(value, wanted),
        "enum" if !one_or_many(wanted).any(|option| option == value) => {
            Some(format!("one of {wanted}"))
        }
        "const" if wanted != value => Some(wanted.to_string()),
        "minimum" => compare(value.as_f64(), f64::ge, "at least"),
        "maximum" => compare(value.as_f64(), f64::le, "at most"),
        "exclusiveMinimum" => compare(value.as_f64(), f64::gt, "above"),
        "exclusiveMaximum" => compare(value.as_f64(), f64::lt, "below"),
        "minLength" | "minItems" => compare(length(), f64::ge, "of length at least"),
        "maxLength" | "maxItems" => compare(length(), f64::le, "of length at most"),
        "pattern" => {
            let text = value.as_str()?;
            let pattern = regex::Regex::new(wanted.as_str()?).ok()?;
            (!pattern.is_match(text)).then(|| format!("a match for {wanted}"))
        }
        _ => None,
    }
}

fn unmet_type(value: &Value, wanted: &Value) -> Option<String> {
    if one_or_many(wanted).any(|kind| is_of_type(value, kind) != Some(false)) {
        return None;
    }
    let is_huge = value
        .as_f64()
        .is_some_and(|number| number.abs() >= MAX_EXACT);
    if is_huge && one_or_many(wanted).any(|kind| kind == "integer") {
        let requirement = "an integer of at most 64 bits, in plain digits; a tool has to take a \
                           larger one as a string";
        return Some(requirement.into());
    }
    Some(format!("of type {wanted}"))
}

/// For the keywords that hold other schemas, or concern what is inside the value.
fn validate_parts(value: &Value, keyword: &str, schema: &Value, path: &str) -> Result<(), String> {
    let wanted = &schema[keyword];
    let list = || one_or_many(wanted);
    let items = value.as_array().into_iter().flatten().enumerate();
    match keyword {
        "anyOf" | "oneOf" if list().any(|option| validate(value, option, path).is_ok()) => {}
        "anyOf" | "oneOf" | "allOf" => list().try_for_each(|part| validate(value, part, path))?,
        "prefixItems" => {
            for ((index, item), part) in items.zip(list()) {
                validate(item, part, &format!("{path}[{index}]"))?;
            }
        }
        "items" => {
            let skipped = schema["prefixItems"].as_array().map_or(0, Vec::len);
            for (index, item) in items.skip(skipped) {
                validate(item, wanted, &format!("{path}[{index}]"))?;
            }
        }
        "required" if value.is_object() => {
            let mut names = list().filter_map(Value::as_str);
            if let Some(missing) = names.find(|name| value.get(name).is_none()) {
                return Err(format!("`{}` is required", join(path, missing)));
            }
        }
        _ => {}
    }
    Ok(())
}

fn validate_fields(value: &Value, schema: &Value, path: &str) -> Result<(), String> {
    let properties = &schema["properties"];
    for (name, field) in value.as_object().into_iter().flatten() {
        let path = join(path, name);
        let inner = properties
            .get(name)
            .unwrap_or(&schema["additionalProperties"]);
        if *inner == false {
            let known = properties.as_object().into_iter().flatten();
            let known: Vec<_> = known.map(|(name, _)| name).collect();
            return Err(format!("there is no `{path}`; there are {known:?}"));
        }
        validate(field, inner, &path)?;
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

/// Turns `1.0` into `1` wherever the schema asks for an integer, as JSON Schema counts them the
/// same.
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
