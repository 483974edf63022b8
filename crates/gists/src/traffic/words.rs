//! Tells the words that programmers choose from those that are somebody's data.

/// Names that have digits, and are not ids.
pub const TERMS: &str = "2fa 3d 3ds a11y b2b b2c base32 base64 e2e ec2 fido2 h264 i18n \
                     ipv4 ipv6 k8s l10n md5 mp3 mp4 p2p route53 s3 saml2 sha1 sha256 sha512 u2f \
                     utf8 web3 x509";
/// Words that sites use in their paths, whatever else may be so named.
pub const COMMON: &str = "account accounts admin ajax all api app apps assets auth blog dashboard \
    data default docs edit explore files graphql groups home internal issues items list login \
    logout me my new org orgs private profile project projects public repo repos rest search \
    self settings shop site static team teams user users web workspaces";
/// Where a site keeps its own wording, looks and health, and none of the user's data.
pub const UPKEEP: &str = "analytics beacon build config health healthz heartbeat i18n icons \
    kernelspecs keymap l10n locale locales login logout manifest metrics ping plugins settings \
    telemetry theme themes token translations version";

pub fn is_among(words: &str, text: &str) -> bool {
    words.split_whitespace().any(|word| word == text)
}

/// `api` or a version, which the name of a resource follows.
pub fn is_prefix(text: &str) -> bool {
    text == "api" || is_version(text)
}

pub fn is_version(text: &str) -> bool {
    let rest = text
        .strip_prefix('v')
        .or(text.strip_prefix("oauth"))
        .unwrap_or_default();
    rest.starts_with(|c: char| c.is_ascii_digit())
        && rest.len() <= 7
        && rest.chars().filter(char::is_ascii_digit).count() <= 2
}

/// Whether a path segment or a key is somebody's data, not a name that a programmer chose.
pub fn is_data(text: &str) -> bool {
    let digits = text.chars().filter(char::is_ascii_digit).count();
    let has_odd_case = text.chars().filter(char::is_ascii_uppercase).count() > 5
        && text.contains(char::is_lowercase);
    text.chars().count() > 40
        || has_odd_case
        || text.contains(['@', '%', ' ', '='])
        || (digits > 0
            && !is_version(text)
            && !is_among(TERMS, text)
            && (digits > 2 || !text.starts_with(char::is_alphabetic)))
}
