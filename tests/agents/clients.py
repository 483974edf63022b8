"""Each client: its set-up for the scripted model, its one-time approvals, and its tools."""

import json
import os
import shlex
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from .model import PATIENCE, Call, Model, until

KEY = "made-up-key-for-a-scripted-model"


class Agent:
    """One client, with a new project and home."""

    name: str
    tool_prefix: str
    interactive: str
    headless: str
    ready: str
    config_file: str

    def __init__(self):
        interfaces = [name for _, name in socket.if_nameindex()]
        assert interfaces == ["lo"], "clients run only through tests/agents/isolate"
        self.top = Path(tempfile.mkdtemp())
        self.project = self.top / "project"
        self.home = self.top / "home"
        self.project.mkdir()
        self.home.mkdir()
        self.model = Model()
        self.windows = []
        self.env = {name: os.environ[name] for name in ("PATH", "NODE_PATH", "LANG")}
        self.env |= {"HOME": str(self.home), "SHELL": "/bin/bash", "TERM": "xterm-256color"}
        self.run("git", "init", "--quiet")
        self.set_up()

    def set_up(self):
        raise NotImplementedError

    def shell(self, command):
        """The call that runs `command` in the client's own shell."""
        raise NotImplementedError

    def list_tools(self):
        """A call whose result names any tools that the requests to the model do not."""
        return self.shell("true")

    def limit_calls(self, seconds, in_project):
        """Sets the client's own timeout. Returns any flags that this takes."""
        raise NotImplementedError

    def free_shell(self):
        """Takes the sandbox off the client's shell."""

    def amend_entry(self, path, key, **fields):
        config = json.loads(path.read_text())
        config.setdefault(key, {}).setdefault("repld", {}).update(fields)
        self.write(path, config)

    def tool(self, tool, /, **arguments):
        return Call(self.tool_prefix + tool, arguments)

    def exec(self, code, **arguments):
        return self.tool("exec", code=code, **{"timeout": PATIENCE, **arguments})

    def run(self, *command, check=True, **options):
        options.setdefault("input", "")
        options.setdefault("cwd", self.project)
        done = subprocess.run(
            command, env=self.env, capture_output=True, text=True, timeout=PATIENCE, **options
        )
        assert not check or done.returncode == 0, done
        return done

    def repld(self, *arguments, **options):
        return self.run("repld", *arguments, **options).stdout

    def init(self, *flags):
        return self.repld("init", "--client", self.name, *flags)

    def write(self, path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def play(self, *steps, flags=""):
        """A whole headless run. Returns its script."""
        script = self.model.script(*steps)
        done = self.run(*shlex.split(f"{self.headless} {script.tag} {flags}"))
        assert script.requests and not script.steps, done
        return script

    def open(self, flags="", script=None, folder="."):
        command = f"env --chdir {folder} {self.interactive} {flags}"
        window = Window(self, command, script or self.model.script())
        self.windows.append(window)
        window.await_ready()
        return window

    def approve(self, window):
        """Answers a one-time question, if one is on the screen. Returns whether one was."""
        return False

    def processes(self, *words):
        """Those of this home whose command line has all the words."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_ours = process.environ().get("HOME") == str(self.home)
                if is_ours and set(words) <= set(process.cmdline()):
                    found.append(process)
        return found

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()
        self.model.shutdown()
        self.model.server_close()
        subprocess.run(["rm", "-rf", self.top], check=False)


class Window:
    """The client at a terminal."""

    def __init__(self, agent, command, script):
        self.agent = agent
        self.script = script
        self.name = f"w{len(agent.windows)}"
        self.tmux("new-session", "-d", "-s", self.name, "-x", "160", "-y", "60", f"exec {command}")

    def tmux(self, *words, check=True):
        return self.agent.run("tmux", "-S", self.agent.top / "tmux", *words, check=check)

    def screen(self):
        return self.tmux("capture-pane", "-p", "-t", self.name, check=False).stdout

    def is_open(self):
        return self.tmux("has-session", "-t", self.name, check=False).returncode == 0

    def pid(self):
        return int(self.tmux("display", "-p", "-t", self.name, "#{pane_pid}").stdout)

    def until(self, test, what):
        return until(test, lambda: f"{what}; the screen:\n{self.screen().strip()}")

    def await_text(self, text):
        self.until(lambda: text in self.screen(), f"no {text!r}")

    def await_ready(self):
        def is_ready():
            return not self.agent.approve(self) and self.agent.ready in self.screen()

        self.until(is_ready, "the client did not start")

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", "-t", self.name, key, check=False)
            # Clients take keys that come close together for a paste.
            time.sleep(0.3)

    def enter(self, line, is_taken):
        """Types a line, and presses Enter until it is taken: a client that is busy drops keys."""

        def is_typed():
            if self.agent.approve(self):
                return False
            self.press("C-u", line)
            return line in self.screen()

        def is_entered():
            if not self.agent.approve(self):
                self.press("Enter")
            with suppress(TimeoutError):
                return until(is_taken, "", seconds=3)

        self.until(is_typed, f"could not type {line!r}")
        self.until(is_entered, f"{line!r} was not taken")

    def start_turn(self, *steps):
        before = len(self.script.requests)
        self.script.steps.extend(steps)
        self.enter(f"{self.script.tag} turn {before}", lambda: len(self.script.requests) > before)

    def turn(self, *steps):
        """Plays the steps and ends the turn. Returns the model's last request."""
        ending = f"End of turn {next(self.agent.model.numbers)}."
        requests = []

        def end(request):
            requests.append(request)
            return ending

        self.start_turn(*steps, end)
        self.await_text(ending)
        return requests[0]

    def compact(self):
        self.enter("/compact", lambda: "ompacted" in self.screen())

    def exit(self):
        self.enter("/exit", lambda: not self.is_open())


class Claude(Agent):
    name = "claude"
    tool_prefix = "mcp__repld__"
    interactive = "claude"
    headless = "claude -p"
    ready = "❯"
    resume = "--continue"
    config_file = ".mcp.json"
    released_config = {
        "mcpServers": {"repld": {"type": "stdio", "command": "repld", "args": ["bridge"]}}
    }

    def set_up(self):
        self.env |= {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": KEY}
        self.env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]]},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        self.write(self.home / ".claude.json", state)
        self.configure()

    def configure(self, **settings):
        allowed = ["mcp__repld", "mcp__plugin_repld_repld", "Bash", "Skill"]
        settings["permissions"] = {"defaultMode": "default", "allow": allowed}
        settings["enabledMcpjsonServers"] = ["repld"]
        self.write(self.home / ".claude/settings.json", settings)

    def confine_shell(self):
        self.configure(sandbox={"enabled": True})

    def limit_calls(self, seconds, in_project):
        if in_project:
            self.amend_entry(self.project / self.config_file, "mcpServers", timeout=seconds * 1000)
        else:
            self.env["MCP_TOOL_TIMEOUT"] = str(seconds * 1000)
        return ""

    def approve(self, window):
        is_asked = "Make auto mode" in window.screen()
        if is_asked:
            window.press("Escape")
        return is_asked

    def shell(self, command):
        return Call("Bash", {"command": command})

    def subagent(self, script, run_in_background=False):
        task = {"description": "helper", "prompt": script.tag, "subagent_type": "general-purpose"}
        return [Call("Agent", {**task, "run_in_background": run_in_background})]


