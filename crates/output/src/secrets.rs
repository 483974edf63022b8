//! Passwords that were typed, and must be shown nowhere.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem;
use regex::Regex;

/// Masking a shorter text would spoil ordinary output, and where the masks fell would give it away.
const MIN_CHARS: usize = 4;

static NAME_OF_SECRET: LazyLock<Regex> = LazyLock::new(|| {
    let words = concat!(
        r"passw|passphrase|passcode|secret|credential|apikey|token\b|\b(pw|pwd|pin|otp)\b",
        r"|\b(api|access|private|signing|encryption|master|license|ssh|aws|app|client) key",
    );
    Regex::new(&format!("(?i-u){words}")).expect("it is valid")
});

/// Whether a question asks for one, or a variable holds one, going by its words.
pub fn names_a_secret(text: &str) -> bool {
    NAME_OF_SECRET.is_match(&text.replace(['_', '-', '.'], " "))
}

#[derive(Clone, Default)]
pub struct Secrets {
    /// Each as it was typed, and as it reads in a quoted string, in JSON, as bytes and in HTML.
    spellings: Vec<String>,
}

impl Secrets {
    /// For those whose spellings are known already.
    pub fn spelled(spellings: Vec<String>) -> Self {
        Self { spellings }
    }

    /// Each line counts as a secret of its own.
    pub fn add(&mut self, typed: &str) {
        for secret in typed.lines().map(str::trim) {
            if secret.chars().count() < MIN_CHARS {
                continue;
            }
            let escaped = secret.replace('\\', r"\\");
            let in_single_quotes = escaped.replace('\'', r"\'");
            let in_double_quotes = escaped.replace('"', "\\\"");
            let in_json = ascii_json(&in_double_quotes);
            let in_bytes = secret.as_bytes().escape_ascii().to_string();
            let in_plain_bytes = in_bytes.replace("\\\"", "\"").replace(r"\'", "'");
            let in_html = secret
                .replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;");
            let with_quotes = |double, single| in_html.replace('"', double).replace('\'', single);
            for spelling in [
                // As Python's `html`, Jinja and pandas write it.
                with_quotes("&quot;", "&#x27;"),
                with_quotes("&#34;", "&#39;"),
                in_html.replace("  ", "&nbsp;&nbsp;"),
                in_html.clone(),
                secret.into(),
                escaped,
                in_single_quotes,
                in_double_quotes,
                in_json,
                in_plain_bytes,
            ] {
                if !self.spellings.contains(&spelling) {
                    self.spellings.push(spelling);
                }
            }
        }
    }

    pub fn add_all(&mut self, others: &Self) {
        let mut new = others.spellings.clone();
        new.retain(|spelling| !self.spellings.contains(spelling));
        self.spellings.append(&mut new);
    }

    pub fn is_empty(&self) -> bool {
        self.spellings.is_empty()
    }

    /// Whether `text` is a secret and nothing else.
    pub fn has(&self, text: &str) -> bool {
        self.spellings.iter().any(|secret| secret == text.trim())
    }

    /// `text` with a `*` for each byte of a secret.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut masked = Cow::Borrowed(text);
        for place in self.find_in(text) {
            let stars = "*".repeat(place.len());
            masked.to_mut().replace_range(place, &stars);
        }
        masked
    }

    pub(crate) fn find_in(&self, text: &str) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        for secret in &self.spellings {
            let starts = memmem::find_iter(text.as_bytes(), secret);
            places.extend(starts.map(|start| start..start + secret.len()));
        }
        places
    }
}

/// `text` with what is not ASCII escaped, as most writers of JSON do.
fn ascii_json(text: &str) -> String {
    let spell = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    text.encode_utf16().map(spell).collect()
}
