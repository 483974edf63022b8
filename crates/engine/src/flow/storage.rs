//! What goes to disk, and when.

use repld_session::TaskId;

use crate::chores::Chores;
use crate::components::Components;
use crate::inbox::SessionRecord;

/// Ids are reserved on disk in blocks, so that none is used twice even after a crash.
const RESERVED_IDS: u64 = 200;

pub fn save(parts: &mut Components) {
    save_reserving(parts, RESERVED_IDS);
}

fn save_reserving(parts: &mut Components, ids: u64) {
    let reserved = TaskId(parts.tasks.next_id().0 + ids);
    let sessions = SessionRecord {
        live_sessions: parts.sessions.live().map(Into::into).collect(),
        awaiting_secrets: parts.invitations.save(),
    };
    parts.inbox.save(reserved, sessions);
}

pub fn is_unsaved(parts: &Components) -> bool {
    parts.inbox.is_unsaved() || parts.invitations.is_unsaved()
}

/// The file work that is due.
pub fn take_chores(parts: &mut Components) -> Chores {
    if parts.tasks.next_id() > parts.inbox.reserved_ids() {
        save(parts);
    }
    let mut chores = Chores::default();
    chores.append(parts.inbox.chores());
    chores.append(parts.tasks.chores());
    chores
}

/// Leaves on disk only what a later engine needs.
pub fn close(parts: &mut Components) {
    parts.inbox.release_seen_init_errors();
    save_reserving(parts, 0);
    parts.tasks.close(|task| parts.inbox.is_news(task));
}
