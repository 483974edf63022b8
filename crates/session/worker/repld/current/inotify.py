"""Asks Linux whether any of many files has changed, in one call.

The kernel queues the news before the editor's own call returns, so the answer is never late.
"""

from __future__ import annotations

from repld.core.unmocked import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MODIFY, _ATTRIB, _DELETE_SELF, _MOVE_SELF = 0x2, 0x4, 0x400, 0x800
_DONT_FOLLOW, _MASK_ADD = 0x0200_0000, 0x2000_0000
_GONE = _DELETE_SELF | _MOVE_SELF | _MASK_ADD
# On any other file system, such as NFS or a container's shared folder, another machine may write.
_LOCAL = {"bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}


class Notifier:
    def __init__(self) -> None:
        self._pid = 0
        self.descriptor = -1
        self._libc: Any = None
        self._remote_devices: set[int] = set()
        self._folders: dict[str, bool] = {}

    def _open(self) -> None:
        """A copy of the process must not take the original's news, so it has its own."""
        self._pid = os.getpid()
        self.descriptor = -1
        try:
            import ctypes

            self._remote_devices = _remote_devices()
            self._libc = ctypes.CDLL(None)
        except (ImportError, OSError):
            return
        self.descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def has_news(self) -> bool:
        """If it has, every file must be watched again, as a path may now lead to another."""
        if self._pid != os.getpid():
            if self.descriptor >= 0:
                os.close(self.descriptor)
            self._open()
        elif self.descriptor < 0 or not self._drain():
            return False
        self._folders.clear()
        return True

    def _drain(self) -> bool:
        has_news = False
        try:
            while os.read(self.descriptor, 65536):
                has_news = True
        except BlockingIOError:
            return has_news
        except OSError:
            pass
        # The user's code has closed the descriptor.
        self._open()
        return True

    def watch(self, path: str) -> bool:
        """Returns whether every change to what that path names will be news."""
        try:
            is_local = self.descriptor >= 0 and os.stat(path).st_dev not in self._remote_devices
        except OSError:
            return False
        return is_local and self._add(path, _MODIFY | _ATTRIB) and self._watch_route(path)

    def _watch_route(self, path: str) -> bool:
        """A folder on the way may be renamed, or a link pointed elsewhere."""
        if os.path.islink(path):
            target = os.path.join(os.path.dirname(path), os.readlink(path))
            if not (self._add(path, _ATTRIB | _DONT_FOLLOW) and self._watch_route(target)):
                return False
        folder = os.path.dirname(path)
        if folder not in self._folders:
            self._folders[folder] = True
            self._folders[folder] = self._add(folder or ".", 0) and self._watch_route(folder)
        return self._folders[folder]

    def _add(self, path: str, events: int) -> bool:
        watch = self._libc.inotify_add_watch(self.descriptor, os.fsencode(path), events | _GONE)
        return bool(watch >= 0)


def _remote_devices() -> set[int]:
    devices = set()
    with open("/proc/self/mountinfo", errors="replace") as mounts:
        for line in mounts:
            mount, _, source = line.partition(" - ")
            if source.split()[0] not in _LOCAL:
                major, minor = mount.split()[2].split(":")
                devices.add(os.makedev(int(major), int(minor)))
    return devices
