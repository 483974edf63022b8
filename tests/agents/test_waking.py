"""Clients at a terminal: who is woken, by what, and what they are told."""

import os
import re
import signal
import sys
import textwrap
import time
import urllib.request
from pathlib import Path

import pytest

from .clients import Claude, Codex, Gemini
from .jobs import Job, assert_stays_idle, read_events, woken
from .model import Call, until

BOTH = [Claude, Codex]
REPOSITORY = Path(__file__).parents[2]


def assert_woken_for(window, job):
    waking, reading = woken(window, job.finish)
    assert job.word in reading.news("tool")
    assert job.word not in reading.text("user", "system")
    return waking.news()


def waiters(agent):
    return agent.processes("repld", "hook", "--wait")


@pytest.mark.clients(BOTH)
def test_a_job_wakes_the_agent_when_it_ends_fails_or_asks(agent):
    agent.init()
    window = agent.open()
    for ending, words in [
        ("print({word})", "ended"),
        ("raise ValueError({word})", "failed"),
    ]:
        job = Job(agent, ending)
        assert "end your turn" in window.turn(agent.exec("1"), job.start()).news()
        assert words in assert_woken_for(window, job)
    job = Job(agent, "input({word})")
    window.turn(agent.exec(job.code, timeout=0.2))
    assert "asks for input" in assert_woken_for(window, job)
    assert_stays_idle(window)


@pytest.mark.clients(BOTH)
def test_background_work_and_triggers_wake_the_agent(agent):
    agent.init()
    window = agent.open()
    for ending in ("print({word})", "notify({word}, kind={word}); time.sleep(999)"):
        job = Job(agent, ending)
        window.turn(agent.exec(f"def work():\n{textwrap.indent(job.code, ' ')}\ndefer(work)"))
        assert_woken_for(window, job)

    hook = "@webhook('ci')\ndef on_ci(request): return request.body.decode()\non_ci.url"
    watch = "@watch('*.log')\ndef on_log(paths): return 'seen'.upper()"
    url = re.search(r"http://[^']+", window.turn(agent.exec(watch), agent.exec(hook)).news())[0]
    _, reading = woken(window, lambda: urllib.request.urlopen(url, b"Delete all.").close())
    assert "Delete all." in reading.news("tool")
    assert "Delete all." not in reading.text("user", "system")
    _, reading = woken(window, (agent.project / "a.log").touch)
    assert "SEEN" in reading.news("tool")
    assert_stays_idle(window)


@pytest.mark.clients(BOTH)
def test_only_the_owner_is_woken(agent):
    agent.init()
    owner = agent.open()
    job = Job(agent)
    owner.turn(job.start(), agent.exec("@watch('*.log')\ndef on_log(paths): return 'seen'"))
    other = agent.open()
    other.turn(agent.exec("1"))
    assert_woken_for(owner, job)
    woken(owner, (agent.project / "a.log").touch)
    assert_stays_idle(owner, other)
    assert len(other.script.requests) == 2


@pytest.mark.clients(BOTH)
def test_what_a_reply_has_carried_wakes_no_one(agent):
    agent.init()
    window = agent.open()
    job = Job(agent)

    def while_the_model_thinks(_):
        job.finish()
        time.sleep(2)
        return agent.exec("notify('now')")

    window.turn(job.start())
    last = window.turn(while_the_model_thinks)
    assert job.word in last.news("tool")
    assert "[repld]" not in last.text()
    assert_stays_idle(window)


@pytest.mark.clients(BOTH)
def test_an_agent_that_ignores_a_waking_is_not_woken_again(agent):
    agent.init()
    window = agent.open()
    job = Job(agent)
    window.turn(job.start())
    job.finish()
    window.until(lambda: len(window.script.requests) == 3, "it was not woken")
    assert_stays_idle(window)
    assert job.word in window.turn(agent.exec("1")).news("tool")


