//! Works out a sandbox's layout. Each step may override those before it.

use std::path::{Path, PathBuf};

use super::tree::{Access, Entry, Layout};
use super::{home, names};
use crate::needs::{self, git};
use crate::paths::{self, Route};
use crate::{Sandbox, places};

pub struct Plan {
    pub layout: Layout,
    /// What has been protected, by the paths that lead to it.
    pub protected: Vec<PathBuf>,
    /// Links to make in the temp folder, each with its target.
    pub temp_links: Vec<(PathBuf, PathBuf)>,
}

/// It lacks what is protected deeper in the project, which takes a search.
pub fn plan(sandbox: &Sandbox) -> Plan {
    let mut layout = Layout::default();
    for root in sandbox.writable_roots() {
        layout.set(root, Access::Write);
    }
    home::close(&mut layout, sandbox);
    let needs = needs::open(&mut layout, sandbox);

    let recorded = places::recorded(&sandbox.temp);
    let own = sandbox.private.iter().chain(&recorded);
    let private: Vec<PathBuf> = own.map(|path| Route::to(path).end).collect();
    for path in private.iter().chain(&sandbox.policy.hidden) {
        layout.hide_whole(path);
    }
    add_roots(&mut layout, sandbox);
    for path in private {
        layout.set(path, Access::Hide);
    }
    layout.put(Route::to(&sandbox.temp).end, Entry::Temp);

    let mut protected = sandbox.protected.clone();
    protected.extend(needs.environments);
    for root in sandbox.writable_roots() {
        let names = names::PROTECTED.iter().chain([&names::GISTS]);
        protected.extend(names.map(|name| root.join(name)));
    }
    protected.retain(|path| path.symlink_metadata().is_ok());
    protected.retain(|path| protect(&mut layout, sandbox, path));
    Plan {
        layout,
        protected,
        temp_links: needs.temp_links,
    }
}

/// A home stays closed even if it is named.
fn add_roots(layout: &mut Layout, sandbox: &Sandbox) {
    let policy = &sandbox.policy;
    let readable = policy.readable.iter().map(|path| (&**path, Access::Read));
    let writable = sandbox.writable_roots().map(|path| (path, Access::Write));
    for (root, access) in readable.chain(writable) {
        let is_denied = policy.hidden.iter().any(|path| path == root);
        if !is_denied && !layout.homes().any(|home| home == root) {
            // What was opened for reading must not stand in the way of what a person allowed.
            let opened: Vec<PathBuf> = layout
                .within(root)
                .filter(|(path, entry)| is_opening(layout, sandbox, path, entry))
                .map(|(path, _)| path.into())
                .collect();
            opened.iter().for_each(|path| layout.remove(path));
            layout.set(root, access);
        }
    }
    // If confined code could replace one, the same flag would open something else next time.
    for link in &policy.links {
        layout.set(link, Access::Read);
    }
}

/// Whether the entry is there only because a program needs something in a hidden folder.
fn is_opening(layout: &Layout, sandbox: &Sandbox, path: &Path, entry: &Entry) -> bool {
    let is_in_a_home = |home: &Path| path.parent() == Some(home) && names::is_ordinary(path);
    matches!(entry, Entry::Real(Access::Read) | Entry::Text(_))
        && !layout.homes().any(is_in_a_home)
        && !sandbox.policy.readable.iter().any(|root| root == path)
}

/// Makes `path` read-only, and with it all that it leads to. Returns whether any of that was
/// writable.
pub fn protect(layout: &mut Layout, sandbox: &Sandbox, path: &Path) -> bool {
    let roots: Vec<&Path> = sandbox.writable_roots().collect();
    let route = Route::to(path);
    let is_exposed =
        |stop: &PathBuf| layout.around(stop) == Access::Write && !roots.contains(&stop.as_path());
    let was_exposed = route.stops().any(is_exposed);
    layout.lock(&route, &roots);
    let mut others = git::paths_named_by(path);
    // A commit in a worktree also writes to its own part of the repository.
    others.retain(|other| {
        let real = Route::to(other).end;
        !git::repository_above(&real).is_some_and(|repository| roots.contains(&repository))
    });
    // Hooks and settings are often links to files that are kept with the source.
    let folders = others.iter().map(PathBuf::as_path).chain([path]);
    let links: Vec<PathBuf> = folders.flat_map(paths::links_in).collect();
    others.extend(links.into_iter().filter(|link| link.exists()));
    for other in others {
        layout.lock(&Route::to(&other), &roots);
    }
    was_exposed
}

impl Sandbox {
    /// For what is done outside on the program's behalf. It takes real paths.
    pub fn readable(&self) -> impl Fn(&Path) -> bool + Send + Sync + use<> {
        let layout = plan(self).layout;
        move |path: &Path| layout.access(path) != Access::Hide
    }

    pub fn can_write(&self, path: &Path) -> bool {
        plan(self).layout.access(path) == Access::Write
    }
}
