//! The named fields of a query, a form or a JSON body, over all the requests to one endpoint.

use serde_json::{Map, Value};

use super::python::literal;
use super::shape;
use super::words::{is_among, is_data};

/// Fields that say what a request is to do, so that the method is of no use without their value.
const COMMANDS: &str = "action cmd command format jsonrpc method op operation _method _save _data";

pub struct Field {
    pub name: String,
    pub hint: &'static str,
    /// In how many requests.
    pub seen: usize,
    /// All its values, merged.
    pub example: Value,
    /// Its value has always stood in the URL's path too.
    pub repeats_path: bool,
    has_one_value: bool,
}

impl Field {
    /// The value that it always had, in Python, if that is nobody's data.
    pub fn constant(&self, is_query: bool) -> Option<String> {
        let text = self.example.as_str().filter(|_| self.has_one_value)?;
        let is_simple = |c: char| c.is_ascii_alphanumeric() || "_-./".contains(c);
        let is_word = text.chars().all(is_simple) && (text.len() <= 3 || !is_data(text));
        match text {
            // A form sends these for what the person has left alone.
            "" if !is_query => Some(literal(text)),
            "0" if !is_query && self.hint == "int" => Some(text.into()),
            "" => None,
            _ => (is_among(COMMANDS, &self.name) && is_word).then(|| literal(text)),
        }
    }
}

#[derive(Default)]
pub struct Fields(Vec<Field>);

impl Fields {
    pub fn iter(&self) -> impl Iterator<Item = &Field> {
        self.0.iter()
    }

    pub fn note_json(&mut self, found: &Map<String, Value>) {
        for (name, value) in found {
            self.note(name, shape::hint(value), value.clone());
        }
    }

    /// `path` is that of the request whose fields were noted last.
    pub fn compare_with_path(&mut self, found: &Map<String, Value>, path: &str) {
        for field in &mut self.0 {
            if let Some(value) = found.get(&field.name) {
                let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
                let is_in_path = format!("/{path}/").contains(&format!("/{text}/"));
                field.repeats_path = is_in_path && (field.seen == 1 || field.repeats_path);
            }
        }
    }

    /// A query or a form.
    pub fn note_encoded(&mut self, text: &str) {
        let pairs = form_urlencoded::parse(text.as_bytes());
        // jQuery adds the time, to get past caches.
        let pairs = pairs.filter(|(name, _)| name != "_");
        self.note_pairs(pairs.map(|(name, value)| (name.into(), value.into())));
    }

    /// Passes over files.
    pub fn note_multipart(&mut self, text: &str) {
        let parts = text.split("form-data; name=\"").skip(1);
        self.note_pairs(parts.filter_map(|part| {
            let (name, rest) = part.split_once("\"\r\n\r\n")?;
            let value = rest.split("\r\n--").next()?;
            (!name.contains('"')).then(|| (name.into(), value.into()))
        }));
    }

    fn note_pairs(&mut self, pairs: impl Iterator<Item = (String, String)>) {
        let mut found = Map::new();
        for (name, value) in pairs {
            let is_repeated = found.contains_key(&name);
            found.insert(
                name,
                if is_repeated {
                    Value::Null
                } else {
                    value.into()
                },
            );
        }
        for (name, value) in found {
            let hint = match value.as_str().map(serde_json::from_str::<Value>) {
                None => "list[str]",
                Some(Ok(typed)) if typed.is_i64() || typed.is_boolean() => shape::hint(&typed),
                Some(_) => "str",
            };
            self.note(&name, hint, value);
        }
    }

    fn note(&mut self, name: &str, hint: &'static str, value: Value) {
        match self.0.iter_mut().find(|field| field.name == name) {
            Some(field) => {
                field.seen += 1;
                field.has_one_value &= field.example == value;
                if field.hint != hint {
                    field.hint = "Any";
                }
                shape::merge(&mut field.example, value);
            }
            None if is_data(name) => {}
            None => self.0.push(Field {
                name: name.into(),
                hint,
                seen: 1,
                example: value,
                repeats_path: false,
                has_one_value: true,
            }),
        }
    }
}
