//! Tells a credential by the name or the syntax that it comes with.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use repld_sandbox::TOKEN_PREFIXES;

use super::{MASK, harmless};

const NAME: &str = concat!(
    r"[\w.\[\]-]*(?:passw(?:or)?d|passphrase|pwd|secret|token|authorization|api[-_]?key",
    r"|access[-_]?key|private[-_]?key|[cx]srf|sess(?:ion)?[-_]?id|credential|signature|jwt|cookie)",
    r"[\w.\[\]-]*|pass|pw|sid|session|auth|DIGITS",
    r"|_wpnonce|sesskey|form_key|fb_dtsg",
);
/// How the name of a field that holds a credential ends. JavaScript reads this pattern too.
pub const NAME_ENDING: &str = concat!(
    r"(?:passw(?:or)?d\d?|passphrase|secret|token|authorization|[cx]srf|sess(?:ion)?[-_]?id|jwt",
    r"|(?:api|access|private|secret)[-_]?key|_wpnonce|sesskey|form_key|fb_dtsg)\]?"
);
/// Names of secrets that may be given as numbers.
const DIGITS: &str = r"(?:\w+[-_])?(?:pin(?:[-_]?code)?|passcode|password|otp|cv[vc])";

const IN_JSON: &str =
    r#""(?<name>NAME)" *: *"(?:(?:bearer|basic) )?(?<value>(?:ANY"\\END|\\ANY\nEND)+)""#;
const IN_QUERY: &str = r#"(?:^|[?&#;\s"])(?<name>NAME)=(?<value>(?:ANY&;\s"'<\\END|\\\w)+)"#;
const IN_OBJECT: &str =
    r#"[{,(]\s*(?<name>NAME) *: *"(?:(?:bearer|basic) )?(?<value>(?:ANY"\\END|\\ANY\nEND)+)""#;
/// Such as an argument in a GraphQL query.
const IN_QUOTED_OBJECT: &str = r#"(?:[{,(\s]|\\n)(?<name>NAME) *: *\\"(?<value>ANY"\\END+)"#;
const IN_MULTIPART: &str = r#"name="(?<name>NAME)"\r?\n\r?\n(?<value>ANY\r\nEND+)"#;
/// Hidden fields and `<meta>` in HTML.
const IN_TAG: &str =
    r#"name=["']?(?<name>NAME)["']?\sANY<>END*?(?:value|content)=["']?(?<value>ANY"'>\sEND+)"#;
const IN_TAG_BEFORE_NAME: &str =
    r#"(?:value|content)=["']?(?<value>ANY"'<>\sEND+)ANY<>END*?\sname=["']?(?<name>NAME)["'\s/>]"#;
const IN_ATTRIBUTE: &str = r#"\sdata-(?<name>[\w-]*(?:token|[cx]srf))=["'](?<value>ANY"'<>\sEND+)"#;
/// No name has a hyphen, as those of HTML's custom elements do.
const IN_XML: &str = concat!(
    r"<(?:\w+:)?(?<name>\w*(?:passw(?:or)?d|passphrase|secret|token|(?:api|access|private)_?key",
    r"|session_?id))(?:\sANY<>END*)?>(?:<!\[CDATA\[)?(?<value>ANY<END+?)(?:\]\]>)?</",
);
/// A map's entry, and a property as Chrome describes it.
const IN_PAIR: &str = concat!(
    r#"(?:\[|"name":)"(?<name>NAME)",(?:"value":)?\{?(?:"type":"string",)?(?:"value":)?"#,
    r#""(?<value>ANY"\\END+)"[\]},]"#,
);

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

