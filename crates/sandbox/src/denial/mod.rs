//! Tells from a program's output that it ran into the sandbox, and which flag would allow that.

mod files;
mod network;

use crate::Sandbox;
use crate::needs::r;

/// What the sandbox did, and the narrowest flag that would change it.
struct Denial {
    what: String,
    flag: Option<String>,
}

impl Denial {
    fn new(what: impl Into<String>, flag: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            flag: Some(flag.into()),
        }
    }

    fn for_good(what: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            flag: None,
        }
    }
}

fn shows(text: &str, signs: &[&str]) -> bool {
    signs.iter().any(|sign| text.contains(sign))
}

impl Sandbox {
    /// Whether [`Self::explain_denial`] would look at the disk.
    pub fn may_be_denied_a_file(output: &str) -> bool {
        files::shows_a_failure(output)
    }

    /// What to tell the agent when a program's output shows that it ran into this sandbox.
    /// Code that has succeeded may print anything, so a mere word in its output is no sign.
    pub fn explain_denial(&self, output: &str, has_succeeded: bool) -> Option<String> {
        let guess = || {
            self.explain_variable(output)
                .or_else(|| files::guess(self, output))
        };
        let Denial { what, flag } = files::explain(self, output)
            .or_else(|| network::explain(&self.policy.network, output))
            .or_else(|| (!has_succeeded).then(guess).flatten())?;
        Some(match flag {
            None => what,
            Some(flag) if self.policy.is_from_codex && !flag.starts_with("--pass-env") => {
                format!("{what}. Only a person can allow it, in Codex's settings or with {flag}")
            }
            Some(flag) => format!("{what}. Only a person can allow it, with {flag}"),
        })
    }

    fn explain_variable(&self, output: &str) -> Option<Denial> {
        let mut withheld = r::withheld(self);
        withheld.extend(self.withheld().cloned());
        let is_in_name = |character: char| character.is_alphanumeric() || character == '_';
        let mut words = output.split(|character| !is_in_name(character));
        let name = words.find(|word| withheld.iter().any(|name| name == word))?;
        Some(Denial::new(
            format!("the sandbox denied this, if it needs the variable {name}: it may be a secret"),
            format!("--pass-env {name}"),
        ))
    }
}
