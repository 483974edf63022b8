//! A session's processes: how they are stopped, and what they may use.

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, prlimit};

use crate::harness::*;
use crate::{assert_has, assert_lacks};

/// Starts a child, and an orphan that has left its session and emptied its environment.
const FAMILY: &str = "
import subprocess
child = subprocess.Popen(['sleep', '600'])
script = 'setsid env -i sleep 600 >/dev/null 2>&1 & echo $!'
orphan = int(subprocess.check_output(script, shell=True))
print(child.pid, orphan)
";

fn parent_of(pid: i32) -> Option<i32> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
}

fn descendants(root: i32) -> Vec<i32> {
    let is_below = |pid: &i32| {
        std::iter::successors(parent_of(*pid), |pid| parent_of(*pid)).any(|pid| pid == root)
    };
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(is_below).collect()
}

/// Returns the keeper of a session with a child, an orphan and a checkpoint, and all of those.
fn start_family(project: &Project) -> (i32, Vec<i32>) {
    project.ok(&["exec", FAMILY]);
    project.ok(&["checkpoint"]);
    let keeper = project.ok(&["exec", "import os; os.getppid()"]);
    let keeper = keeper.trim().parse().unwrap();
    let family = descendants(keeper);
    assert!(family.len() >= 4, "{family:?}");
    (keeper, family)
}

#[track_caller]
fn assert_gone(pids: &[i32]) {
    let left: Vec<i32> = pids.iter().copied().filter(|pid| is_alive(*pid)).collect();
    left.iter().copied().for_each(kill);
    assert!(left.is_empty(), "{left:?} of {pids:?} are left");
}

#[test]
fn a_killed_keeper_leaves_no_process_and_takes_no_other() {
    let project = Project::new();
    let (keeper, family) = start_family(&project);
    project.ok(&["start", "other", "--", "bash", "--norc"]);
    project.ok(&["exec", "-s", "other", "sleep 600 & job=$!"]);
    kill(keeper);
    eventually("their end", || !family.iter().any(|pid| is_alive(*pid)));
    let told = project.run(&["exec", "1"]).err;
    assert_lacks!(told, "rollback");
    let check = "kill -0 $job && echo alive";
    assert_eq!(project.ok(&["exec", "-s", "other", check]), "alive\n");
}

#[test]
fn stop_ends_what_a_killed_daemon_and_keeper_left() {
    let (project, bystander) = (Project::new(), Project::new());
    let (keeper, family) = start_family(&project);
    let (_, others) = start_family(&bystander);
    let daemon = project.daemon_pid();
    signal(daemon, Signal::STOP);
    kill(keeper);
    kill(daemon);
    eventually("their end", || !is_alive(daemon) && !is_alive(keeper));
    assert!(family.iter().any(|pid| is_alive(*pid)));
    assert_has!(project.ok(&["stop"]), "left behind");
    assert_gone(&family);
    assert!(others.iter().all(|pid| is_alive(*pid)));
}

#[test]
fn a_suspended_keeper_does_not_keep_its_session_from_stopping() {
    let project = Project::new();
    let (keeper, family) = start_family(&project);
    signal(keeper, Signal::STOP);
    project.ok(&["stop"]);
    assert_gone(&family);
    assert_gone(&[keeper]);
}

#[test]
fn a_sandbox_ends_with_its_bubblewrap_or_its_daemon() {
    for kills_daemon in [false, true] {
        let project = Project::new();
        project.ok(&["start", "main", "--sandbox", "workspace-write"]);
        project.ok(&["exec", FAMILY]);
        let daemon = project.daemon_pid();
        let family = descendants(daemon);
        let bubblewrap = family.iter().find(|pid| {
            std::fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|name| name == "bwrap\n")
        });
        kill(if kills_daemon {
            daemon
        } else {
            *bubblewrap.unwrap()
        });
        eventually("their end", || !family.iter().any(|pid| is_alive(*pid)));
    }
}

#[test]
fn two_hundred_sessions_fit_under_the_usual_soft_limit() {
    let project = Project::new();
    let ran = project.shell(
        "set -e; ulimit -Sn 1024
        for n in $(seq 200); do repld start s$n -- sh >/dev/null; done
        repld exec -s s1 'ulimit -Sn'; repld exec -s s200 'ulimit -Sn'
        repld exec 'import resource; resource.getrlimit(resource.RLIMIT_NOFILE)[0]'",
    );
    assert_eq!(ran.out, "1024\n1024\n1024\n", "{}", ran.err);
}

#[test]
fn at_the_hard_limit_a_start_is_refused_and_the_others_work() {
    let project = Project::new();
    let ran = project.shell(
        "ulimit -n 100; repld exec 'x = 1'
        for n in $(seq 40); do repld start s$n -- sh || break; done",
    );
    assert_has!(ran.err, "limit of 100 open files", "ulimit -Hn");
    assert_eq!(project.ok(&["exec", "-s", "s1", "echo $((6 * 7))"]), "42\n");
    let large = format!("len('{}') + x", "a".repeat(3_000_000));
    assert_eq!(
        project.run_with_input(&["exec", "-"], &large).out,
        "3000001\n"
    );
    project.ok(&["stop", "s1"]);
    project.ok(&["stop", "s2"]);
    project.ok(&["start", "again", "--", "sh"]);
}