class Codex(Agent):
    name = "codex"
    tool_prefix = "mcp__repld__"
    interactive = "codex"
    headless = "codex exec --dangerously-bypass-hook-trust"
    ready = "for shortcuts"
    resume = "resume --last"
    config_file = ".codex/config.toml"
    released_config = """
        [mcp_servers.repld]
        command = "repld"
        args = ["bridge"]
        env_vars = ["XDG_RUNTIME_DIR", "VIRTUAL_ENV", "CONDA_PREFIX"]
        """

    def set_up(self):
        self.env["SCRIPT_KEY"] = KEY
        self.configure()

    def configure(self, settings="", approves_tools=True):
        config = f"""
            {settings}
            model_provider = "script"
            check_for_update_on_startup = false
            analytics.enabled = false
            features.daemon_updates = false
            [projects."{self.project}"]
            trust_level = "trusted"
            [model_providers.script]
            name = "script"
            base_url = "{self.model.url}/v1"
            env_key = "SCRIPT_KEY"
            wire_api = "responses"
            """
        if approves_tools:
            config += """
            [mcp_servers.repld]
            command = "repld"
            default_tools_approval_mode = "approve"
            """
        self.write(self.home / ".codex/config.toml", config)

    def confine_shell(self):
        self.configure('sandbox_mode = "workspace-write"', approves_tools=False)

    def free_shell(self):
        self.configure('sandbox_mode = "danger-full-access"')

    def limit_calls(self, seconds, in_project):
        if not in_project:
            return f"-c mcp_servers.repld.tool_timeout_sec={seconds}"
        config = self.project / self.config_file
        config.write_text(f"{config.read_text()}tool_timeout_sec = {seconds}\n")
        return ""

    def list_tools(self):
        return self.javascript("text(ALL_TOOLS.map(tool => tool.name).join())")

    def subagent(self, script):
        task = {"task_name": "helper", "message": script.tag, "fork_turns": "none"}
        return [Call("spawn_agent", task, "collaboration"), Call("wait_agent", {}, "collaboration")]

    def approve(self, window):
        is_asked = "Hooks need review" in window.screen()
        if is_asked:
            time.sleep(1)
            window.press("Down", "Enter")
        return is_asked

    def tool(self, tool, /, **arguments):
        call = f"await tools.{self.tool_prefix}{tool}({json.dumps(arguments)})"
        return self.javascript(f"for (const part of ({call}).content) text(part.text ?? part.type)")

    def shell(self, command):
        arguments = json.dumps({"cmd": command, "login": False, "yield_time_ms": 30_000})
        return self.javascript(f"text((await tools.exec_command({arguments})).output)")

    def javascript(self, code):
        """Codex's default model calls tools from JavaScript."""
        return Call("exec", f'// @exec: {{"yield_time_ms": {PATIENCE * 1000}}}\n{code}')