/// In each, the group `value` is the secret, unless [`is_secret`] finds otherwise.
static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    [
        // Header lines.
        r"(?m)^ *(?<header>NAME): (?:(?:bearer|basic|token) )?(?<value>ANY\nEND+)",
        // JSON, also inside a JSON string.
        IN_JSON,
        r#"\\"(?<name>NAME)\\" *: *\\"(?<value>ANY"\\END+)"#,
        r#"[{,]\s*\\?"?(?:DIGITS)\\?"? *: *(?<value>\d+)"#,
        // Objects, as the console and scripts write them.
        IN_OBJECT,
        IN_QUOTED_OBJECT,
        r"[{,]\s*(?<name>NAME) *: *'(?<value>ANY'\nEND+)'",
        // Queries, forms and cookies.
        IN_QUERY,
        r#"[?&#](?:(?<label>code|key)|sig)=(?<value>ANY&\s"'<END{8,})"#,
        IN_MULTIPART,
        IN_XML,
        IN_TAG,
        IN_TAG_BEFORE_NAME,
        IN_ATTRIBUTE,
        r"://ANY/:@\sEND+:(?<value>ANY/@\sEND+)@",
        r"\bbearer (?<value>[\w.~+/=-]{8,})",
        r"(?<value>\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    ]
    .map(compile)
    .into()
});
static SENSITIVE: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"^(?:NAME|[\w-]*-(?:auth|session|authentication|subscription-key)(?:-key)?)$")
});
/// Stricter: `token_type` and `secret_name` are about a credential, and are none.
static OF_A_CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| compile(&format!("{NAME_ENDING}$")));
static JSON_FIELD: LazyLock<Regex> = LazyLock::new(|| compile(IN_JSON));
/// Those of the [`PATTERNS`] that are sure enough to learn a value from.
static FIELDS: LazyLock<[Regex; 7]> = LazyLock::new(|| {
    [
        IN_JSON,
        IN_QUERY,
        IN_QUOTED_OBJECT,
        IN_MULTIPART,
        IN_XML,
        IN_TAG,
        IN_TAG_BEFORE_NAME,
    ]
    .map(compile)
});
static PAIR: LazyLock<Regex> = LazyLock::new(|| compile(IN_PAIR));
/// A token that its issuer has marked, or else a name that starts like one.
static MARKED: LazyLock<Regex> = LazyLock::new(|| {
    // Any JSON in Base64 starts so, as many cursors do. A JWT is among the `PATTERNS`.
    let marks = TOKEN_PREFIXES.iter().filter(|mark| **mark != "eyJ");
    let marks = marks.copied().collect::<Vec<_>>().join("|");
    compile(&format!(r"\b(?-i:{marks})(?<marked>[\w-]{{16,}})"))
});
/// A place in a list is called a token too, and an agent needs it to get the next page.
static PAGING: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        "(?:page|paging|pagination|cursor|continuation|continue|next|prev|previous|skip",
        "|(?:^|next[-_]?)sync)[-_]?token"
    ))
});

pub fn is_sensitive(name: &str) -> bool {
    let is_policy = name.to_lowercase().starts_with("access-control-");
    !is_policy && SENSITIVE.is_match(&PAGING.replace(name, ""))
}

pub fn is_of_a_credential(name: &str) -> bool {
    OF_A_CREDENTIAL.is_match(&PAGING.replace(name, ""))
}

/// The names and values of credentials in JSON, XML, GraphQL, a query or a form.
pub fn credentials_in(text: &str) -> impl Iterator<Item = (&str, &str)> {
    FIELDS
        .iter()
        .flat_map(move |pattern| pattern.captures_iter(text))
        .filter(|found| is_secret(text, found))
        .filter_map(name_and_value)
        .filter(|(name, _)| is_of_a_credential(name))
}

fn name_and_value(field: Captures<'_>) -> Option<(&str, &str)> {
    Some((field.name("name")?.as_str(), field.name("value")?.as_str()))
}

/// Each name with the string that follows it, which may as well be the next name of a list.
pub fn pairs_in(json: &str) -> impl Iterator<Item = (&str, &str)> {
    PAIR.captures_iter(json).filter_map(name_and_value)
}

pub fn mask(text: String) -> String {
    PATTERNS.iter().chain([&*MARKED]).fold(text, mask_matches)
}

/// Unlike the words of `sk-fading-circle` or `npm_package_version`.
fn has_random_part(text: &str) -> bool {
    let is_random = |part: &str| part.len() >= 12 && !part.bytes().all(|b| b.is_ascii_lowercase());
    text.split(['-', '_']).any(is_random)
}

/// One pass, for text that may be large.
pub fn mask_in_json(text: String) -> String {
    mask_matches(text, &JSON_FIELD)
}

/// Whether what a pattern has found in `text` is a credential after all.
fn is_secret(text: &str, found: &Captures<'_>) -> bool {
    let value = found.name("value").unwrap_or(found.get_match());
    if let Some(name) = found.name("name") {
        let parent = || harmless::open_object(&text[..name.start()]);
        is_sensitive(name.as_str()) && !harmless::is_field(name.as_str(), value.as_str(), parent)
    } else if let Some(header) = found.name("header") {
        is_sensitive(header.as_str())
    } else if found.name("label").is_some() {
        !harmless::is_label(&text[..value.start()], value.as_str(), &text[value.end()..])
    } else {
        let marked = found.name("marked");
        marked.is_none_or(|rest| has_random_part(rest.as_str()))
    }
}

fn mask_matches(text: String, pattern: &Regex) -> String {
    let hide = |found: &Captures<'_>| {
        let whole = found.get_match();
        let value = found.name("value").unwrap_or(whole);
        if !is_secret(&text, found) {
            return whole.as_str().to_owned();
        }
        let before = &text[whole.start()..value.start()];
        format!("{before}{MASK}{}", &text[value.end()..whole.end()])
    };
    match pattern.replace_all(&text, hide) {
        Cow::Owned(masked) => masked,
        Cow::Borrowed(_) => text,
    }
}
