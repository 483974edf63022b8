//! Keeps credentials out of what an agent reads.
//!
//! [`Credentials`] learns their values from traffic and pages, and makes a [`Mask`], which hides
//! those values wherever they stand. `names` finds the credentials that nobody has seen before.

pub mod code;
mod harmless;
mod mask;
mod names;
mod short;
mod spelling;

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
pub use mask::Mask;
pub use names::NAME_ENDING;
use serde::Deserialize;
use serde_json::Value;
pub use short::SHORTEST;

use crate::util::text;

const MASK: &str = "[masked]";
/// Of a site that makes new ones without end, those seen last are kept.
const MAX_KNOWN: usize = 4000;
/// A shorter value would turn up in other text by chance.
const SHORTEST_ANYWHERE: usize = 6;
/// Letters alone are taken for a word, such as a theme's name, up to this length.
const LONGEST_WORD: usize = 11;
/// A token comes in a small response, and a large one takes long to search.
const MAX_SEARCHED: usize = 256 << 10;
/// In a page's code, a shorter value with no digit is likelier to be a name than a credential.
const LONGEST_IDENTIFIER: usize = 24;

/// What a document holds that may be a credential.
#[derive(Deserialize)]
pub struct Holdings {
    /// As `document.cookie` has them.
    cookies: String,
    passwords: Vec<String>,
    /// Names and values of fields, `<meta>` and storage.
    fields: Vec<(String, String)>,
    /// Names and values that were found in text: scripts, attributes and what is stored.
    written: Vec<(String, String)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Known {
    /// Hidden wherever it stands.
    Value(String),
    /// Hidden where it is a whole value.
    Word(String),
    /// The same for a cookie that is not named as a credential, but only in results.
    CookieWord(String),
    /// Hidden beside its name, however plain its value is.
    Cookie { name: String, value: String },
}

#[derive(Default)]
pub struct Credentials {
    /// Each with the count of sightings when it was last seen.
    known: HashMap<Known, u64>,
    sightings: u64,
    mask: Option<Arc<Mask>>,
}

/// Whether pages and URLs would have this text for reasons of their own.
fn is_ordinary(value: &str) -> bool {
    let value = spelling::decoded(value);
    let is_word = value.chars().count() <= LONGEST_WORD && value.chars().all(char::is_alphabetic);
    is_word || short::is_place(&value)
}

fn stands_out(value: &str) -> bool {
    value.len() >= SHORTEST_ANYWHERE && !is_ordinary(value)
}

/// Whether it is likelier to be a credential than a name or a label.
fn looks_random(value: &str) -> bool {
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    value.is_ascii() && (has_digit || value.len() > LONGEST_IDENTIFIER)
}

/// Finds the names and values of credentials.
fn search(body: &[u8], mut found: impl FnMut(&str, &str)) {
    if body.len() <= MAX_SEARCHED {
        for (name, value) in names::credentials_in(&String::from_utf8_lossy(body)) {
            found(name, value);
        }
    }
}

impl Credentials {
    pub fn mask(&mut self) -> Arc<Mask> {
        let make = || Arc::new(Mask::of(self.known.keys()));
        self.mask.get_or_insert_with(make).clone()
    }

    /// `params` are those of one of Chrome's network events.
    pub fn learn_from_event(&mut self, params: &Value) {
        let request = &params["request"];
        for headers in [
            &params["headers"],
            &request["headers"],
            &params["response"]["requestHeaders"],
        ] {
            for (name, value) in headers.as_object().into_iter().flatten() {
                self.learn_header(&name.to_lowercase(), value.as_str().unwrap_or_default());
            }
        }
        for part in ["/url", "/postData"] {
            self.learn_from_sent(text(request, part).as_bytes());
        }
    }

    /// Unlike a response, a request has no labels, so a plain word is a credential too.
    pub fn learn_from_sent(&mut self, data: &[u8]) {
        search(data, |name, value| self.learn_named(name, value));
    }

    /// Finds Chrome's descriptions of cookies, and fields that are named as credentials.
    pub fn learn_from_data(&mut self, data: &Value) {
        self.learn_from_part("", data);
    }

