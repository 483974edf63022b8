//! What an export has in place of a session. It gets only the definitions that it uses.
//!
//! They share the cells' namespace, so each imports what it needs inside itself.

use std::collections::BTreeSet;
use std::slice;

use super::syntax::{self, Uses, span};

const FILES: [&str; 7] = [
    include_str!("surroundings.py"),
    include_str!("prompts.py"),
    repld_session::DIGEST_IN_PYTHON,
    include_str!("recorded.py"),
    include_str!("background.py"),
    include_str!("magics.py"),
    include_str!("figures.py"),
];

struct Definition {
    name: String,
    text: &'static str,
    needs: BTreeSet<String>,
}

pub struct StandIns(Vec<Definition>);

impl StandIns {
    pub fn read() -> Self {
        let mut definitions = Vec::new();
        for file in FILES {
            for statement in syntax::parse(file).iter().filter(|it| !it.is_if_stmt()) {
                let mut uses = Uses::of(slice::from_ref(statement));
                if let Some(name) = uses.binds.pop_first().filter(|it| it != "TYPE_CHECKING") {
                    definitions.push(Definition {
                        name,
                        text: &file[span(statement)],
                        needs: uses.needs,
                    });
                }
            }
        }
        Self(definitions)
    }

    pub fn names(&self) -> BTreeSet<String> {
        self.0.iter().map(|it| it.name.clone()).collect()
    }

    /// With those that they use in turn, each of which comes earlier than its user.
    pub fn definitions(&self, mut wanted: BTreeSet<String>) -> Vec<String> {
        let mut texts = Vec::new();
        for definition in self.0.iter().rev() {
            if wanted.contains(&definition.name) {
                texts.push(definition.text.to_owned());
                wanted.extend(definition.needs.iter().cloned());
            }
        }
        if texts.iter().any(|text| text.contains("Any")) {
            texts.push("from typing import Any".into());
        }
        texts.reverse();
        texts
    }
}
