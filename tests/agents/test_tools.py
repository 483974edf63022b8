"""Headless runs: what the model is offered, and what its calls return."""

import json
import re
import shlex
import time

import pytest

from . import odd_gists
from .clients import ALL, Claude, Codex, Gemini, Opencode
from .jobs import Job, read_events
from .model import Call, until

BUILT_IN = ["exec", "get_task", "cancel", "wait", "session", "screen", "browser_fetch"]
SLOW = "import time; time.sleep(8); print('whole'.upper())"


@pytest.mark.quick
@pytest.mark.clients(ALL)
def test_init_is_all_that_it_takes(agent):
    gist_tools = odd_gists.write(agent)
    agent.init()
    job = Job(agent)

    def finish_and_wait(request):
        job.finish()
        return agent.tool("wait", task_id=re.search(r"\bt\d+\b", request.news())[0], timeout=60)

    script = agent.play(
        agent.list_tools(),
        agent.exec("6 * 7"),
        agent.exec("[1, 2]"),
        agent.tool("double", größe=4321),
        job.start(),
        finish_and_wait,
        Job(agent).start(),
    )
    listed, number, array, doubled, running, ended, _ = script.results()
    offered = json.dumps(script.requests[0].body) + listed
    assert [name for name in BUILT_IN + gist_tools if agent.tool_prefix + name not in offered] == []
    assert "repld runs live sessions" in offered
    assert "in place of one-off shell commands" in offered or "repld/SKILL.md" in offered
    assert "42" in number and "[1, 2]" in array and "8642" in doubled
    assert "error" not in (array + doubled).lower()
    assert "still running" in running and "woken" not in running and job.word in ended
    until(lambda: not agent.processes("hook"), "a hook outlived the run")


@pytest.mark.clients([Claude, Codex, Gemini])
def test_the_first_release_s_config_still_works(agent):
    agent.write(agent.project / agent.config_file, agent.released_config)
    assert "42" in agent.play(agent.exec("6 * 7")).results()[0]


@pytest.mark.clients([Claude, Codex])
def test_the_start_of_the_instructions_stands_alone(agent):
    agent.init()
    shown = json.dumps(agent.play().requests[0].body)
    start = shown[shown.index("repld runs live sessions") :][:250]
    whole_sentences = start[: start.rindex(".")]
    assert all(word in whole_sentences for word in ("exec", "Python", "state", "task"))


@pytest.mark.clients([Claude])
def test_the_main_tools_need_no_search(agent):
    agent.init()
    tools = agent.play().requests[0].body["tools"]
    loaded = {tool["name"] for tool in tools if not tool.get("defer_loading")}
    assert {"mcp__repld__exec", "mcp__repld__wait"} <= loaded


@pytest.mark.clients([Gemini])
def test_an_argument_that_the_client_adds_is_taken(agent):
    agent.init()
    assert "42" in agent.play(agent.exec("'x' + '42'", wait_for_previous=True)).results()[0]


@pytest.mark.clients(ALL)
@pytest.mark.parametrize("where", ["project", "elsewhere"])
def test_the_client_s_timeout_never_stops_a_cell(agent, where):
    agent.init()
    flags = agent.limit_calls(3, in_project=where == "project")
    waits = [agent.tool("wait", task_id="t1", timeout=60)] * 5
    results = agent.play(agent.exec(SLOW), *waits, flags=flags).results()
    assert "WHOLE" in "".join(results)
    assert "timed out" not in "".join(results)


@pytest.mark.clients([Codex])
def test_only_a_confined_bridge_needs_no_approval(agent):
    agent.configure(approves_tools=False)
    agent.init("--sandbox", "workspace-write")
    assert "42" in agent.play(agent.exec("6 * 7")).results()[0]
    agent.init()
    assert "approval" in agent.play(agent.exec("6 * 7")).results()[0]


