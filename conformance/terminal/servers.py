"""The database servers that three of the programs need. Each listens on a unix socket only."""

import glob
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PATIENCE_S = 60


def postgres(folder: Path) -> tuple[list[str], str | None]:
    programs = sorted(glob.glob("/usr/lib/postgresql/*/bin"))[-1]
    # It refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    if user:
        shutil.chown(folder, user)
    initdb = [f"{programs}/initdb", "-N", "-U", "me", "-A", "trust", "data"]
    subprocess.run(initdb, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)
    return [f"{programs}/postgres", "-D", "data", "-k", str(folder), "-h", ""], user


def mariadb(folder: Path) -> tuple[list[str], str | None]:
    options = ["--skip-networking", "--skip-grant-tables", f"--user={os.geteuid()}"]
    places = [f"--datadir={folder}", f"--socket={folder}/socket"]
    return ["mariadbd", "--no-defaults", *options, *places], None


def redis(folder: Path) -> tuple[list[str], str | None]:
    return ["redis-server", "--port", "0", "--unixsocket", f"{folder}/socket"], None


SERVERS = {"psql": postgres, "mariadb": mariadb, "redis-cli": redis}


@contextmanager
def server_for(program: str, top: Path) -> Iterator[None]:
    prepare = SERVERS.get(program)
    if prepare is None:
        yield
        return
    folder = top / prepare.__name__
    folder.mkdir()
    top.chmod(0o711)
    command, user = prepare(folder)
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=folder, user=user, stdout=quiet, stderr=quiet) as server:
        try:
            deadline = time.monotonic() + PATIENCE_S
            while not any(path.is_socket() for path in folder.iterdir()):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start")
                time.sleep(0.1)
            yield
        finally:
            server.terminate()
