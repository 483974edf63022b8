//! How one client is named to another.

use crate::clients::Caller;
use crate::tasks::{Deed, Task};
use crate::words::clip;

pub fn name_of(client: &Caller) -> String {
    let name = repld_output::clean(clip(client.hello().name(), 64).as_bytes());
    if client.front().is_person() {
        format!("the person in the {name}")
    } else {
        name
    }
}

/// What to call `other` when speaking to `reader`.
pub fn name_for(other: &Caller, reader: &Caller) -> String {
    let name = name_of(other);
    if name == name_of(reader) {
        format!("another {name} client")
    } else {
        name
    }
}

/// What clients other than the reader did to the task.
pub fn deeds(task: &Task, reader: &Caller) -> Option<String> {
    let is_another = |doer: &Caller| doer.reader() != reader.reader();
    deeds_of(task, |doer| {
        is_another(doer).then(|| name_for(doer, reader))
    })
}

/// What clients other than its owner did to the task. Those without a name are left out.
pub fn deeds_of(task: &Task, name: impl Fn(&Caller) -> Option<String>) -> Option<String> {
    let mut told = Vec::new();
    for (deed, doer) in task.deeds() {
        let Some(name) = name(doer) else {
            continue;
        };
        told.push(match deed {
            Deed::Cancelled => format!("cancelled by {name}"),
            Deed::Answered => format!("answered by {name}"),
            Deed::EndedSession => format!("asked for by {name}"),
        });
    }
    (!told.is_empty()).then(|| told.join("; "))
}
