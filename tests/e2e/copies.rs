//! What every kind of copy keeps: threads, descriptors and the state of the cells that count.

use std::collections::BTreeMap;

use crate::assert_has;
use crate::harness::*;

fn act(mcp: &mut Mcp, arguments: Value) {
    let reply = mcp.call("session", arguments);
    assert!(!reply.is_error, "{}", reply.text);
}

fn ok_in(mcp: &mut Mcp, session: &str, code: &str) -> String {
    let reply = mcp.exec_in(session, code);
    assert!(!reply.is_error, "{session}: {}", reply.text);
    reply.text
}

/// Runs `code` in each kind of copy of main, and then in main itself.
fn everywhere(mcp: &mut Mcp, code: &str) -> Vec<String> {
    let scratch = json!({"code": code, "scratch": true, "timeout": 30});
    let mut results = vec![mcp.call("exec", scratch).text];
    act(mcp, json!({"action": "checkpoint", "label": "a"}));
    act(mcp, json!({"action": "fork", "name": "live"}));
    act(
        mcp,
        json!({"action": "fork", "name": "paused", "label": "a"}),
    );
    for session in ["live", "paused", "main"] {
        results.push(ok_in(mcp, session, code));
    }
    for session in ["live", "paused"] {
        act(mcp, json!({"action": "stop", "name": session}));
    }
    act(mcp, json!({"action": "rollback"}));
    results.push(mcp.ok(code));
    results
}

#[test]
fn threads_go_on_and_keep_the_locks_that_they_hold() {
    let (_project, mut mcp) = session();
    mcp.ok("import ctypes, queue, threading\n\
            libc = ctypes.CDLL(None); lock, kind = (ctypes.create_string_buffer(64) for _ in 'ab')\n\
            libc.pthread_mutexattr_settype(kind, 1); libc.pthread_mutex_init(lock, kind)\n\
            asked, told = queue.Queue(), queue.Queue()\n\
            def hold():\n    told.put(libc.pthread_mutex_lock(lock)); asked.get(); told.put(libc.pthread_mutex_unlock(lock))\n\
            thread = threading.Thread(target=hold); thread.start(); told.get()");
    let code = "is_ours = str(thread.native_id) in __import__('os').listdir('/proc/self/task')\n\
                asked.put(1); thread.join(); is_ours, told.get(), libc.pthread_mutex_trylock(lock)";
    assert_eq!(everywhere(&mut mcp, code), ["(True, 0, 0)"; 5]);
}

#[test]
fn each_copy_has_descriptors_of_its_own_in_the_same_state() {
    let (project, mut mcp) = session();
    project.write("letters", "abcdef");
    mcp.ok("import ctypes, mmap, os, select, socket, tempfile, threading\n\
            libc = ctypes.CDLL(None)\n\
            reader, writer = os.pipe(); os.write(writer, b'pipe')\n\
            left, right = socket.socketpair(); left.send(b'pair'); right.send(b'back')\n\
            counter = libc.eventfd(7, 0); poll = select.epoll(); poll.register(counter, select.EPOLLIN)\n\
            file = os.open('letters', os.O_RDONLY); twin = os.dup(file); os.read(file, 2)\n\
            spool = tempfile.TemporaryFile(); spool.write(b'spool'); spool.flush(); view = mmap.mmap(spool.fileno(), 5)\n\
            hidden = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE); hidden[0] = 9; hidden.madvise(mmap.MADV_DONTFORK)\n\
            loop = asyncio.new_event_loop(); threading.Thread(target=loop.run_forever, daemon=True).start()");
    let code = "view[0] += 1; spool.seek(0)\n\
                (os.read(reader, 9), right.recv(9), left.recv(9), len(poll.poll(0)), os.read(counter, 8)[0], poll.poll(0),\n\
                 os.read(twin, 1), os.read(file, 1), spool.read(), hidden[0],\n\
                 asyncio.run_coroutine_threadsafe(asyncio.sleep(0.001, 'loop'), loop).result())";
    let expected = "(b'pipe', b'pair', b'back', 1, 7, [], b'c', b'd', b'tpool', 9, 'loop')";
    assert_eq!(everywhere(&mut mcp, code), [expected; 5]);
}

