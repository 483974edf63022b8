//! Makes what the sandbox sees agree with its layout.
//!
//! The sandbox's mounts hold a second copy of the host's, in a folder that is then covered. That
//! copy is the warden's root, so a plain path here means what it means outside.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::mount::UnmountFlags;

use super::mounts::{self, Identity, Loose, Node, Reach, is_absence};
use crate::layout::{Access, Entry, Layout, Plan};

/// In the sandbox's own `/dev`, so that all its files in memory are on one file system.
const STOCK: &str = "/dev/.repld";

fn in_stock(name: &str) -> PathBuf {
    Path::new(STOCK).join(name)
}

pub struct View {
    inside: Node,
    outside: Node,
    /// For each hidden folder, the folder of ours that is shown in its place.
    covers: HashMap<PathBuf, PathBuf>,
    /// What was mounted at each path.
    placed: BTreeMap<PathBuf, Identity>,
    pinned: HashMap<PathBuf, Identity>,
}

impl View {
    pub fn enter(namespace: OwnedFd, plan: &Plan) -> io::Result<Self> {
        mounts::enter(namespace)?;
        fill_stock(plan)?;
        let inside = Node::root()?;
        let host = inside.copy(Reach::WithMountsBelow)?;
        if plan.layout.access(Path::new("/")) != Access::Write {
            inside.set_writable(false, Reach::WithMountsBelow)?;
            for own in ["/dev", "/proc"] {
                let own = inside.find(Path::new(own))?;
                own.set_writable(true, Reach::Itself)?;
            }
        }
        host.attach(&inside.find(&in_stock("host"))?)?;
        let outside = inside.find(&in_stock("host"))?;
        let lid = inside.find(&in_stock("empty"))?.copy(Reach::Itself)?;
        lid.read_only()?.attach(&inside.find(Path::new(STOCK))?)?;
        outside.go_into()?;
        rustix::process::chroot(".")?;
        Ok(Self {
            inside,
            outside,
            covers: HashMap::new(),
            placed: BTreeMap::new(),
            pinned: HashMap::new(),
        })
    }

    /// Brings all at and below `top` up to date. Returns the paths that had been writable.
    pub fn update(&mut self, layout: &Layout, top: &Path) -> io::Result<Vec<PathBuf>> {
        let mut locked = Vec::new();
        for (path, entry) in layout.within(top) {
            let around = layout.around(path);
            let is_new = unless_absent(self.place(layout, path, entry, around), path)?;
            if is_new && around == Access::Write && *entry == Entry::Real(Access::Read) {
                locked.push(path.into());
            }
        }
        // Last, so that the pins are in none of the copies that were made above.
        for (path, _) in layout.within(top) {
            for stop in path.ancestors().filter(|it| it.parent().is_some()) {
                if layout.around(stop) == Access::Write {
                    unless_absent(self.pin(stop), stop)?;
                }
            }
        }
        Ok(locked)
    }

    /// Returns whether it made a mount.
    fn place(
        &mut self,
        layout: &Layout,
        path: &Path,
        entry: &Entry,
        around: Access,
    ) -> io::Result<bool> {
        match entry {
            Entry::Real(access) if *access == around => Ok(false),
            Entry::Real(Access::Hide) => self.hide(layout, path),
            Entry::Real(access) if around == Access::Hide => self.show(path, *access),
            Entry::Real(access) => self.change_access(path, *access),
            Entry::Temp => {
                if let Some(spot) = self.spot(path).filter(|_| around == Access::Hide) {
                    fs::create_dir_all(spot)?;
                }
                let temp = self.outside.find(&in_stock("temp"))?;
                self.mount(path, &temp, || temp.copy(Reach::Itself))
            }
            Entry::Text(text) if text.is_empty() && around != Access::Hide => self.blank(path),
            Entry::Text(text) => {
                if let Some(spot) = self.spot(path).filter(|spot| !spot.exists()) {
                    fs::create_dir_all(spot.parent().unwrap_or(&spot))?;
                    fs::write(spot, text)?;
                }
                Ok(false)
            }
        }
    }

    fn hide(&mut self, layout: &Layout, path: &Path) -> io::Result<bool> {
        let real = self.outside.find(path)?;
        if real.is_link() {
            return Ok(false);
        }
        let cover = if real.is_folder() {
            self.cover_for(layout, path)?
        } else {
            in_stock("unreadable")
        };
        let cover = self.outside.find(&cover)?;
        self.mount(path, &cover, || cover.copy(Reach::Itself)?.read_only())
    }

    /// Some programs fail on settings that they cannot read, and none on empty ones.
    fn blank(&mut self, path: &Path) -> io::Result<bool> {
        let real = self.outside.find(path)?;
        if real.is_link() || real.is_folder() {
            return Ok(false);
        }
        let blank = self.outside.find(&in_stock("blank"))?;
        self.mount(path, &blank, || blank.copy(Reach::Itself)?.read_only())
    }

    fn cover_for(&mut self, layout: &Layout, path: &Path) -> io::Result<PathBuf> {
        if let Some(cover) = self.covers.get(path) {
            return Ok(cover.clone());
        }
        let cover = in_stock(&self.covers.len().to_string());
        fs::create_dir(&cover)?;
        // With these in place, a program's error names its own folder in them.
        for shared in layout.shared() {
            if let Ok(rest) = shared.strip_prefix(path) {
                fs::create_dir_all(cover.join(rest))?;
            }
        }
        self.covers.insert(path.into(), cover.clone());
        Ok(cover)
    }

    /// Where a path in a hidden folder is in that folder's cover.
    fn spot(&self, path: &Path) -> Option<PathBuf> {
        path.ancestors().skip(1).find_map(|folder| {
            let cover = self.covers.get(folder)?;
            Some(cover.join(path.strip_prefix(folder).ok()?))
        })
    }