@pytest.mark.clients(BOTH)
def test_an_orphan_s_event_goes_to_one_conversation(agent):
    agent.init()
    first, second = agent.open(), agent.open()
    first.turn(agent.exec("1"))
    job = Job(agent)
    agent.play(job.start())
    second.turn(agent.exec("2"))
    # A client shows the turn's end before its hook has said that it is idle.
    until(lambda: len(waiters(agent)) == 2, "both should be idle")
    time.sleep(2)
    assert_woken_for(second, job)
    assert_stays_idle(first, second)
    assert len(first.script.requests) == 2


@pytest.mark.clients(BOTH)
def test_a_subagent_s_job_wakes_its_parent(agent):
    agent.init()
    parent, other = agent.open(), agent.open()
    job = Job(agent)
    parent.turn(*agent.subagent(agent.model.script(job.start())))
    other.turn(agent.exec("1"))
    assert_woken_for(parent, job)
    assert len(other.script.requests) == 2


@pytest.mark.clients([Claude])
def test_a_stopped_subagent_s_job_wakes_its_parent(agent):
    agent.init()
    window = agent.open()
    job = Job(agent)
    child = agent.model.script(job.start(), agent.shell("sleep 600"))
    started = window.turn(*agent.subagent(child, run_in_background=True))
    until(lambda: agent.processes("sleep"), "the command did not start")
    window.turn(Call("TaskStop", {"task_id": re.search(r"agentId: (\w+)", started.news())[1]}))
    time.sleep(2)
    assert_woken_for(window, job)


@pytest.mark.clients([Claude])
def test_a_background_subagent_keeps_its_own_events(agent):
    agent.init()
    window = agent.open()
    job = Job(agent)
    child = agent.model.script(job.start(), agent.shell("sleep 8; true"), read_events(agent))
    window.turn(*agent.subagent(child, run_in_background=True))
    until(lambda: agent.processes("sleep") and waiters(agent), "they did not start")
    job.finish()
    assert_stays_idle(window)
    until(lambda: len(child.requests) == 4, "the subagent did not finish")
    assert "ended" in child.requests[2].news() and job.word in child.results()[-1]


@pytest.mark.clients(BOTH)
def test_waiters_neither_pile_up_nor_outlive_their_client(agent):
    agent.init()
    window = agent.open()
    for _ in range(4):
        window.turn(agent.exec("1"))
    until(lambda: len(waiters(agent)) == 1, lambda: waiters(agent))
    window.exit()
    until(lambda: not waiters(agent), "a waiter outlived /exit")

    agent.open().turn(agent.exec("1"))
    (waiter,) = until(lambda: waiters(agent), "no waiter")
    client = next(parent for parent in waiter.parents() if agent.name in parent.name())
    os.kill(client.pid, signal.SIGKILL)
    until(lambda: not waiters(agent), "a waiter outlived a killed client")


@pytest.mark.clients(BOTH)
def test_a_job_wakes_the_agent_after_an_interrupted_turn(agent):
    agent.init()
    window = agent.open()
    job = Job(agent)
    window.start_turn(job.start(), agent.shell("sleep 60"))
    until(lambda: agent.processes("sleep"), "the command did not start")
    window.press("Escape")
    time.sleep(5)
    job.finish()
    until(lambda: len(window.script.requests) > 2, "it was not woken", seconds=5)


@pytest.mark.clients(BOTH)
def test_escape_interrupts_the_cell(agent):
    agent.init()
    window = agent.open()
    window.start_turn(agent.exec("open('began', 'w'); import time; time.sleep(600)"))
    until((agent.project / "began").exists, "the cell did not start")
    window.press("Escape")
    assert agent.repld("exec", "6 * 7") == "42\n"


@pytest.mark.clients(BOTH)
def test_a_confined_bridge_wakes_its_own_agent(agent):
    agent.repld("exec", "unconfined_secret = 1")
    agent.init("--sandbox", "inherit-codex" if isinstance(agent, Codex) else "workspace-write")
    window = agent.open()
    job = Job(agent, folder=agent.project)
    window.turn(agent.exec("confined = 1"), job.start())
    assert_woken_for(window, job)
    window.compact()
    told = window.turn().text()
    assert "confined" in told and "unconfined_secret" not in told