#[test]
fn idle_process_pools_work_in_each_copy_and_busy_ones_refuse_it() {
    let (_project, mut mcp) = session();
    mcp.ok("import concurrent.futures, multiprocessing, time\n\
            context = multiprocessing.get_context('fork')\n\
            pool, executor = context.Pool(1), concurrent.futures.ProcessPoolExecutor(1, context)\n\
            executor.submit(int).result()");
    let code = "pool.map(abs, [-1]), list(executor.map(abs, [-2]))";
    assert_eq!(everywhere(&mut mcp, code), ["([1], [2])"; 5]);
    mcp.ok("executor.submit(time.sleep, 99);");
    let refused = mcp.action("checkpoint", "main").text;
    assert_has!(refused, "ProcessPoolExecutor has jobs");
    mcp.ok("[each.kill() for each in multiprocessing.active_children()];");
}

#[test]
fn copies_of_busy_threads_are_right() {
    let (_project, mut mcp) = session();
    mcp.ok("import sqlite3, sys, threading, time, zlib\n\
            sys.setswitchinterval(0.0002); db = sqlite3.connect(':memory:', check_same_thread=False)\n\
            query = 'with recursive t(n) as (select 1 union all select n + 1 from t where n < 999) select sum(n) from t'\n\
            jobs = [lambda: db.execute(query).fetchall(), lambda: zlib.compress(bytes(99999)),\n\
                    lambda: [(thread := threading.Thread(target=int)).start(), thread.join()]]\n\
            rounds = [0] * len(jobs)\n\
            def work(index, expected):\n    while jobs[index]() == expected: rounds[index] += 1\n\
            for index, job in enumerate(jobs): threading.Thread(target=work, args=(index, job()), daemon=True).start()");
    let code = "before = rounds[:]\n\
                while any(now < then + 2 for now, then in zip(rounds, before)): time.sleep(0.001)\n\
                'right'";
    for _ in 0..scaled(4) {
        assert_eq!(everywhere(&mut mcp, code), ["'right'"; 5]);
    }
}

const START: &str = "import io, random, sqlite3, asyncio\n\
    from concurrent.futures import ThreadPoolExecutor\n\
    random.seed(1); seen = []; numbers = iter(range(10**6)); pool = ThreadPoolExecutor(2)\n\
    db = sqlite3.connect(':memory:'); db.execute('create table t (n)'); file = open('digits', 'rb', 0)";
const CELLS: [&str; 6] = [
    "seen.append(random.random())",
    "seen.append(next(numbers))",
    "db.execute('insert into t values (?)', [len(seen)]);",
    "seen.append(pool.submit(len, seen).result())",
    "seen.append(file.read(3))",
    "seen.append(asyncio.run(asyncio.sleep(0, len(seen))))",
];
const LOOK: &str = "print(seen, db.execute('select * from t').fetchall())";

/// The cells that should count for a session, and for each of its checkpoints.
#[derive(Clone, Default)]
struct Expected {
    cells: Vec<&'static str>,
    checkpoints: BTreeMap<String, Vec<&'static str>>,
}

#[test]
fn random_copies_equal_a_replay_of_the_cells_that_count() {
    for seed in 0..scaled(1) {
        let (project, mut mcp) = session();
        project.write("digits", "0123456789".repeat(99));
        mcp.ok(START);
        let mut random = fastrand::Rng::with_seed(seed);
        let mut all = BTreeMap::from([("main".to_owned(), Expected::default())]);
        for step in 0..120 {
            take_a_random_step(&mut mcp, &mut random, &mut all, step);
        }
        for (name, expected) in all {
            let script = [&[START][..], &expected.cells, &[LOOK]].concat().join("\n");
            let plain = project.program(python()).args(["-c", &script]).output();
            let plain = String::from_utf8(plain.unwrap().stdout).unwrap();
            let shown = ok_in(&mut mcp, &name, LOOK);
            assert_eq!(shown, plain.trim(), "{name}, seed {seed}");
        }
    }
}

