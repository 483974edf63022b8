//! The Agent Skill, which tells an agent when to use repld and how.

use std::hash::Hasher;

const TEXT: &str = include_str!("../../../plugin/skills/repld/SKILL.md");
const SEAL: &str = "\n<!-- `repld init` updates this file, unless you edit it. Checksum:";

/// The text, and a last line by which a later release can tell that nobody has changed it.
fn sealed(text: &str) -> String {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(text.as_bytes());
    format!("{text}{SEAL} {:016x} -->\n", hasher.finish())
}

/// `None` if the file is the user's work.
pub(crate) fn update(old: &str) -> Option<String> {
    let old = old.replace("\r\n", "\n");
    let is_untouched = old
        .rsplit_once(SEAL)
        .is_some_and(|(text, _)| sealed(text).trim_end() == old.trim_end());
    (is_untouched || old.trim().is_empty()).then(|| sealed(TEXT))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_release_s_text_is_replaced_unless_it_was_edited() {
        let old = sealed("Older advice.\n");
        assert_eq!(update(&old), Some(sealed(TEXT)));
        assert_eq!(update(&old.replace('\n', "\r\n")), Some(sealed(TEXT)));
        assert_eq!(update(&old.replace("Older", "My")), None);
        assert_eq!(update(&format!("{old}More.\n")), None);
    }
}