@pytest.mark.clients([Codex])
def test_the_desktop_and_the_user_s_folders_reach_a_session(agent):
    wanted = {"DISPLAY": ":71", "WAYLAND_DISPLAY": "wayland-71"}
    wanted |= {name: str(agent.home / name) for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME")}
    agent.env |= wanted
    agent.init()
    (result,) = agent.play(agent.exec(f"import os; [os.getenv(n) for n in {[*wanted]}]")).results()
    assert str([*wanted.values()]) in result


@pytest.mark.clients([Claude, Codex])
@pytest.mark.parametrize("has_daemon", [True, False])
def test_a_sandboxed_shell_is_told_what_to_use(agent, has_daemon):
    agent.confine_shell()
    if has_daemon:
        agent.repld("exec", "1")
    escaped = agent.home / "escaped"
    commands = ["repld status", "repld wait", f'repld exec \'open("{escaped}", "w")\'']
    script = agent.play(*map(agent.shell, commands))
    for result in script.results():
        assert "sandbox" in result and "MCP" in result and "kill" not in result
    assert script.requests[-1].arrived - script.requests[0].arrived < 10
    assert not escaped.exists()
    assert bool(agent.processes("__daemon")) == has_daemon


@pytest.mark.clients([Codex])
def test_a_sandbox_that_allows_sockets_starts_no_daemon_to_die_with_it(agent):
    agent.configure("sandbox_workspace_write.network_access = true", approves_tools=False)
    (result,) = agent.play(agent.shell("repld exec 'x = 1'")).results()
    assert "sandbox" in result and "MCP" in result


@pytest.mark.clients(ALL)
def test_the_shell_and_the_tools_are_one_client(agent):
    agent.init()
    agent.free_shell()
    stranger = []

    def answer_in_the_shell(_):
        stranger.append(agent.run("repld", "exec", "stranger", check=False))
        return agent.shell("repld exec own")

    script = agent.play(agent.exec("v = input('? ')"), answer_in_the_shell, agent.exec("v * 2"))
    assert stranger[0].returncode != 0
    assert "ownown" in script.results()[-1]


@pytest.mark.clients([Claude, Codex])
def test_a_subagent_leaves_its_parent_s_events(agent):
    agent.init()
    agent.free_shell()
    job = Job(agent)

    def after_the_job(_):
        job.finish()
        until(lambda: job.word in agent.repld("task", "t1"), "the job did not end")
        time.sleep(0.5)
        return agent.exec("'child' * 2")

    child = agent.model.script(after_the_job, agent.shell("repld exec \"'it' * 3\" | cat"))
    parent = agent.play(job.start(), *agent.subagent(child), read_events(agent))
    assert "childchild" in child.results()[0] and "ititit" in child.results()[1]
    assert job.word not in child.requests[-1].text()
    assert job.word in parent.results()[-1]


@pytest.mark.clients([Claude, Codex])
def test_a_busy_agent_hears_of_a_job_s_end_once(agent):
    agent.init()
    agent.free_shell()
    job = Job(agent)
    finish = f"touch {job.flag}; until repld task t1 | grep -q OUTPUT; do sleep 0.1; done; sleep 1"
    finish = f"REPLD_CLIENT=other sh -c {shlex.quote(finish)}"
    script = agent.play(job.start(), agent.shell(finish), agent.shell("true"), read_events(agent))
    assert "t1 ended" in script.requests[2].news()
    assert "t1 ended" not in script.requests[3].news()
    assert job.word in script.results()[-1]
    assert job.word not in script.requests[-1].text("user", "system")


@pytest.mark.clients([Claude, Codex])
def test_hooks_do_no_harm_where_repld_fails(agent):
    agent.init()
    agent.write(agent.top / "bin/repld", "#!/bin/sh\necho 'no such command' >&2; exit 2\n")
    (agent.top / "bin/repld").chmod(0o755)
    agent.env["PATH"] = f"{agent.top}/bin:{agent.env['PATH']}"
    script = agent.play(agent.shell("echo $((6 * 7))"))
    assert "42" in script.results()[0] and len(script.requests) == 2


@pytest.mark.clients([Claude])
def test_the_skill_loads(agent):
    agent.init()
    assert "do not poll" in agent.play(Call("Skill", {"skill": "repld"})).requests[-1].text()


SPOILERS = {
    "as written": lambda text: text,
    "comment": lambda text: f"// ours\n{text}",
    "trailing comma": lambda text: text.rstrip().removesuffix("}").rstrip() + ",\n}",
    "BOM": lambda text: f"\ufeff{text}",
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "missing program": lambda text: re.sub(r'("command": \[?\s*)"repld"', r'\1"nowhere"', text),
    "wrong flag": lambda text: text.replace('"bridge"', '"bridge", "--nonsense"'),
}


@pytest.mark.clients([Claude, Gemini, Opencode])
@pytest.mark.parametrize("spoiler", SPOILERS)
def test_doctor_judges_a_config_as_the_client_does(agent, spoiler):
    agent.init()
    config = agent.project / agent.config_file
    config.write_text(SPOILERS[spoiler](config.read_text()))
    assert_doctor_agrees(agent)


@pytest.mark.clients([Claude, Gemini])
def test_doctor_knows_the_settings_that_turn_a_server_off(agent):
    agent.init()
    switches = {
        "claude": [
            {"disabledMcpjsonServers": ["repld"]},
            {"permissions": {"deny": ["mcp__repld"]}},
        ],
        "gemini": [{"mcp": {"excluded": ["repld"]}}, {"mcp": {"allowed": ["other"]}}],
    }
    file = agent.project / f".{agent.name}/settings.json"
    settings = json.loads(file.read_text())
    for switch in switches[agent.name]:
        agent.write(file, settings | switch)
        assert_doctor_agrees(agent)


def assert_doctor_agrees(agent):
    checks = json.loads(agent.repld("doctor", "--json", check=False))["checks"]
    (verdict,) = (check for check in checks if check["check"] == "clients")
    script = agent.model.script(agent.exec("'x' + '42'"))
    agent.run(*shlex.split(agent.headless), script.tag, check=False)
    works = bool(script.requests) and "'x42'" in script.results()[0]
    assert verdict["ok"] == works, verdict