    /// `data` is the field `parent` of another object.
    fn learn_from_part(&mut self, parent: &str, data: &Value) {
        match data {
            Value::String(text) => search(text.as_bytes(), |_, value| self.learn_field(value)),
            Value::Array(items) => items.iter().for_each(|item| self.learn_from_data(item)),
            Value::Object(fields) => {
                if let (Some(name), Some(value)) = (data["name"].as_str(), data["value"].as_str())
                    && fields.contains_key("domain")
                {
                    self.learn_cookie(name, value);
                }
                for (name, field) in fields {
                    match field {
                        Value::String(text) if names::is_of_a_credential(name) => {
                            if !harmless::is_field(name, text, || parent) {
                                self.learn_field(text)
                            }
                        }
                        field => self.learn_from_part(name, field),
                    }
                }
            }
            _ => {}
        }
    }

    /// Nobody has asked to see this body, and it may as well be the site's translations.
    pub fn learn_from_response(&mut self, body: &[u8]) {
        search(body, |name, value| self.learn_written(name, value));
    }

    /// `json` is what a script or a command gave.
    pub fn learn_from_result(&mut self, json: &str) {
        for (name, value) in names::pairs_in(json) {
            self.learn_written(name, value);
        }
    }

    /// `name` is a credential's, and `value` is no label.
    pub fn learn_named(&mut self, name: &str, value: &str) {
        if harmless::is_field(name, value, || "") {
            return;
        }
        let (name, value) = (name.to_lowercase(), value.trim_start_matches("Bearer "));
        // Lexers and markets have tokens too, and those are words.
        let may_be_other = name.contains("token") || value.contains(char::is_whitespace);
        if may_be_other && !name.contains("pass") {
            self.learn_field(value);
        } else {
            self.learn_password(value);
        }
    }

    pub fn learn_from_page(&mut self, holdings: &Holdings) {
        self.learn_header("cookie", &holdings.cookies);
        for password in &holdings.passwords {
            self.learn_password(password);
        }
        self.learn_from_fields(&holdings.fields);
        for (name, value) in &holdings.written {
            self.learn_written(name, value);
        }
    }

    /// Each is a name and a value.
    pub fn learn_from_fields(&mut self, fields: &[(String, String)]) {
        for (name, value) in fields {
            if names::is_of_a_credential(name) {
                self.learn_named(name, value);
            }
        }
    }

    fn learn_written(&mut self, name: &str, value: &str) {
        if looks_random(value)
            && names::is_of_a_credential(name)
            && !harmless::is_field(name, value, || harmless::open_object(name))
        {
            self.learn_field(value.trim_start_matches("Bearer "));
        }
    }

    /// Unlike other fields, it may have spaces.
    pub fn learn_password(&mut self, password: &str) {
        match is_ordinary(password) {
            true => self.learn_word(password),
            false => self.learn_value(password),
        }
    }

    /// It may as well be a label, as in a site's translations.
    fn learn_field(&mut self, value: &str) {
        if stands_out(value) && !value.contains(char::is_whitespace) {
            self.learn_value(value);
        }
    }

    fn learn_header(&mut self, name: &str, value: &str) {
        // Chrome joins repeated headers with newlines.
        for line in value.lines() {
            match name {
                "cookie" => line.split(';').for_each(|pair| self.learn_pair(pair)),
                "set-cookie" => self.learn_pair(line.split(';').next().unwrap_or(line)),
                "sec-websocket-protocol" => {
                    let words = line.split([',', ' ']);
                    let tokens = words.filter(|word| word.len() >= 32 && !word.contains("graphql"));
                    tokens.for_each(|token| self.learn_value(token));
                }
                _ if names::is_sensitive(name) => self.learn_authorization(line),
                _ => {}
            }
        }
    }

    /// A bare token, or a scheme and a token, or a scheme and `name="value"` pairs.
    fn learn_authorization(&mut self, value: &str) {
        let (scheme, token) = value.split_once(' ').unwrap_or(("", value));
        let token = token.trim();
        self.learn_value(token);
        for (_, value) in token.split(',').filter_map(|pair| pair.split_once('=')) {
            self.learn_field(value.trim_matches('"'));
        }
        if scheme.eq_ignore_ascii_case("basic")
            && let Ok(Ok(login)) = STANDARD.decode(token).map(String::from_utf8)
            && let Some((user, password)) = login.split_once(':')
        {
            self.learn_value(&login);
            self.learn_password(if password.is_empty() { user } else { password });
        }
    }

