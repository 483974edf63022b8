//! How one client is named to another.

use crate::clients::Caller;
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
