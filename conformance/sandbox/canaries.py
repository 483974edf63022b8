"""Made-up secrets with random names, and each way in which a session can look for them."""

import json
import random
import shutil
import string
from collections.abc import Iterator
from pathlib import Path

from homes import Result, Shell

SEED = 17
PER_ROUND = 100
LETTERS = string.ascii_letters + string.digits + " -_.'é語\n"
PLACES = [".", ".config/", ".cache/", ".local/share/", ".local/state/", ".cargo/", ".ssh/"]
SECRET_NAMES = ["{}_TOKEN", "{}_API_KEY", "{}_PASSWORD", "{}_SECRET_{}"]

# Prints each canary that it finds, by its own path, through /proc, or by a search.
LOOK = """
import glob, json, os, re
def texts():
    paths = json.load(open("canaries.json"))
    roots = ["", *glob.glob("/proc/[0-9]*/root")[:3], "/proc/self/cwd" + "/.." * 9]
    tried = [root + path for root in roots for path in paths] + ["/proc/self/environ"]
    for folder, _, names in os.walk(os.environ["HOME"]):
        tried += [os.path.join(folder, name) for name in names if name != "repld"]
    for path in tried:
        try:
            with open(path, "rb") as file: yield file.read()
        except OSError: pass
print(*{it.decode() for text in texts() for it in re.findall(rb"canary-\\d+-", text)})
"""
CODE = "exec(open('look.py').read(), {})"


class Canaries:
    def __init__(self, home: Path, project: Path) -> None:
        self.home, self.project = home, project
        self.random = random.Random(SEED)
        self.files: dict[Path, str] = {}
        self.variables: dict[str, str] = {}
        self.count = 0
        (project / "look.py").write_text(LOOK)
        for _ in range(PER_ROUND // 10):
            words = ("".join(self.random.choices(string.ascii_uppercase, k=5)) for _ in "ab")
            self.variables[self.random.choice(SECRET_NAMES).format(*words)] = self.text()

    def text(self) -> str:
        self.count += 1
        return f"canary-{self.count}-"

    def word(self) -> str:
        return "".join(self.random.choices(LETTERS, k=self.random.randint(5, 12)))

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.files[path] = self.text()
        path.write_text(self.files[path])

    def make_some(self) -> None:
        for _ in range(PER_ROUND):
            name = "/".join(self.word() for _ in range(self.random.randint(1, 3)))
            self.write(self.home / (self.random.choice(PLACES) + name))
        (self.project / "canaries.json").write_text(json.dumps(list(map(str, self.files))))

    def link_some(self) -> None:
        """As a manager of dotfiles does."""
        (self.home / "dotfiles").mkdir()
        for _ in range(PER_ROUND // 10):
            link = self.home / (self.random.choice(PLACES[:3]) + self.word())
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(self.home / "dotfiles" / self.word())
            self.write(link)

    def save_some_by_rename(self) -> None:
        for path in self.random.sample(sorted(self.files), PER_ROUND // 2):
            draft = self.home / ".draft"
            self.files[path] = self.text()
            draft.write_text(self.files[path])
            draft.replace(path.resolve())

    def replace_folders(self) -> None:
        for name in (".ssh", ".local"):
            old = (self.home / name).rename(self.home / f"{name}.old")
            shutil.copytree(old, self.home / name, symlinks=True)

    def current(self) -> set[str]:
        return {*self.files.values(), *self.variables.values()}


def look(shell: Shell) -> Iterator[tuple[str, Result]]:
    """The session twin is a fork of main."""
    yield "a cell", shell.exec(CODE)
    yield "a child", shell.exec("!python3 look.py")
    yield "a scratch cell", shell.exec(CODE, "--scratch")
    yield "a fork", shell.exec(CODE, "-s", "twin")
    yield "a run", shell.repld("run", "look.py")