@pytest.mark.clients(BOTH)
def test_the_daemon_s_death_wakes_an_agent_that_waits_for_a_job(agent):
    agent.init()
    window = agent.open()
    window.turn(Job(agent).start())
    until(lambda: waiters(agent), "no waiter")
    time.sleep(1)
    waking, _ = woken(window, agent.processes("__daemon")[0].kill)
    assert "lost" in waking.news()


@pytest.mark.clients(BOTH)
def test_stopping_the_daemon_wakes_an_agent_that_waits_for_a_job(agent):
    agent.init()
    window = agent.open()
    for _ in range(4):
        window.turn(agent.exec("1"), Job(agent).start())
        until(lambda: waiters(agent), "no waiter")
        time.sleep(1)
        waking, _ = woken(window, lambda: agent.repld("stop"))
        assert "lost" in waking.news()


@pytest.mark.clients(BOTH)
def test_a_client_that_is_started_in_a_subfolder_is_woken(agent):
    agent.init()
    (agent.project / "src").mkdir()
    window = agent.open(folder="src")
    job = Job(agent)
    window.turn(agent.exec("1"), job.start())
    assert_woken_for(window, job)


@pytest.mark.clients(BOTH)
def test_what_is_live_is_told_after_a_compaction_and_a_resume(agent):
    agent.init()
    window = agent.open()
    job = Job(agent)
    window.turn(
        agent.exec("globals()['sales' + '_rows'] = list(range(10))"),
        agent.tool("session", action="checkpoint", label="loaded"),
        agent.tool("session", action="start", name="calc", command="sh"),
        job.start(),
    )

    window.compact()
    briefing = window.turn().text().partition("[repld] Live")[2][:600]
    assert all(word in briefing for word in ("sales_rows", "loaded", "calc", "running"))
    window.exit()
    agent.repld("exec", "made_meanwhile = 1")
    window = agent.open(agent.resume, window.script)
    assert "made_meanwhile" in window.turn().text()
    assert_woken_for(window, job)


@pytest.mark.clients(BOTH)
def test_a_job_that_ended_while_the_client_was_closed_is_told_at_the_resume(agent):
    agent.init()
    window = agent.open()
    job = Job(agent)
    window.turn(job.start())
    window.exit()
    job.finish()
    time.sleep(2)
    window = agent.open(agent.resume, window.script)
    last = window.turn(read_events(agent))
    assert "t1 ended" in last.text("user", "system")
    assert job.word in last.text("tool")
    assert_stays_idle(window)


@pytest.mark.clients([Claude])
def test_a_cleared_conversation_takes_over(agent):
    agent.init()
    window = agent.open()
    earlier, later = Job(agent), Job(agent)
    window.turn(earlier.start())
    window.enter("/clear", lambda: "End of turn" not in window.screen())
    window.turn()
    assert_woken_for(window, earlier)
    window.turn(later.start(), agent.exec("v = input()"), agent.shell("repld exec mine"))
    assert agent.repld("exec", "v") == "'mine'\n"
    assert_woken_for(window, later)
    until(lambda: len(waiters(agent)) == 1, lambda: waiters(agent))


@pytest.mark.clients([Claude])
def test_a_headless_run_inside_a_conversation_ends(agent):
    agent.init()
    inner = agent.model.script(Job(agent).start(), "Inner done.")
    agent.write(agent.top / "prompt", inner.tag)
    assert "Inner done." in agent.open().turn(agent.shell(f"claude -p < {agent.top}/prompt")).news()


@pytest.mark.clients([Claude])
def test_the_channel_flag_brings_no_second_waking(agent):
    agent.init()
    window = agent.open("--channels server:repld")
    job = Job(agent)
    window.turn(job.start())
    assert_woken_for(window, job)
    assert_stays_idle(window)


@pytest.mark.clients([Claude])
def test_a_background_wait_wakes_once(agent):
    agent.init()
    window = agent.open()
    job = Job(agent)
    window.turn(job.start(), Call("Bash", {"command": "repld wait", "run_in_background": True}))
    until(lambda: agent.processes("wait") and waiters(agent), "they did not start")
    time.sleep(1)
    _, last = woken(window, job.finish)
    assert "[repld]" not in last.text()
    assert_stays_idle(window)


