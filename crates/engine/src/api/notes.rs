//! What repld has to say in a reply, apart from the program's output.
//!
//! A front that says some things in its own way picks notes by [`Topic`], and spells their
//! [`Hint`]s. It never looks at their words.

use serde::{Deserialize, Serialize};

use super::hints::{Hint, Spelling};

/// Words with hints among them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Text(Vec<Piece>);

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Piece {
    Words(String),
    Hint(Hint),
}

/// Joins strings, hints and other texts into a [`Text`].
macro_rules! text {
    ($($part:expr),+ $(,)?) => {
        $crate::api::Text::default()$(.then($part))+
    };
}
pub(crate) use text;

impl Text {
    pub fn then(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self
    }

    pub fn spell(&self, spelling: Spelling) -> String {
        let mut spelled = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Words(words) => spelled += words,
                Piece::Hint(hint) => spelled += &spelling(hint),
            }
        }
        spelled
    }
}

impl From<String> for Text {
    fn from(words: String) -> Self {
        Self(vec![Piece::Words(words)])
    }
}

impl From<&str> for Text {
    fn from(words: &str) -> Self {
        words.to_owned().into()
    }
}

impl From<Hint> for Text {
    fn from(hint: Hint) -> Self {
        Self(vec![Piece::Hint(hint)])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Topic {
    /// Why the request was not carried out.
    Error,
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    pub topic: Topic,
    pub text: Text,
    /// Lines that the note introduces, which are not our own words.
    quoted: Option<String>,
}

impl Note {
    pub fn new(topic: Topic, text: impl Into<Text>) -> Self {
        Self {
            topic,
            text: text.into(),
            quoted: None,
        }
    }

    pub fn quoting(self, lines: impl Into<String>) -> Self {
        Self {
            quoted: Some(lines.into()),
            ..self
        }
    }

    /// Square brackets set our words apart from the program's. An error stands alone, and an event
    /// has brackets of its own.
    pub fn spell(&self, spelling: Spelling) -> String {
        let text = self.text.spell(spelling);
        match (self.topic, &self.quoted) {
            (Topic::Error | Topic::Event, _) => text,
            (_, None) => format!("[{text}]"),
            (_, Some(lines)) => format!("[{text}]\n{lines}"),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Notes(Vec<Note>);

impl Notes {
    pub fn add(&mut self, topic: Topic, text: impl Into<Text>) {
        self.0.push(Note::new(topic, text));
    }

    /// Adds a note on no particular topic.
    pub fn say(&mut self, text: impl Into<Text>) {
        self.add(Topic::Other, text);
    }

    pub fn put_first(&mut self, earlier: Self) {
        self.0.splice(..0, earlier.0);
    }

    /// Removes those on this topic, and returns them.
    pub fn take(&mut self, topic: Topic) -> Vec<Note> {
        self.0.extract_if(.., |note| note.topic == topic).collect()
    }

    pub fn spell(&self, spelling: Spelling) -> Vec<String> {
        self.0.iter().map(|note| note.spell(spelling)).collect()
    }
}

impl Extend<Note> for Notes {
    fn extend<I: IntoIterator<Item = Note>>(&mut self, notes: I) {
        self.0.extend(notes);
    }
}

impl IntoIterator for Notes {
    type Item = Note;
    type IntoIter = std::vec::IntoIter<Note>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl From<Note> for Notes {
    fn from(note: Note) -> Self {
        Self(vec![note])
    }
}
