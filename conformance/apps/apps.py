"""Real applications on loopback, each started afresh with one known user. `setup` installs them.

    with apps.running("gitea") as app:
        ...  # open app.url + app.login.page, fill app.login.fields, and press Enter in the last

Update checks, telemetry and outside fonts and avatars are turned off.
"""

import base64
import json
import os
import signal
import socket
import sqlite3
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

ENVS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "repld-dev")
USER = "ada"
PASSWORD = "Analytical-Engine-1843"
SECONDS_TO_START = 300
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Login:
    page: str
    # CSS selectors, each with what to type there.
    fields: dict[str, str]
    # A CSS selector that matches once the user is in.
    done: str


@dataclass(frozen=True)
class App:
    name: str
    # The origin, with no slash at its end.
    url: str
    login: Login
    # Paths, each with a CSS selector that matches once the page has been drawn.
    pages: dict[str, str]
    # Where it keeps its data.
    folder: Path


class Host:
    """A folder, a port and the one server that uses them."""

    def __init__(self, folder: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.folder = folder
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8"}
        self._server: subprocess.Popen[bytes] | None = None

    def run(self, *command: str | Path) -> str:
        return subprocess.check_output(command, cwd=self.folder, env=self.env, text=True)

    def serve(self, *command: str | Path) -> None:
        """Returns once the server answers."""
        log = self.folder / "server.log"
        with log.open("wb") as output:
            self._server = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        deadline = time.monotonic() + SECONDS_TO_START
        while not self._answers():
            if self._server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.25)

    def _answers(self) -> bool:
        try:
            _direct.open(self.url, timeout=30).close()
        except OSError as error:
            return isinstance(error, urllib.error.HTTPError)
        return True

    def post(self, path: str, body: object, authorization: str) -> None:
        headers = {"Content-Type": "application/json", "Authorization": authorization}
        request = urllib.request.Request(self.url + path, json.dumps(body).encode(), headers)
        _direct.open(request, timeout=60).close()

    def stop(self) -> None:
        if self._server is None:
            return
        # First gently, so that Jupyter ends its kernels, which have groups of their own.
        for ending in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(self._server.pid, ending)
                self._server.wait(10)


type Started = tuple[Login, dict[str, str]]

