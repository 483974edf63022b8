//! Reads a body as text.

use encoding_rs::Encoding;

/// Gives the bytes back if they are not text. UTF-8 is tried first, since Chrome has already
/// converted some bodies.
pub fn decode(body: Vec<u8>, content_type: &str) -> Result<String, Vec<u8>> {
    let body = match String::from_utf8(body) {
        Ok(text) => {
            return Ok(text
                .strip_prefix('\u{feff}')
                .map(Into::into)
                .unwrap_or(text));
        }
        Err(error) => error.into_bytes(),
    };
    match encoding(&content_type.to_lowercase()).map(|encoding| encoding.decode(&body)) {
        Some((text, _, false)) => Ok(text.into_owned()),
        _ => Err(body),
    }
}

fn encoding(content_type: &str) -> Option<&'static Encoding> {
    let mut parts = content_type.split(';').map(str::trim);
    // Some servers name a charset for everything, pictures included.
    parts.next().filter(|mime| {
        mime.starts_with("text/")
            || ["json", "xml", "javascript", "urlencoded"]
                .iter()
                .any(|end| mime.ends_with(end))
    })?;
    Encoding::for_label(
        parts
            .find_map(|part| part.strip_prefix("charset="))?
            .trim_matches('"')
            .as_bytes(),
    )
}