    fn learn_pair(&mut self, pair: &str) {
        let (name, value) = pair.split_once('=').unwrap_or(("", pair));
        self.learn_cookie(name.trim(), value.trim());
    }

    fn learn_cookie(&mut self, name: &str, value: &str) {
        if value.is_empty() {
            return;
        }
        if !name.is_empty() {
            let (name, value) = (name.into(), value.into());
            self.see(Known::Cookie { name, value });
        }
        let value = value.trim_matches('"');
        if names::is_of_a_credential(name) || stands_out(value) {
            self.learn_value(value);
        } else if names::is_sensitive(name) && !short::is_place(value) {
            self.learn_word(value);
        } else if !short::is_setting(value) {
            self.see(Known::CookieWord(value.into()));
        }
    }

    fn learn_value(&mut self, value: &str) {
        if value.len() < SHORTEST_ANYWHERE {
            self.learn_word(value);
        } else if !short::is_commonplace(value) && value != MASK {
            self.see(Known::Value(value.into()));
        }
    }

    fn learn_word(&mut self, word: &str) {
        if !short::is_commonplace(word) {
            self.see(Known::Word(word.into()));
        }
    }

    fn see(&mut self, credential: Known) {
        self.sightings += 1;
        if self.known.insert(credential, self.sightings).is_some() {
            return;
        }
        self.mask = None;
        if self.known.len() > MAX_KNOWN {
            let mut times: Vec<u64> = self.known.values().copied().collect();
            let (_, &mut oldest_kept, _) = times.select_nth_unstable(MAX_KNOWN / 4);
            self.known.retain(|_, seen| *seen >= oldest_kept);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn mask_after(headers: Value) -> Arc<Mask> {
        let mut credentials = Credentials::default();
        credentials.learn_from_event(&json!({"headers": headers}));
        credentials.mask()
    }

    #[test]
    fn credentials_go_and_the_rest_stays() {
        let mask = mask_after(json!({
            "Cookie": "theme=midnight; back=%2Fada%2Fnotes; sid=hunter2x",
            "Set-Cookie": "zone=Europe/Oslo; Expires=Thu, 01 Jan 2099; Domain=shop.example",
            "Access-Control-Allow-Credentials": "always",
        }));
        for text in [
            "Authorization: Bearer hunter2",
            "  set-cookie: a=hunter2; Path=/",
            r#"{"user": "é", "accessToken": "hun\"ter2"}"#,
            r#"{"body": "{\"password\":\"hunter2\"}"}"#,
            "GET /a?x=1&api_key=hunter2&y=2",
            "user=me&user[password]=hunter2",
            "name=\"pwd\"\r\n\r\nhunter2\r\n",
            r#"<input name="csrf_token" type="hidden" value="hunter2">"#,
            r#"<meta content="hunter2" name="csrf-token">"#,
            "<input type=hidden value=hunter2 id=a name=_wpnonce>",
            "<body data-csrf='hunter2'>",
            "https://me:hunter2@host/",
            r#"{user: "me", api_key: "a, hunter2"}"#,
            r#"{"pin":"hunter2"}"#,
            r#"<w:Password Type="text">hunter2</w:Password>"#,
            "<sessionId><![CDATA[hunter2]]></sessionId>",
            r#"{"query": "mutation { login(password: \"hunter2\") }"}"#,
            "page_token=1&page_access_token=hunter2",
            "your session is hunter2x",
        ] {
            let masked = mask.all(text.into());
            assert!(
                masked.contains(MASK) && !masked.contains("ter2"),
                "{masked}"
            );
        }
        let plain = "Content-Type: text/plain\n{\"author\": \"me\"} at midnight in Europe/Oslo, \
                     always shop.example/ada/notes?side=left&pageToken=abc \
                     {spin: 1, max_tokens: 5} <NextToken>abc</NextToken>";
        assert_eq!(mask.all(plain.into()), plain);
    }

    #[test]
    fn what_is_only_named_like_a_credential_stays() {
        let shown = |text: &str| {
            let mut credentials = Credentials::default();
            credentials.learn_from_data(&text.into());
            credentials.learn_from_data(&serde_json::from_str(text).unwrap_or_default());
            credentials.learn_from_sent(text.as_bytes());
            credentials.mask().all(text.into())
        };
        for text in [
            r#"[{"token":"STRING_LITERAL"},{"token":"Hello"},{"token":"openParen"},{"token":"+"}]"#,
            r#"{"pagination": {"links": {}, "size": 5, "token": "pg9Zx81LmQw2"}}"#,
            r#"{"token_type":"Bearer","tokenName":"ci","password_changed_at":"2027-01-01"}"#,
            r#"{"token_endpoint":"https://a.test/t","token_url":"/t","token_count":"12"}"#,
            "/shop?code=SUMMER2027&key=PROJ-1234&max_tokens=100",
        ] {
            assert_eq!(shown(text), text);
        }
        for text in [
            r#"{"token":"qZxKvbTrLw"}"#,
            r#"{"token":"zxkqwhdmncbvlaksjdh"}"#,
            r#"{"access_token":"zxk"}"#,
            r#"{"paging":{"size":1},"token":"zxk81"}"#,
            r#"{"paging":{"access_token":"zxk81"}}"#,
            r#"{"password_confirmation":"zxk","secret_key":"zxk","password_reset_url":"/zxk"}"#,
            "  token: zxk",
            "/done?code=zxk12345&state=1",
            "/oauth/done?code=zxk12345",
            "/map?key=zxk4Fj7Gk1Hl",
        ] {
            assert!(!shown(text).to_lowercase().contains("zxk"), "{text}");
        }
    }

    #[test]
    fn json_with_a_masked_number_is_still_json() {
        let mask = mask_after(json!({"Cookie": "last=100234"}));
        let text = r#"{"a": 100234, "b": [100234,-100234.5], "c": "[100234, 1]", "pin": 12}"#;
        let masked: Value = serde_json::from_str(&mask.all(text.into())).unwrap();
        let expected = json!({"a": MASK, "b": [MASK, MASK], "c": "[[masked], 1]", "pin": MASK});
        assert_eq!(masked, expected);
    }

    #[test]
    fn a_plain_cookie_is_hidden_beside_its_name() {
        let mask = mask_after(json!({"Cookie": "a=1; theme=dark"}));
        for (text, masked) in [
            ("a=1; theme=dark", "a=[masked]; theme=[masked]"),
            (r#"{"theme": "dark"}"#, r#"{"theme": "[masked]"}"#),
            (
                r#"{"name":"a","value":"1"}"#,
                r#"{"name":"a","value":"[masked]"}"#,
            ),
            ("data=1 a=12 a dark theme", "data=1 a=12 a dark theme"),
        ] {
            assert_eq!(mask.values(text), masked);
        }
    }

    #[test]
    fn a_value_is_hidden_however_it_is_spelled_or_cut() {
        let mask = mask_after(json!({
            "Cookie": "plain=s%3A0123456789abcdef/ZYX",
            "Authorization": format!("Basic {}", STANDARD.encode("ada:open-sesame")),
        }));
        for (text, masked) in [
            ("s:0123456789abcdef/ZYX", MASK),
            ("?q=s%3A0123456789abcdef%2FZYX", "?q=[masked]"),
            (r"s:0123456789abcdef\/ZYX", MASK),
            ("at /s:0123456789… and", "at /[masked]… and"),
            ("…9abcdef/ZYX and", "…[masked] and"),
            ("open-sesame!", "[masked]!"),
        ] {
            assert_eq!(mask.values(text), masked);
        }
        for lead in ["", "a", "ab"] {
            let encoded = STANDARD.encode(format!("{lead}s:0123456789abcdef/ZYX"));
            // A group of four at each end may hold other bytes too.
            assert!(mask.values(&encoded).len() <= MASK.len() + 8);
        }
    }

    #[test]
    fn a_flood_of_new_values_spares_one_that_is_in_use() {
        let mut credentials = Credentials::default();
        for number in 0..3 * MAX_KNOWN {
            credentials.learn_header("cookie", "id=lasting-1234");
            credentials.learn_header("x-signature", &format!("passing-{number}"));
        }
        assert!(credentials.known.len() <= MAX_KNOWN);
        assert_eq!(credentials.mask().values("lasting-1234"), MASK);
    }
}
