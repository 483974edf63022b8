"""A made-up home, and the users who work in it."""

import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

NOBODY = 65534
CONFINED = ["--sandbox", "workspace-write"]
SYSTEM_PATH = "/usr/bin:/bin"


@dataclass(frozen=True)
class User:
    name: str
    # Goes before each of that user's commands.
    prefix: Sequence[str] = ()
    uid: int = os.geteuid()

    def take(self, *paths: Path) -> None:
        subprocess.run(["chown", "-R", str(self.uid), *paths], check=True)


def users(environments: Path) -> list[User]:
    if os.geteuid() != 0:
        return [User("an ordinary user")]
    prefix = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    closed = [it for it in environments.parents if not it.stat().st_mode & stat.S_IXOTH]
    if closed:
        # The libraries are in root's home, of which that user gets to see only them.
        view = ["--tmpfs", str(closed[-1]), "--dir", str(environments.parent)]
        view += ["--ro-bind", str(environments), str(environments)]
        prefix = ["bwrap", "--dev-bind", "/", "/", *view, *prefix]
    return [User("root"), User("an ordinary user", prefix, NOBODY)]


@contextmanager
def fresh_home(binary: Path) -> Iterator[Path]:
    """It has repld where `cargo install` puts it."""
    with tempfile.TemporaryDirectory(prefix="sandbox-") as folder:
        home = Path(folder).resolve()
        (home / ".cargo/bin").mkdir(parents=True)
        shutil.copy(binary, home / ".cargo/bin/repld")
        yield home


@dataclass(frozen=True)
class Result:
    succeeded: bool
    output: str
    notes: str


@dataclass(frozen=True)
class Shell:
    """Where repld's commands are typed."""

    user: User
    home: Path
    folder: Path
    variables: Mapping[str, str]
    flags: Sequence[str]

    def repld(self, command: str, *arguments: str) -> Result:
        done = subprocess.run(
            [*self.user.prefix, self.home / ".cargo/bin/repld", command, *self.flags, *arguments],
            cwd=self.folder,
            env={"PATH": SYSTEM_PATH, "HOME": str(self.home), "LANG": "C.UTF-8", **self.variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        return Result(done.returncode == 0, done.stdout, done.stderr)

    def exec(self, code: str, *options: str) -> Result:
        return self.repld("exec", *options, "--timeout", "120", code)

    def close(self) -> None:
        self.repld("stop")
