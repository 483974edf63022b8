//! The kernel's calls for mounts. They work on descriptors, so that no link can lead them astray.

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, ResolveFlags, StatxAttributes, StatxFlags};
use rustix::io::Errno;
use rustix::mount::{MoveMountFlags, OpenTreeFlags};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

const MOUNT_ATTR_RDONLY: u64 = 1;

/// A file's device and inode.
pub type Identity = (u32, u32, u64);

/// A file, a folder or a link, held without being opened.
pub struct Node {
    descriptor: OwnedFd,
    kind: FileType,
    identity: Identity,
    is_mounted: bool,
}

/// A copy of a mount that is not yet attached anywhere.
pub struct Loose(OwnedFd);

#[derive(Clone, Copy)]
pub enum Reach {
    Itself,
    WithMountsBelow,
}

/// Whether the error means that a file is not there, as when it has just been removed or replaced.
pub fn is_absence(error: &io::Error) -> bool {
    let absences = [
        Errno::NOENT,
        Errno::NOTDIR,
        Errno::LOOP,
        Errno::ACCESS,
        Errno::STALE,
    ];
    Errno::from_io_error(error).is_some_and(|errno| absences.contains(&errno))
}

/// Enters a mount namespace, with every right over it. The process must have one thread.
pub fn enter(namespace: OwnedFd) -> io::Result<()> {
    // SAFETY: this request takes no argument, and returns a descriptor.
    let owner = unsafe { libc::ioctl(namespace.as_raw_fd(), libc::NS_GET_USERNS) };
    if owner < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    let owner = unsafe { OwnedFd::from_raw_fd(owner) };
    move_into_link_name_space(owner.as_fd(), Some(LinkNameSpaceType::User))?;
    move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Mount))?;
    Ok(())
}

impl Node {
    pub fn root() -> io::Result<Self> {
        Self::of(rustix::fs::open("/", OFlags::PATH, Mode::empty())?)
    }

    /// What is at that absolute path, taking this as the root. No link is followed.
    pub fn find(&self, path: &Path) -> io::Result<Self> {
        let relative = Path::new(".").join(path.strip_prefix("/").unwrap_or(path));
        let flags = OFlags::PATH | OFlags::NOFOLLOW;
        let rules = ResolveFlags::NO_SYMLINKS;
        let found = rustix::fs::openat2(&self.descriptor, relative, flags, Mode::empty(), rules);
        Self::of(found?)
    }

    fn of(descriptor: OwnedFd) -> io::Result<Self> {
        let wanted = StatxFlags::TYPE | StatxFlags::INO;
        let about = rustix::fs::statx(&descriptor, "", AtFlags::EMPTY_PATH, wanted)?;
        Ok(Self {
            descriptor,
            kind: FileType::from_raw_mode(about.stx_mode.into()),
            identity: (about.stx_dev_major, about.stx_dev_minor, about.stx_ino),
            is_mounted: about.stx_attributes.contains(StatxAttributes::MOUNT_ROOT),
        })
    }

    pub fn is_folder(&self) -> bool {
        self.kind == FileType::Directory
    }

    pub fn is_link(&self) -> bool {
        self.kind == FileType::Symlink
    }

    pub fn identity(&self) -> Identity {
        self.identity
    }

    /// Its identity, if it is the top of a mount.
    pub fn mounted(&self) -> Option<Identity> {
        self.is_mounted.then_some(self.identity)
    }

    /// Makes it the current folder.
    pub fn go_into(&self) -> io::Result<()> {
        Ok(rustix::process::fchdir(&self.descriptor)?)
    }

    /// With [`Reach::Itself`], this fails if the host has mounts below it.
    pub fn copy(&self, reach: Reach) -> io::Result<Loose> {
        let mut flags = OpenTreeFlags::OPEN_TREE_CLONE
            | OpenTreeFlags::AT_EMPTY_PATH
            | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
        flags.set(
            OpenTreeFlags::AT_RECURSIVE,
            matches!(reach, Reach::WithMountsBelow),
        );
        Ok(Loose(rustix::mount::open_tree(
            &self.descriptor,
            "",
            flags,
        )?))
    }

    /// It must be the top of a mount.
    pub fn set_writable(&self, is_writable: bool, reach: Reach) -> io::Result<()> {
        set_writable(&self.descriptor, is_writable, reach)
    }
}

impl Loose {
    pub fn read_only(self) -> io::Result<Self> {
        set_writable(&self.0, false, Reach::WithMountsBelow)?;
        Ok(self)
    }

    pub fn attach(self, over: &Node) -> io::Result<()> {
        let flags =
            MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
        Ok(rustix::mount::move_mount(
            &self.0,
            "",
            &over.descriptor,
            "",
            flags,
        )?)
    }
}

fn set_writable(mount: &OwnedFd, is_writable: bool, reach: Reach) -> io::Result<()> {
    // The kernel's `struct mount_attr`: flags to set, flags to clear, and two that we leave.
    let change: [u64; 4] = if is_writable {
        [0, MOUNT_ATTR_RDONLY, 0, 0]
    } else {
        [MOUNT_ATTR_RDONLY, 0, 0, 0]
    };
    let flags = match reach {
        Reach::Itself => libc::AT_EMPTY_PATH,
        Reach::WithMountsBelow => libc::AT_EMPTY_PATH | libc::AT_RECURSIVE,
    };
    // SAFETY: the path and the structure outlive the call, which only reads them.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount.as_raw_fd(),
            c"".as_ptr(),
            flags,
            change.as_ptr(),
            size_of_val(&change),
        )
    };
    if result < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}