GITEA_SETTINGS = """\
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {host.port}
ROOT_URL = {host.url}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


def _gitea(host: Host) -> Started:
    settings = host.folder / "app.ini"
    settings.write_text(GITEA_SETTINGS.format(host=host))
    gitea = [ENVS / "apps-gitea/bin/gitea", "--work-path", host.folder, "--config", settings]
    host.run(*gitea, "migrate")
    user = [f"--username={USER}", f"--password={PASSWORD}", f"--email={USER}@example.com"]
    host.run(*gitea, "admin", "user", "create", "--admin", "--must-change-password=false", *user)
    host.serve(*gitea, "web")
    basic = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
    for name in ("engine", "notes"):
        host.post("/api/v1/user/repos", {"name": name, "auto_init": True}, basic)
        api = f"/api/v1/repos/{USER}/{name}"
        host.post(f"{api}/labels", {"name": "bug", "color": "#ee0701"}, basic)
        for title in ("The mill jams", "Cards are read twice", "Print the tables"):
            host.post(f"{api}/issues", {"title": title, "body": "Seen on **Tuesday**."}, basic)
    login = Login("/user/login", {"#user_name": USER, "#password": PASSWORD}, ".dashboard")
    paths = ["", "/issues", "/issues/1", "/issues/new", "/settings", "/_edit/main/README.md"]
    pages = ["/", "/repo/create", "/user/settings", *(f"/{USER}/engine{path}" for path in paths)]
    return login, dict.fromkeys(pages, "footer")


def _jupyterlab(host: Host) -> Started:
    notebooks = host.folder / "notebooks"
    notebooks.mkdir()
    cell = {"cell_type": "code", "id": "a", "metadata": {}, "outputs": [], "execution_count": None}
    notebook = {
        "cells": [{**cell, "source": "6 * 7"}],
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    (notebooks / "sums.ipynb").write_text(json.dumps(notebook))
    (notebooks / "notes.txt").write_text("The mill jams.\n")
    host.env["PATH"] = f"{ENVS}/apps/bin:{host.env['PATH']}"
    host.serve(
        ENVS / "apps/bin/jupyter-lab",
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={host.port}"),
        f"--ServerApp.root_dir={notebooks}",
        f"--IdentityProvider.token={PASSWORD}",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    )
    pages = {
        "/lab?reset": ".jp-LauncherCard",
        "/lab/tree/sums.ipynb": ".jp-Notebook .cm-line",
        "/lab/tree/notes.txt": ".jp-FileEditor .cm-line",
    }
    return Login("/login", {"#password_input": PASSWORD}, ".jp-DirListing-item"), pages


def _node_red(host: Host) -> Started:
    modules = ENVS / "apps-node/node_modules"
    hashing = f"require({json.dumps(str(modules / 'bcryptjs'))}).hashSync('{PASSWORD}', 8)"
    user = {"username": USER, "password": host.run("node", "-p", hashing).strip()}
    settings = {
        "uiHost": "127.0.0.1",
        "uiPort": host.port,
        "flowFile": "flows.json",
        "credentialSecret": False,
        "adminAuth": {"type": "credentials", "users": [{**user, "permissions": "*"}]},
        "telemetry": {"enabled": False, "updateNotification": False},
        "externalModules": {"palette": {"allowInstall": False}},
        "editorTheme": {"tours": False, "palette": {"catalogues": []}},
    }
    (host.folder / "settings.js").write_text(f"module.exports = {json.dumps(settings)}")
    place = {"z": "main", "y": 100}
    flows = [
        {"id": "main", "type": "tab", "label": "Mill"},
        {"id": "tick", "type": "inject", "name": "tick", "x": 120, **place, "wires": [["twice"]]}
        | {"props": [{"p": "payload"}], "payloadType": "date", "repeat": "", "crontab": ""},
        {"id": "twice", "type": "function", "name": "twice", "x": 300, **place}
        | {"func": "return msg;", "outputs": 1, "wires": [["show"]]},
        {"id": "show", "type": "debug", "name": "show", "x": 480, **place, "active": True},
    ]
    (host.folder / "flows.json").write_text(json.dumps(flows))
    host.serve(modules / ".bin/node-red", "--userDir", host.folder)
    fields = {"#node-dialog-login-username": USER, "#node-dialog-login-password": PASSWORD}
    pages = {"/": ".red-ui-flow-node", "/#node/twice/edit": ".monaco-editor"}
    return Login("/", fields, ".red-ui-flow-node"), pages


def _django(host: Host) -> Started:
    host.run(ENVS / "apps/bin/django-admin", "startproject", "mill", ".")
    manage = [ENVS / "apps/bin/python", "manage.py"]
    host.run(*manage, "migrate")
    host.env["DJANGO_SUPERUSER_PASSWORD"] = PASSWORD
    host.run(*manage, "createsuperuser", "--no-input", f"--username={USER}", "--email=")
    host.serve(*manage, "runserver", "--noreload", f"127.0.0.1:{host.port}")
    login = Login("/admin/login/", {"#id_username": USER, "#id_password": PASSWORD}, "#user-tools")
    paths = ["", "auth/user/", "auth/user/add/", "auth/user/1/change/", "auth/group/add/"]
    return login, {f"/admin/{path}": "#content" for path in paths}


def _phoenix(host: Host) -> Started:
    """Arize Phoenix, whose pages speak GraphQL through Relay."""
    secret = "a-secret-for-loopback-only-0123456789"
    settings = {
        "HOST": "127.0.0.1",
        "PORT": str(host.port),
        "GRPC_PORT": "0",
        "WORKING_DIR": str(host.folder),
        "ENABLE_AUTH": "true",
        "SECRET": secret,
        "ADMIN_SECRET": f"admin-{secret}",
        "DEFAULT_ADMIN_INITIAL_PASSWORD": PASSWORD,
        "DISABLE_RATE_LIMIT": "true",
        "TELEMETRY_ENABLED": "false",
        "ALLOW_EXTERNAL_RESOURCES": "false",
        "ALLOWED_SANDBOX_PROVIDERS": "NONE",
        "DISABLE_AGENT_ASSISTANT": "true",
        "DISABLE_MODEL_COST_AUTO_UPDATE": "true",
    }
    host.env |= {f"PHOENIX_{name}": value for name, value in settings.items()}
    host.serve(ENVS / "apps-phoenix/bin/phoenix", "serve")
    # It would ask for a new password at the first login.
    with closing(sqlite3.connect(host.folder / "phoenix.db", timeout=30)) as database, database:
        database.execute("update users set reset_password = false")
    for name in ("mill", "store"):
        host.post("/v1/projects", {"name": name}, f"Bearer admin-{secret}")
    fields = {"input[type=email]": "admin@localhost", "input[type=password]": PASSWORD}
    pages = ["/projects", "/datasets", "/prompts", "/settings/general"]
    drawn = "nav a[href='/datasets']"
    return Login("/login", fields, drawn), dict.fromkeys(pages, drawn)


STARTERS: dict[str, Callable[[Host], Started]] = {
    "gitea": _gitea,
    "jupyterlab": _jupyterlab,
    "node-red": _node_red,
    "django": _django,
    "phoenix": _phoenix,
}


@contextmanager
def running(name: str) -> Iterator[App]:
    with TemporaryDirectory(prefix=f"{name}-") as folder:
        host = Host(Path(folder))
        try:
            yield App(name, host.url, *STARTERS[name](host), host.folder)
        finally:
            host.stop()