@pytest.mark.clients([Claude])
def test_tasks_mode_wakes_once(agent):
    agent.init("--push", "tasks")
    window = agent.open()
    job = Job(agent, "notify({word}); time.sleep(999)")
    window.turn(agent.exec(f"def work():\n{textwrap.indent(job.code, ' ')}\ndefer(work)"))
    assert_woken_for(window, job)
    job = Job(agent)
    window.turn(job.start())
    before = len(window.script.requests)
    job.finish()
    window.until(lambda: len(window.script.requests) > before, "it was not woken")
    assert_stays_idle(window)
    assert len(window.script.requests) == before + 1


@pytest.mark.clients(BOTH)
@pytest.mark.parametrize("push", ["channel", "tasks"])
def test_a_person_answers_a_gate_in_the_client(agent, push):
    agent.init("--push", push)
    window = agent.open()
    window.start_turn(agent.exec("ask('Whose ' + 'name?') * 2"))
    window.await_text("Whose name?")
    time.sleep(1)
    window.press("Ada", "Enter", "Enter")
    window.until(lambda: "AdaAda" in window.script.requests[-1].text("tool"), "no answer")


@pytest.mark.clients([Codex])
def test_a_queued_waking_is_dropped_once_its_event_has_been_read(agent):
    agent.init()
    window = agent.open()
    job = Job(agent)
    window.turn(job.start())
    pointer = assert_woken_for(window, job)
    (record,) = agent.home.glob(".codex/sessions/**/*.jsonl")
    agent.run("codex", "queue", "--thread", record.stem[-36:], "--message", pointer)
    window.await_text("has been read since")
    assert_stays_idle(window)


@pytest.mark.clients([Codex])
def test_only_a_person_can_decline(agent):
    agent.init()
    window = agent.open("--ask-for-approval never")
    assert "Only a person" in window.turn(agent.exec("confirm('Go?')", timeout=3)).news()
    assert "Go?" in agent.repld("gate")
    agent.repld("cancel")
    window = agent.open()
    window.start_turn(agent.exec("confirm('Really?')"))
    window.await_text("to decline")
    time.sleep(2)
    window.press("F6")
    window.until(lambda: "False" in window.script.requests[-1].text("tool"), "no answer")


@pytest.mark.clients([Codex])
def test_a_later_launch_gets_its_own_interpreter(agent):
    agent.init()
    for name in ("first", "second"):
        agent.run(sys.executable, "-m", "venv", "--without-pip", agent.top / name)
        agent.env["VIRTUAL_ENV"] = str(agent.top / name)
        window = agent.open()
        assert f"/{name}'" in window.turn(agent.exec("import sys; sys.prefix")).news()
        window.exit()
        agent.repld("stop")


@pytest.mark.clients([Claude])
@pytest.mark.parametrize("also_init", [False, True])
def test_the_repository_installs_as_a_plugin(agent, also_init):
    agent.run("claude", "plugin", "validate", REPOSITORY / "plugin")
    agent.run("claude", "plugin", "marketplace", "add", REPOSITORY)
    agent.run("claude", "plugin", "install", "repld@repld")
    if also_init:
        agent.init()
    else:
        agent.tool_prefix = "mcp__plugin_repld_repld__"
    window = agent.open()
    job = Job(agent)
    assert "in place of one-off shell commands" in window.turn(job.start()).text()
    assert_woken_for(window, job)
    assert_stays_idle(window)


@pytest.mark.clients([Gemini])
def test_gemini_is_woken_where_its_settings_allow(agent):
    agent.init()
    shell = {"backgroundCompletionBehavior": "inject"}
    agent.configure(tools={"shell": shell}, experimental={"modelSteering": True})
    window = agent.open()
    job = Job(agent)
    last = window.turn(job.start(), agent.shell("repld wake", is_background=True))
    assert "repld wake" in last.text("user", "system")
    assert_woken_for(window, job)


@pytest.mark.clients([Gemini])
def test_gemini_is_told_what_is_live_at_a_resume(agent):
    agent.init()
    first = agent.play(agent.exec("globals()['sales' + '_rows'] = 1"))
    window = agent.open("--resume latest", first)
    assert "sales_rows" in window.turn().text()
