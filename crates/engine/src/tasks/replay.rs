//! What it takes to run a cell again, beside its code.

use std::collections::BTreeSet;

use repld_sandbox::looks_secret;
use repld_session::{Cause, Fact};

use crate::api::PastAnswer;

/// A loop may ask or pull without end. Past this, an export asks again or says what it lacks.
const MAX_BYTES: u64 = 1 << 20;
const MOST_OF_THE_END: usize = 8;

#[derive(Default)]
pub struct Replay {
    is_parallel: bool,
    facts: Vec<Fact>,
    answers: Vec<PastAnswer>,
    /// The secrets that the session's environment had. They never leave the daemon.
    credentials: BTreeSet<String>,
    bytes: u64,
    facts_of_the_end: usize,
}

impl Replay {
    pub fn mark_parallel(&mut self) {
        self.is_parallel = true;
    }

    pub fn is_parallel(&self) -> bool {
        self.is_parallel
    }

    pub fn add_fact(&mut self, fact: Fact) {
        if let Fact::Environment(variables) = fact {
            let variables = variables.into_iter();
            let secrets = variables.filter(|(name, value)| looks_secret(name, value));
            return self.credentials.extend(secrets.map(|(_, value)| value));
        }
        let size = serde_json::to_string(&fact).map_or(0, |json| json.len());
        let has_room = self.make_room(size);
        // These come last, and without them the cell's other facts are of no use.
        if is_of_the_end(&fact) && self.facts_of_the_end < MOST_OF_THE_END {
            self.facts_of_the_end += 1;
            self.facts.push(fact);
        } else if has_room {
            self.facts.push(fact);
        }
    }

    pub fn facts(&self) -> &[Fact] {
        &self.facts
    }

    pub fn credentials(&self) -> &BTreeSet<String> {
        &self.credentials
    }

    pub fn add_answer(&mut self, answer: PastAnswer) {
        if self.make_room(answer.prompt.len() + answer.text.as_ref().map_or(0, String::len)) {
            self.answers.push(answer);
        }
    }

    pub fn answers(&self) -> &[PastAnswer] {
        &self.answers
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes.min(MAX_BYTES)
    }

    /// Once one thing has been refused all later ones are, so that none takes another's place.
    fn make_room(&mut self, size: usize) -> bool {
        self.bytes += (size + size_of::<Fact>()) as u64;
        self.bytes <= MAX_BYTES
    }
}

fn is_of_the_end(fact: &Fact) -> bool {
    if let Fact::Left(state) = fact {
        return !matches!(state.cause, Cause::Found(_));
    }
    matches!(
        fact,
        Fact::Stopped(_)
            | Fact::Disturbed(_)
            | Fact::Steered(_)
            | Fact::Unfinished { .. }
            | Fact::UntypedLines(_)
    )
}