fn take_a_random_step(
    mcp: &mut Mcp,
    random: &mut fastrand::Rng,
    all: &mut BTreeMap<String, Expected>,
    step: usize,
) {
    let name = random.choice(all.keys()).unwrap().clone();
    let count = all.len();
    let session = all.get_mut(&name).unwrap();
    let cell = random.choice(CELLS).unwrap();
    let saved = random.choice(session.checkpoints.clone());
    match (random.usize(..12), saved) {
        (0 | 1, _) => {
            let label = random.usize(..3).to_string();
            act(
                mcp,
                json!({"action": "checkpoint", "name": name, "label": label}),
            );
            session.checkpoints.insert(label, session.cells.clone());
        }
        (2, Some((label, cells))) => {
            act(
                mcp,
                json!({"action": "rollback", "name": name, "label": label}),
            );
            session.cells = cells;
        }
        (3, saved) if count < 5 => {
            let (label, cells) = saved.filter(|_| random.bool()).unzip();
            let fork = format!("fork{step}");
            act(
                mcp,
                json!({"action": "fork", "name": fork, "from": name, "label": label}),
            );
            let expected = Expected {
                cells: cells.unwrap_or(session.cells.clone()),
                ..Expected::default()
            };
            all.insert(fork, expected);
        }
        (4, _) if count > 3 => {
            act(mcp, json!({"action": "stop", "name": name}));
            all.remove(&name);
        }
        (5, _) => {
            let scratch = json!({"code": cell, "session": name, "scratch": true, "timeout": 30});
            let reply = mcp.call("exec", scratch);
            assert!(!reply.is_error, "{}", reply.text);
        }
        _ => {
            ok_in(mcp, &name, cell);
            session.cells.push(cell);
        }
    }
}

#[test]
fn polars_keeps_its_thread_pool() {
    let (_project, mut mcp) = notebook_session();
    mcp.ok("import polars as pl; frame = pl.select(n=pl.int_range(100_000)); frame.sort('n');");
    let code = "frame.group_by(pl.col('n') % 3).len().height";
    assert_eq!(everywhere(&mut mcp, code), ["3"; 5]);
}

#[test]
fn a_thread_that_cannot_be_stopped_refuses_a_copy() {
    let (_project, mut mcp) = session();
    mcp.ok(&format!(
        "import ctypes, threading; go, is_deaf = threading.Event(), threading.Event()\n\
         def block(how): ctypes.CDLL(None).syscall({}, how, b'\\xff' * 8, None, 8)\n\
         thread = threading.Thread(target=lambda: [block(0), is_deaf.set(), go.wait(), block(1)])\n\
         thread.start(); is_deaf.wait()",
        libc::SYS_rt_sigprocmask
    ));
    assert_has!(mcp.action("checkpoint", "main").text, "did not stop");
    assert_eq!(mcp.ok("go.set(); thread.join(); 1"), "1");
    assert!(!mcp.action("checkpoint", "main").is_error);
}

#[test]
fn a_connection_is_closed_in_a_copy_and_still_has_addresses() {
    let project = Project::for_each_user().last().unwrap();
    let mut mcp = project.mcp();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    let port = address.port();
    mcp.ok(&format!(
        "import socket; client = socket.create_connection(('127.0.0.1', {port}))"
    ));
    assert_has!(
        mcp.action("fork", "a").text,
        &format!("connections: {address}")
    );
    let look = "client.recv(1), len(client.getpeername()), len(client.getsockname())";
    assert_eq!(ok_in(&mut mcp, "a", look), "(b'', 2, 2)");
    assert_has!(
        mcp.exec_in("a", "client.send(b'x')").text,
        "BrokenPipeError"
    );
    assert_eq!(mcp.ok("client.send(b'x')"), "1");
}
