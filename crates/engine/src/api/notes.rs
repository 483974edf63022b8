//! A reply's notes. A front that says some things in its own way picks notes by topic, never by their wording.

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Notes(Vec<(Topic, String)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Topic {
    /// Where the task stands, which its summary also says.
    Standing,
    /// The task waits for a person.
    Gate,
    /// One of the reply's events.
    Event,
    /// Why the output may not be what was expected.
    Warning,
    Other,
}

impl Notes {
    pub fn add(&mut self, topic: Topic, note: String) {
        self.0.push((topic, note));
    }

    pub fn push(&mut self, note: String) {
        self.add(Topic::Other, note);
    }

    pub fn put_first(&mut self, earlier: Self) {
        self.0.splice(..0, earlier.0);
    }

    /// Removes those on this topic, and returns them.
    pub fn take(&mut self, topic: Topic) -> Vec<String> {
        self.0
            .extract_if(.., |(own, _)| *own == topic)
            .map(|(_, note)| note)
            .collect()
    }

    pub fn texts(&self) -> Vec<&str> {
        self.0.iter().map(|(_, note)| note.as_str()).collect()
    }
}

impl Extend<String> for Notes {
    fn extend<I: IntoIterator<Item = String>>(&mut self, notes: I) {
        notes.into_iter().for_each(|note| self.push(note));
    }
}

impl FromIterator<String> for Notes {
    fn from_iter<I: IntoIterator<Item = String>>(notes: I) -> Self {
        Self(notes.into_iter().map(|note| (Topic::Other, note)).collect())
    }
}
