//! Keeps credentials out of what an agent reads.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

const MASK: &str = "[masked]";
const MAX_SECRETS: usize = 200;
/// A shorter value would turn up in other text by chance.
const MIN_SECRET: usize = 8;
const NAME: &str = concat!(
    r"[\w.\[\]-]*(?:passw(?:or)?d|passphrase|pwd|secret|token|authorization|api[-_]?key",
    r"|access[-_]?key|private[-_]?key|[cx]srf|sess(?:ion)?[-_]?id|credential|signature|jwt|cookie)",
    r"[\w.\[\]-]*|pass|pw|sid|session|auth|DIGITS",
);
/// Names of secrets that may be given as numbers.
const DIGITS: &str = r"(?:\w+[-_])?(?:pin(?:[-_]?code)?|passcode|password|otp|cv[vc])";

fn compile(pattern: &str) -> Regex {
    Regex::new(
        &format!(
            "(?i-u){}",
            pattern.replace("NAME", NAME).replace("DIGITS", DIGITS)
        )
        .replace("ANY", "(?u:[^")
        .replace("END", "])"),
    )
    .expect("the pattern is valid")
}

/// In each, the group `value` is the secret, unless the group `name` turns out to be harmless.
static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    [
        // Header lines.
        r"(?m)^ *(?<name>NAME): (?:(?:bearer|basic|token) )?(?<value>ANY\nEND+)",
        // JSON, also inside a JSON string.
        r#""(?<name>NAME)" *: *"(?:(?:bearer|basic) )?(?<value>(?:ANY"\\END|\\ANY\nEND)+)""#,
        r#"\\"(?<name>NAME)\\" *: *\\"(?<value>ANY"\\END+)"#,
        r#"[{,]\s*\\?"?(?:DIGITS)\\?"? *: *(?<value>\d+)"#,
        // Objects, as the console and scripts write them.
        r#"[{,]\s*(?<name>NAME) *: *"(?:(?:bearer|basic) )?(?<value>(?:ANY"\\END|\\ANY\nEND)+)""#,
        r#"[{,]\s*(?<name>NAME) *: *\\"(?<value>ANY"\\END+)"#,
        r"[{,]\s*(?<name>NAME) *: *'(?<value>ANY'\nEND+)'",
        // Queries, forms and cookies.
        r#"(?:^|[?&#;\s"])(?<name>NAME)=(?<value>ANY&;\s"'<END+)"#,
        r#"[?&#](?:code|key|sig)=(?<value>ANY&\s"'<END{8,})"#,
        // Multipart forms, and hidden fields in HTML.
        r#"name="(?<name>NAME)"\r?\n\r?\n(?<value>ANY\r\nEND+)"#,
        r#"name=["']?(?<name>NAME)["']? ANY>END*?(?:value|content)=["']?(?<value>ANY"'>\sEND+)"#,
        r"://ANY/:@\sEND+:(?<value>ANY/@\sEND+)@",
        r"\bbearer (?<value>[\w.~+/=-]{8,})",
        r"(?<value>\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    ]
    .map(compile)
    .into()
});
static SENSITIVE: LazyLock<Regex> = LazyLock::new(|| compile("^(?:NAME|x-auth)$"));
/// A place in a list is called a token too, and an agent needs it to get the next page.
static PAGING: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        "(?:page|paging|pagination|cursor|continuation|continue|next|prev|previous|skip",
        "|(?:^|next[-_]?)sync)[-_]?token"
    ))
});

/// Values that have been seen in credential headers. They are masked wherever else they appear.
#[derive(Default)]
pub struct Secrets(VecDeque<String>);

fn is_sensitive(name: &str) -> bool {
    SENSITIVE.is_match(&PAGING.replace(name, ""))
}

impl Secrets {
    pub fn learn(&mut self, headers: &Value) {
        for (name, value) in headers
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| is_sensitive(name))
        {
            let value = value.as_str().unwrap_or_default();
            if !name.to_lowercase().ends_with("cookie") {
                self.add(value.rsplit(' ').next().unwrap_or(value));
                continue;
            }
            for (name, value) in value
                .split([';', '\n'])
                .filter_map(|cookie| cookie.trim().split_once('='))
            {
                if is_sensitive(name) || (value.len() >= 24 && !value.contains([' ', '/'])) {
                    self.add(value);
                }
            }
        }
    }

    fn add(&mut self, secret: &str) {
        if secret.len() >= MIN_SECRET && !self.0.iter().any(|known| known == secret) {
            self.0.push_front(secret.into());
            self.0.truncate(MAX_SECRETS);
        }
    }

    pub fn mask(&self, mut text: String) -> String {
        for pattern in PATTERNS.iter() {
            let hide = |found: &Captures<'_>| {
                let whole = found.get_match();
                let value = found.name("value").unwrap_or(found.get_match());
                if found
                    .name("name")
                    .is_some_and(|name| !is_sensitive(name.as_str()))
                {
                    return whole.as_str().to_owned();
                }
                format!(
                    "{}{MASK}{}",
                    &whole.as_str()[..value.start() - whole.start()],
                    &whole.as_str()[value.end() - whole.start()..]
                )
            };
            if let std::borrow::Cow::Owned(masked) = pattern.replace_all(&text, hide) {
                text = masked;
            }
        }
        self.0.iter().fold(text, |text, secret| {
            if text.contains(secret) {
                text.replace(secret, MASK)
            } else {
                text
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_and_the_rest_stays() {
        let mut secrets = Secrets::default();
        secrets.learn(&serde_json::json!({"Cookie": "theme=midnight; sid=hunter2x"}));
        for text in [
            "Authorization: Bearer hunter2",
            "  set-cookie: a=hunter2; Path=/",
            r#"{"user": "é", "accessToken": "hun\"ter2"}"#,
            r#"{"body": "{\"password\":\"hunter2\"}"}"#,
            "GET /a?x=1&api_key=hunter2&y=2",
            "user=me&user[password]=hunter2",
            "name=\"pwd\"\r\n\r\nhunter2\r\n",
            r#"<input name="csrf_token" type="hidden" value="hunter2">"#,
            "https://me:hunter2@host/",
            r#"{user: "me", api_key: "a, hunter2"}"#,
            r#"{"pin":"hunter2"}"#,
            "page_token=1&page_access_token=hunter2",
            "your session is hunter2x",
        ] {
            let masked = secrets.mask(text.into());
            assert!(
                masked.contains(MASK) && !masked.contains("ter2"),
                "{masked}"
            );
        }
        let plain = "Content-Type: text/plain\n{\"author\": \"me\", \"theme\": \"midnight\"} \
                     /a?side=left&pageToken=abc {spin: 1, max_tokens: 5}";
        assert_eq!(secrets.mask(plain.into()), plain);
    }
}