#[test]
fn a_long_input_arrives_whole_when_the_daemon_has_no_descriptor_left() {
    let (project, mut mcp) = session();
    mcp.ok("1");
    let daemon = Pid::from_raw(project.daemon_pid());
    let none_left = Rlimit {
        current: Some(3),
        ..getrlimit(Resource::Nofile)
    };
    let usual = prlimit(daemon, Resource::Nofile, none_left).unwrap();
    let reply = mcp.exec(&format!("len('{}')", "a".repeat(3_000_000)));
    prlimit(daemon, Resource::Nofile, usual).unwrap();
    assert_eq!(reply.text.lines().next(), Some("3000000"));
}

/// Takes three seconds, and keeps all that it writes in its own buffer until the end.
const SLOW_WRITE: &str = "
import time
def save():
    with open('saved', 'w') as file:
        open('saving', 'w').close()
        for _ in range(30):
            file.write('x')
            time.sleep(0.1)
";

#[test]
fn a_command_that_is_writing_a_file_finishes_before_its_shell_stops() {
    let project = Project::new();
    project.write("save.py", format!("{SLOW_WRITE}save()"));
    project.ok(&["start", "sh", "--", "bash", "--norc"]);
    let command = format!("{} save.py", python().display());
    project.run(&["exec", "-s", "sh", "--timeout", "0", &command]);
    project.await_file("saving");
    let stop = project.run(&["stop", "sh"]);
    assert_eq!(project.read("saved").len(), 30);
    assert_lacks!(stop.out + &stop.err, "killed");
}

#[test]
fn python_finishes_a_file_at_exit_even_if_the_daemon_is_killed() {
    for kills_daemon in [false, true] {
        let project = Project::new();
        let code = format!("{SLOW_WRITE}import atexit, os; atexit.register(save); os.getpid()");
        let worker = project.ok(&["exec", &code]).trim().parse().unwrap();
        if kills_daemon {
            kill(project.daemon_pid());
            eventually("its end", || !is_alive(worker));
        } else {
            project.ok(&["stop"]);
        }
        assert_eq!(project.read("saved").len(), 30);
    }
}

#[test]
fn a_program_that_ignores_end_of_file_gets_sigterm() {
    let project = Project::new();
    let script = r#"exec sh -c "trap 'touch told; exit' TERM; touch up; sleep 600 & wait""#;
    project.ok(&["start", "p", "--", "sh"]);
    project.run(&["exec", "-s", "p", "--timeout", "0", script]);
    project.await_file("up");
    project.ok(&["stop", "p"]);
    assert!(project.root.join("told").exists());
}

#[test]
fn a_confined_session_restarts_after_the_binary_is_replaced_or_deleted() {
    let project = Project::new();
    let installed = project.home.path().join("installed");
    let copied = project.program("cp").arg(REPLD).arg(&installed).status();
    assert!(copied.unwrap().success());
    let mut start = project.program(&installed);
    start.args(["start", "main", "--sandbox", "workspace-write"]);
    assert!(start.output().unwrap().status.success());

    let check = "import os; os.environ['REPLD_SANDBOXED'], os.path.exists('/proc/self/fd/12')";
    std::fs::rename(project.write("other", "not repld"), &installed).unwrap();
    project.ok(&["restart", "main"]);
    assert_eq!(project.ok(&["exec", check]), "('1', False)\n");
    std::fs::remove_file(&installed).unwrap();
    project.ok(&["restart", "main"]);
    assert_eq!(project.ok(&["exec", check]), "('1', False)\n");
}

#[test]
fn a_transcript_that_cannot_be_written_is_told_of() {
    let project = Project::new();
    std::os::unix::fs::symlink("/dev/full", project.root.join("log")).unwrap();
    project.shell("BGCMDDIR=. repld bgcmd START sh");
    let ran = project.run(&["exec", "-s", "bgcmd", "echo works"]);
    assert_eq!(ran.out, "works\n");
    assert_has!(ran.err, "transcript", "No space left");
}

#[test]
fn a_child_that_outlives_its_program_finishes_writing_or_is_named() {
    let project = Project::new();
    let start = |script: &str| {
        let code = format!("import subprocess; _ = subprocess.Popen({script:?}, shell=True)");
        project.ok(&["exec", &code]);
    };
    start("for n in $(seq 50); do echo >>log; sleep 0.02; done");
    project.await_file("log");
    let stop = project.run(&["stop", "main"]);
    // On a busy machine it may seem to have come to rest.
    assert!(project.read("log").len() == 50 || (stop.out + &stop.err).contains("killed"));
    start("touch up; exec sleep 600");
    project.await_file("up");
    let stop = project.run(&["stop", "main"]);
    assert_has!(stop.out + &stop.err, "left 1 process(es) running");
}

#[test]
fn deferred_work_cleans_up_at_a_stop() {
    let (project, mut mcp) = session();
    mcp.ok("import asyncio, time
def plain():
    with open('plain', 'w') as file:
        file.write('kept'); open('began', 'w').close(); time.sleep(600)
async def on_loop():
    with open('on_loop', 'w') as file:
        file.write('kept'); open('began too', 'w').close(); await asyncio.sleep(600)
defer(plain); defer(on_loop())");
    project.await_file("began");
    project.await_file("began too");
    mcp.action("stop", "main");
    assert_eq!(project.read("plain") + &project.read("on_loop"), "keptkept");
}

#[test]
fn status_leaves_out_a_checkpoint_that_was_killed() {
    let project = Project::new();
    project.ok(&["exec", "1"]);
    project.ok(&["checkpoint"]);
    let status: Value = serde_json::from_str(&project.ok(&["status", "--json"])).unwrap();
    let pid = status["sessions"][0]["checkpoints"][0]["pid"]
        .as_i64()
        .unwrap() as i32;
    kill(pid);
    eventually("its end", || !is_alive(pid));
    assert_lacks!(project.ok(&["status"]), "checkpoint ");
}
