//! Tells what is only named like a credential: a fact about one, a lexer's token, a place in a
//! list, a coupon. Cookies and headers are not judged here.

use std::sync::LazyLock;

use regex::Regex;

use super::LONGEST_IDENTIFIER;

/// How far from a value the rest of its object or URL is looked for.
const NEARBY: usize = 300;
/// The last words of names such as `token_type` and `passwordChangedAt`.
const FACTS: &str = "at on in date time timestamp expires expiry expiration ttl lifetime age days \
    seconds count length size limit usage used type kind format method algorithm alg version name \
    label title description symbol scope scopes endpoint issuer domain status enabled required \
    changed created updated expired valid policy strength tokenizer";

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static LAST_WORD: LazyLock<Regex> = LazyLock::new(|| compile(r"([A-Z]?[a-z]+|[A-Z]+)\]?$"));
/// Other addresses, such as a `password_reset_url`, let their holder in.
static ENDPOINT: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i-u)^(?:token|authorization)[-_]?ur[il]$"));
/// A name that was found in a page's markup begins with what stood before it.
static BARE_TOKEN: LazyLock<Regex> = LazyLock::new(|| compile(r#"(?i-u)(?:^|["'{,\s])token$"#));
static WORD: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^(?:[A-Z]{0,14}|[A-Z]?[a-z]{1,14}(?:[A-Z][a-z]{2,14})*)$"));
static PAGING_OBJECT: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"(?i-u)^_?(?:pag(?:ination|ing|er|e_?info)|cursors?|continuation|next(?:_?page)?)$")
});
static OPEN_OBJECT: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"((?-u:\w)+)\\?["']? *: *\{(?:[^{}]|\{[^{}]*\})*$"#));
static OF_A_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"(?i-u)[?&#](?:state|client_id)=|\b(?:o?auth|callback|login|signin|reset|verify)\b")
});

/// `parent` gives the name of the object that has this field.
pub fn is_field<'a>(name: &str, value: &str, parent: impl FnOnce() -> &'a str) -> bool {
    match BARE_TOKEN.is_match(name) {
        true => is_words(value) || is_paging(parent()),
        false => is_fact(name, value),
    }
}

pub fn is_paging(object: &str) -> bool {
    PAGING_OBJECT.is_match(object)
}

/// The name of the innermost object that is open where `text` ends.
pub fn open_object(text: &str) -> &str {
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(NEARBY))..];
    let name = OPEN_OBJECT.captures(end).and_then(|found| found.get(1));
    name.map_or("", |name| name.as_str())
}

fn is_fact(name: &str, value: &str) -> bool {
    let last = LAST_WORD.captures(name).map(|last| last[1].to_lowercase());
    let is_count = last.as_deref() == Some("tokens") && value.parse::<u32>().is_ok();
    let names_a_fact = last.is_some_and(|last| FACTS.split(' ').any(|fact| fact == last));
    is_count || names_a_fact || ENDPOINT.is_match(name)
}

/// Such as `Hello`, `STRING_LITERAL`, `openParen` and `+=`.
fn is_words(value: &str) -> bool {
    let core = value.trim_matches(|c: char| !c.is_ascii_alphanumeric());
    value.len() <= LONGEST_IDENTIFIER && core.split(['_', ' ']).all(|word| WORD.is_match(word))
}

/// Whether a URL's `code` or `key` is one that people made up, such as `SUMMER2027` or `PROJ-1234`,
/// and has no part in a login. `before` and `after` are the text around it.
pub fn is_label(before: &str, value: &str, after: &str) -> bool {
    let is_turn = |&[one, next]: &[u8; 2]| {
        let is_in_word = one.is_ascii_alphanumeric() && next.is_ascii_alphanumeric();
        is_in_word && one.is_ascii_digit() != next.is_ascii_digit()
            || one.is_ascii_lowercase() && next.is_ascii_uppercase()
    };
    let turns = value
        .as_bytes()
        .array_windows()
        .filter(|pair| is_turn(pair));
    if value.len() >= LONGEST_IDENTIFIER || turns.count() > 2 {
        return false;
    }
    let is_in_url = |c: &char| !c.is_whitespace() && *c != '"';
    let start = before.chars().rev().take(NEARBY).take_while(is_in_url);
    let start = &before[before.len() - start.map(char::len_utf8).sum::<usize>()..];
    let end: String = after.chars().take(NEARBY).take_while(is_in_url).collect();
    !OF_A_LOGIN.is_match(start) && !OF_A_LOGIN.is_match(&end)
}
