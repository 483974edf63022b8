"""One project as each tool makes it, and what a person does in it."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from homes import SYSTEM_PATH

PYPROJECT = """
[project]
name = "shop"
version = "1"
description = "A shop"
requires-python = ">=3.10"
dependencies = ["markupsafe", "toolz", "pytest"]
scripts = { shop = "shop:main" }

[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"
"""
FILES = {
    "pyproject.toml": PYPROJECT,
    "src/shop/__init__.py": "def main(): print('open')\n",
    "tests/test_shop.py": "import shop\ndef test_main(): assert shop.main() is None\n",
    ".gitignore": ".venv\n.pixi\nenv\n__pycache__\n.pytest_cache\n",
    "notes.swp": "ignored by the user's own rule\n",
}
# The interpreter that the virtualenvs are made from is in a dot folder, as pyenv's and uv's are.
FURNISH_HOME = """
git config --global user.name Ada; git config --global user.email ada@example.org
git config --global core.excludesFile '~/.gitignore_global'; echo '*.swp' >~/.gitignore_global
mkdir -p ~/.local/share/fonts; cp "$(fc-match -f '%{file}')" ~/.local/share/fonts
micromamba create -qy -p ~/.conda/envs/base -c conda-forge python=$VERSION
"""


@dataclass(frozen=True)
class Project:
    name: str
    make: str
    # Runs a command with the project's environment active.
    activate: str = ""
    # Where the work is done, if not where it was made.
    folder: str = "."


PROJECTS = [
    Project("venv", "$BASE -m venv --copies .venv; .venv/bin/pip install -q --no-compile -e ."),
    Project("uv", "uv sync -q -p $BASE"),
    Project(
        "uv-linked",
        "UV_PROJECT_ENVIRONMENT=~/.virtualenvs/shop uv sync -q -p $BASE --link-mode symlink\n"
        "ln -s ~/.virtualenvs/shop .venv",
    ),
    Project("poetry", "poetry -q env use $BASE; poetry -q install", "poetry run"),
    Project(
        "conda",
        "micromamba create -qy -p ~/.conda/envs/shop -c conda-forge python=$VERSION\n"
        "uv pip install -q -p ~/.conda/envs/shop -e .",
        "micromamba run -p ~/.conda/envs/shop",
    ),
    Project(
        "conda-inside",
        "micromamba create -qy -p $PWD/env -c conda-forge python=$VERSION\n"
        "uv pip install -q -p ./env -e .",
        "micromamba run -p $PWD/env",
    ),
    Project(
        "pixi",
        "pixi init -q --format pixi -c conda-forge; pixi add -q python=$VERSION\n"
        "uv pip install -q -p .pixi/envs/default -e .",
        "pixi run --as-is",
    ),
    Project(
        "worktree",
        "uv sync -q -p $BASE; git worktree add -q ~/.codex/worktrees/shop\n"
        "ln -s $PWD/.venv ~/.codex/worktrees/shop/.venv",
        folder="../../.codex/worktrees/shop",
    ),
    Project(
        "models",
        "uv sync -q -p $BASE; uv pip install -q huggingface_hub\n"
        ".venv/bin/hf download -q google-t5/t5-small config.json\n"
        "echo hf_madeup >~/.cache/huggingface/token",
    ),
]

PRELUDE = """
import os, re, subprocess, sys
def sh(command):
    done = subprocess.run(command, shell=True, check=True, capture_output=True, text=True)
    print(re.sub(r" in [\\d.]+s.*", "", done.stdout + done.stderr))
"""
CELLS = {
    "interpreter": PRELUDE + "sys.executable, sys.prefix, sys.base_prefix, sys.version, sys.path",
    "own package": "import shop; shop.main(); shop.__file__",
    "extension": "import markupsafe._speedups as it; it.__file__, it._escape_inner('<')",
    "installed": "import importlib.metadata as it; sorted(one.name for one in it.distributions())",
    "standard library": """
import ctypes, lzma, sqlite3, ssl, zoneinfo
stored = sqlite3.connect("shop.db"); stored.execute("pragma journal_mode=wal"); stored.close()
os.remove("shop.db"); ssl.create_default_context().cert_store_stats(), zoneinfo.ZoneInfo("CET")""",
    "script": "sh('shop; command -v python; python -c \"import shop\"')",
    "own tests": "sh('pytest -q tests')",
    "toolz's tests": "sh('pytest -q -p no:cacheprovider --pyargs toolz.tests.test_itertoolz')",
    "git": "sh('git status -s; git log --format=%an:%s; git diff; git config user.email')",
    "pool": """
import math, multiprocessing
with multiprocessing.get_context("forkserver").Pool(2) as pool: print(pool.map(math.isqrt, [4, 9]))
with multiprocessing.Manager() as manager: print(manager.dict(a=1))""",
    "files": """
import shutil, tempfile
made = shutil.copytree("src", tempfile.mkdtemp() + "/src"); shutil.move(made, "moved")
os.rename("moved", "tests/a"); print(os.listdir("tests/a")); shutil.rmtree("tests/a")""",
    "fonts": "sh('fc-list -f \"%{file}\\\\n\" | sort')",
}
MODEL_CELLS = {
    "model": """
from huggingface_hub import hf_hub_download
open(hf_hub_download("google-t5/t5-small", "config.json", local_files_only=True)).read()""",
}


def cells_of(project: Project) -> dict[str, str]:
    return MODEL_CELLS if project.name == "models" else CELLS


class Maker:
    """Runs the real tools, with their caches and environments in a made-up home."""

    def __init__(self, home: Path, environments: Path) -> None:
        tools = [Path(sys.executable).parent, environments / "pixi/bin"]
        tools.append(Path(shutil.which("micromamba") or "").parent)
        # What a machine needs in order to reach its registries.
        signs = ("PROXY", "CERT", "CA_BUNDLE", "INDEX", "HF_HUB_", "HF_ENDPOINT")
        kept = {k: v for k, v in os.environ.items() if any(it in k.upper() for it in signs)}
        self.home = home
        self.inherited = set(kept)
        self.variables = kept | {
            "HOME": str(home),
            "PATH": os.pathsep.join([*map(str, tools), SYSTEM_PATH]),
            "MAMBA_ROOT_PREFIX": str(home / ".conda"),
            "BASE": str(home / ".conda/envs/base/bin/python"),
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "VERSION": "{}.{}".format(*sys.version_info),
        }
        self.run(FURNISH_HOME, home)

    def run(self, script: str, folder: Path) -> str:
        command = ["bash", "-ec", script]
        return subprocess.check_output(command, cwd=folder, env=self.variables, text=True)

    def make(self, project: Project) -> tuple[Path, dict[str, str]]:
        """Its folder, and the variables of a shell in which it is active."""
        top = self.home / "code" / project.name
        for name, text in FILES.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text(text)
        self.run(f"git init -q; git add .; git commit -qm first\n{project.make}", top)
        folder = (top / project.folder).resolve()
        listed = self.run(f"{project.activate} env -0", folder)
        pairs = (line.partition("=") for line in listed.split("\0") if "=" in line)
        return folder, {name: value for name, _, value in pairs if name not in self.inherited}