    /// For a path in a hidden folder.
    fn show(&mut self, path: &Path, access: Access) -> io::Result<bool> {
        let Some(spot) = self.spot(path) else {
            return Ok(false);
        };
        let real = self.outside.find(path);
        if real.as_ref().is_ok_and(|real| self.is_in_place(path, real)) {
            return Ok(false);
        }
        self.take_away(path, &spot)?;
        let real = real?;
        fs::create_dir_all(spot.parent().unwrap_or(&spot))?;
        if real.is_link() {
            return symlink(path.read_link()?, spot).map(|()| false);
        }
        if real.is_folder() {
            fs::create_dir(spot)?;
        } else {
            File::create(spot)?;
        }
        self.mount(path, &real, || copy_with(&real, access))
    }

    fn take_away(&mut self, path: &Path, spot: &Path) -> io::Result<()> {
        let (Ok(about), Some(folder), Some(name)) =
            (spot.symlink_metadata(), path.parent(), path.file_name())
        else {
            return Ok(());
        };
        if self.inside.find(path)?.mounted().is_some() {
            self.inside.find(folder)?.go_into()?;
            let flags = UnmountFlags::DETACH | UnmountFlags::NOFOLLOW;
            let unmounted = rustix::mount::unmount(name, flags);
            self.outside.go_into()?;
            unmounted?;
        }
        if about.is_dir() {
            fs::remove_dir_all(spot)
        } else {
            fs::remove_file(spot)
        }
    }

    fn change_access(&mut self, path: &Path, access: Access) -> io::Result<bool> {
        // A copy from inside keeps hidden what is hidden below it.
        let source = match access {
            Access::Write => self.outside.find(path)?,
            Access::Read | Access::Hide => self.inside.find(path)?,
        };
        if source.is_link() {
            return Ok(false);
        }
        self.mount(path, &source, || copy_with(&source, access))
    }

    fn is_in_place(&self, path: &Path, source: &Node) -> bool {
        let wanted = Some(source.identity());
        self.placed.get(path).copied() == wanted
            && self
                .inside
                .find(path)
                .is_ok_and(|it| it.mounted() == wanted)
    }

    fn mount(
        &mut self,
        path: &Path,
        source: &Node,
        copy: impl FnOnce() -> io::Result<Loose>,
    ) -> io::Result<bool> {
        if self.is_in_place(path, source) {
            return Ok(false);
        }
        let target = self.inside.find(path)?;
        copy()?.attach(&target)?;
        // What was mounted below it is now covered.
        let later = self.placed.range(path.to_owned()..).map(|(it, _)| it);
        let below: Vec<_> = later
            .take_while(|it| it.starts_with(path))
            .cloned()
            .collect();
        for covered in below {
            self.placed.remove(&covered);
        }
        self.placed.insert(path.into(), source.identity());
        Ok(true)
    }

    /// What has a mount on it anywhere in a namespace cannot be renamed or removed there. A pin is
    /// such a mount in the warden's copy, where it does not stop files from moving between folders.
    fn pin(&mut self, path: &Path) -> io::Result<bool> {
        let node = self.outside.find(path)?;
        if node.mounted().is_some() && self.pinned.get(path) == Some(&node.identity()) {
            return Ok(false);
        }
        node.copy(Reach::WithMountsBelow)?.attach(&node)?;
        self.pinned.insert(path.into(), node.identity());
        Ok(true)
    }

    /// Whether it is pinned, under this name or the one that it had before.
    pub fn is_pinned(&self, path: &Path) -> bool {
        let node = self.outside.find(path);
        node.is_ok_and(|node| node.mounted().is_some())
    }

    /// Makes a writable root read-only, if one mount is all of it. Returns that mount.
    pub fn freeze(&self, layout: &Layout, root: &Path) -> io::Result<Option<Node>> {
        let mut below = layout.within(root).skip(1);
        let is_one_mount = self.placed.contains_key(root)
            && below.all(|(_, entry)| *entry != Entry::Real(Access::Write))
            && self.outside.find(root)?.copy(Reach::Itself).is_ok();
        if !is_one_mount {
            return Ok(None);
        }
        let mount = self.inside.find(root)?;
        mount.set_writable(false, Reach::Itself)?;
        Ok(Some(mount))
    }
}

fn copy_with(source: &Node, access: Access) -> io::Result<Loose> {
    let copy = source.copy(Reach::WithMountsBelow)?;
    match access {
        Access::Write => Ok(copy),
        Access::Read | Access::Hide => copy.read_only(),
    }
}

/// A file that has gone needs no mount, and the warden hears of it when it comes back.
fn unless_absent(result: io::Result<bool>, path: &Path) -> io::Result<bool> {
    match result {
        Err(error) if is_absence(&error) => Ok(false),
        Err(error) => Err(io::Error::other(format!(
            "its sandbox could not guard {}: {error}",
            path.display()
        ))),
        done => done,
    }
}

fn fill_stock(plan: &Plan) -> io::Result<()> {
    for name in ["host", "empty", "temp"] {
        fs::create_dir_all(in_stock(name))?;
    }
    rustix::fs::chmod(in_stock("temp"), rustix::fs::Mode::RWXU)?;
    File::create(in_stock("blank"))?;
    let mut unreadable = File::options();
    unreadable.write(true).create_new(true).mode(0o000);
    unreadable.open(in_stock("unreadable"))?;
    for (name, target) in &plan.temp_links {
        let link = in_stock("temp").join(name);
        fs::create_dir_all(link.parent().unwrap_or(&link))?;
        symlink(target, link)?;
    }
    Ok(())
}