class Gemini(Agent):
    name = "gemini"
    tool_prefix = "mcp_repld_"
    interactive = "gemini --model gemini-2.5-pro --yolo"
    headless = f"{interactive} --prompt"
    ready = "Type your message"
    config_file = ".gemini/settings.json"
    released_config = {"mcpServers": {"repld": {"command": "repld", "args": ["bridge"]}}}

    def set_up(self):
        self.env |= {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": self.model.url}
        self.write(self.home / ".gemini/trustedFolders.json", {str(self.project): "TRUST_FOLDER"})
        self.configure()

    def configure(self, **settings):
        settings["security"] = {"auth": {"selectedType": "gemini-api-key"}}
        settings["privacy"] = {"usageStatisticsEnabled": False}
        settings["general"] = {"enableAutoUpdate": False, "enableAutoUpdateNotification": False}
        self.write(self.home / ".gemini/settings.json", settings)

    def limit_calls(self, seconds, in_project):
        project_file = self.project / self.config_file
        self.amend_entry(project_file, "mcpServers", timeout=seconds * 1000)
        if not in_project:
            self.configure(mcpServers=json.loads(project_file.read_text())["mcpServers"])
            project_file.unlink()
        return ""

    def shell(self, command, **options):
        return Call("run_shell_command", {"command": command, **options})


class Opencode(Agent):
    name = "opencode"
    tool_prefix = "repld_"
    interactive = "opencode"
    headless = "opencode run"
    ready = "Ask anything"
    config_file = "opencode.json"

    def set_up(self):
        self.env |= {"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_MODELS_FETCH": "1"}
        options = {"baseURL": f"{self.model.url}/v1", "apiKey": KEY}
        config = {"model": "anthropic/scripted", "share": "disabled"}
        # A model of our own, as each release drops some from its list.
        config["provider"] = {"anthropic": {"options": options, "models": {"scripted": {}}}}
        self.write(self.home / ".config/opencode/opencode.json", config)

    def limit_calls(self, seconds, in_project):
        project_file = self.project / self.config_file
        self.amend_entry(project_file, "mcp", timeout=seconds * 1000)
        if not in_project:
            entry = json.loads(project_file.read_text())["mcp"]["repld"]
            self.amend_entry(self.home / ".config/opencode/opencode.json", "mcp", **entry)
            project_file.unlink()
        return ""

    def shell(self, command):
        return Call("bash", {"command": command, "description": "A command"})


ALL = [Claude, Codex, Gemini, Opencode]
