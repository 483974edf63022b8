//! A cancel stops the processes of its own task, and no others.

use crate::assert_has;
use crate::harness::*;

/// Each way starts a shell, whose own child writes its pid to a file and sleeps.
const WAYS: &str = r#"
import multiprocessing, os, subprocess, threading, time
from concurrent.futures import ThreadPoolExecutor
def line(name): return f"sh -c 'echo $$ > {name}.new; mv {name}.new {name}; exec sleep 60'; true"
def popen(name): subprocess.Popen(line(name), shell=True)
def run(name): subprocess.run(line(name), shell=True)
def system(name): os.system(line(name))
def spawn(name): os.posix_spawnp('sh', ['sh', '-c', line(name)], os.environ)
def process(name): multiprocessing.Process(target=run, args=[name]).start()
def thread(name): threading.Thread(target=run, args=[name]).start()
def ended_thread(name): threading.Thread(target=popen, args=[name]).start()
pool = ThreadPoolExecutor(8)
def pooled(name): pool.submit(run, name)
async def later(start, name):
    await asyncio.sleep(0)
    await start(line(name)) if start is asyncio.create_subprocess_shell else start(name)
    await asyncio.sleep(60)
"#;

fn pid(project: &Project, name: &str) -> i32 {
    project.await_file(name);
    project.read(name).trim().parse().unwrap()
}

fn parallel(mcp: &mut Mcp, code: &str) -> String {
    let arguments = json!({"code": code, "parallel": true, "timeout": 0});
    mcp.call("exec", arguments).task()
}

#[test]
fn a_parallel_cell_and_the_main_cell_keep_their_own() {
    let (project, mut mcp) = session();
    mcp.ok(WAYS);
    mcp.ok("popen('server')");
    let server = pid(&project, "server");
    for way in [
        "run",
        "system",
        "spawn",
        "process",
        "thread",
        "ended_thread",
        "pooled",
    ] {
        let start = |mcp: &mut Mcp, name: &str, is_parallel| {
            let code = format!("{way}('{way}_{name}'); time.sleep(60)");
            if is_parallel {
                parallel(mcp, &code)
            } else {
                mcp.start(&code).task()
            }
        };
        let first = start(&mut mcp, "first", true);
        let main = start(&mut mcp, "main", false);
        let last = start(&mut mcp, "last", true);
        let [of_first, of_main, of_last] =
            ["first", "main", "last"].map(|name| pid(&project, &format!("{way}_{name}")));
        mcp.cancel(&first);
        eventually(way, || !is_alive(of_first));
        assert!(is_alive(of_main) && is_alive(of_last), "{way}");
        mcp.cancel(&main);
        eventually(way, || !is_alive(of_main));
        assert!(is_alive(of_last), "{way}");
        mcp.cancel(&last);
        eventually(way, || !is_alive(of_last));
    }
    assert!(is_alive(server));
}

#[test]
fn tasks_that_share_the_loop_keep_their_own() {
    let (project, mut mcp) = session();
    mcp.ok(WAYS);
    let ways = [
        "asyncio.create_subprocess_shell",
        "popen",
        "spawn",
        "process",
        "pooled",
    ];
    let mut started = Vec::new();
    for (index, way) in ways.iter().enumerate() {
        let deferred = mcp.ok(&format!("print(defer(later({way}, 'd{index}')))"));
        let cell = mcp.start(&format!("await later({way}, 'c{index}')")).task();
        let trigger = mcp.ok(&format!(
            "@every(99)\nasync def tick{index}(): await later({way}, 't{index}')\n\
             print(tick{index}.task_id)"
        ));
        for (task, letter) in [(deferred, 'd'), (cell, 'c'), (trigger, 't')] {
            let task = task.lines().next().unwrap().to_owned();
            started.push((task, pid(&project, &format!("{letter}{index}"))));
        }
    }
    while !started.is_empty() {
        let (task, child) = started.remove(started.len() / 2);
        assert_has!(mcp.cancel(&task).text, "stopped");
        eventually(&task, || !is_alive(child));
        assert!(started.iter().all(|(_, other)| is_alive(*other)), "{task}");
    }
}

#[test]
fn a_thread_of_an_earlier_cell_keeps_what_it_starts_later() {
    let (project, mut mcp) = session();
    mcp.ok(WAYS);
    mcp.ok(
        "go = threading.Event()\nthreading.Thread(target=lambda: go.wait() and \
        thread('earlier')).start()",
    );
    let deferred = mcp.ok("print(defer(lambda: go.wait() and system('deferred')))");
    let main = mcp.start("go.set(); run('main')").task();
    let [earlier, of_deferred, of_main] =
        ["earlier", "deferred", "main"].map(|name| pid(&project, name));
    mcp.cancel(&main);
    eventually("the cell's child to end", || !is_alive(of_main));
    assert!(is_alive(earlier) && is_alive(of_deferred));
    mcp.cancel(&deferred);
    eventually("the deferred child to end", || !is_alive(of_deferred));
    assert!(is_alive(earlier));
}

#[test]
fn an_orphan_and_a_child_of_c_code_that_holds_the_lock_are_stopped() {
    let project = Project::new();
    for flags in [&[][..], &["--sandbox", "workspace-write"]] {
        let mut mcp = project.mcp_with(flags);
        mcp.ok(WAYS);
        for code in [
            "os.system(f'({line(name)}) &'); time.sleep(60)",
            "import ctypes; ctypes.PyDLL(None).system(line(name).encode())",
            "popen(name); time.sleep(60)",
        ] {
            project.shell("rm -f child");
            let task = mcp.start(&format!("name = 'child'\n{code}")).task();
            let stat = format!("/proc/{}/stat", pid(&project, "child"));
            mcp.cancel(&task);
            let has_ended =
                format!("not os.path.exists({stat:?}) or ') Z' in open({stat:?}).read()");
            eventually(code, || mcp.exec(&has_ended).text.starts_with("True"));
        }
        mcp.action("stop", "main");
    }
}

#[test]
fn a_fork_servers_children_belong_to_the_tasks_that_asked_for_them() {
    let (project, mut mcp) = session();
    mcp.ok(WAYS);
    mcp.ok("context = multiprocessing.get_context('forkserver')");
    let code = |name| {
        format!("context.Process(target=os.system, args=[line('{name}')]).start(); time.sleep(60)")
    };
    let first = mcp.start(&code("first")).task();
    let first_child = pid(&project, "first");
    let second = parallel(&mut mcp, &code("second"));
    let second_child = pid(&project, "second");
    mcp.cancel(&first);
    eventually("the first child's end", || !is_alive(first_child));
    assert!(is_alive(second_child));
    mcp.cancel(&second);
    eventually("the second child's end", || !is_alive(second_child));
}

#[test]
fn an_orphan_that_may_be_anothers_is_spared_and_named() {
    let (project, mut mcp) = session();
    mcp.ok(WAYS);
    mcp.ok("popen('server')");
    let task = mcp
        .start("os.system('(' + line('orphan') + ') &'); open('left', 'w'); time.sleep(60)")
        .task();
    let orphan = pid(&project, "orphan");
    project.await_file("left");
    mcp.cancel(&task);
    assert_has!(
        mcp.push("processes_left").0,
        "not interrupted",
        format!("pid {orphan}")
    );
    assert!(is_alive(orphan));
}
