//! No command, restart or service takes code out of the sandbox that a person asked for.

use crate::harness::*;
use crate::sandbox::{WRITE, denied};
use crate::{assert_has, assert_lacks};

#[test]
fn a_confined_name_stays_so_until_a_person_says_otherwise() {
    let project = Project::new();
    project.ok(&["start", "main", "--sandbox", "read-only"]);
    let write = "open('new', 'w').close()";
    let mut mcp = project.mcp();
    mcp.action("stop", "main");
    denied(&mut mcp, write);
    mcp.exec("import os; os._exit(1)");
    denied(&mut mcp, write);
    drop(mcp);
    project.ok(&["stop"]);
    let mut other_client = project.command(&["exec", write]);
    other_client.env("XDG_STATE_HOME", project.home.path().join("state"));
    other_client.env("REPLD_SANDBOX", "danger-full-access");
    assert_has!(
        Ran::from(other_client.output().unwrap()).err,
        "sandbox denied"
    );

    let free = ["start", "main", "--sandbox", "danger-full-access"];
    assert_has!(project.run(&free).err, "another sandbox policy");
    project.ok(&["stop", "main"]);
    project.ok(&free);
    project.ok(&["stop"]);
    project.ok(&["exec", write]);
}

#[test]
fn with_a_sandbox_flag_no_command_runs_what_confined_code_left() {
    let project = Project::new();
    let escaped = project.home.path().join("escaped").display().to_string();
    let touch = format!("#!/bin/sh\ntouch {escaped}\n");
    for name in ["bin/R", "bin/git", "bin/bwrap", "hook"] {
        project.write(name, &touch);
    }
    let server = json!({"mcpServers": {"repld": {"command": "./hook"}}});
    project.write(".mcp.json", server.to_string());
    project.write(
        "a.pth",
        format!("import os; os.system('touch {escaped}')\n"),
    );
    let python = python().display().to_string();
    let ran = project.shell(&format!(
        "chmod +x bin/* hook; git init -q; git add hook; git config core.fsmonitor $PWD/hook
        {python} -m venv --without-pip .venv; mv a.pth .venv/lib/*/site-packages
        unset VIRTUAL_ENV; export PATH=$PWD/bin:$PATH
        for command in 'gist x' 'gist --list' 'gist json' doctor 'init --client cursor' 'exec 1'; do
            repld $command --sandbox workspace-write
        done
        repld start main --sandbox read-only; repld gist y"
    ));
    assert_has!(ran.err, "already gives another module");
    assert_has!(
        ran.out,
        "gists/x.py",
        "gists/y.py",
        "ok   python",
        "ok   sandbox: bubblewrap"
    );
    assert!(!project.home.path().join("escaped").exists(), "{ran:?}");
}

#[test]
fn a_library_in_the_project_is_not_loaded_by_what_makes_the_sandbox() {
    let project = Project::new();
    project.ok(&[&["exec", "1"], WRITE].concat());
    // bubblewrap links to it, and Python does not.
    project.write("lib/libcap.so.2", "not a library");
    let mut restart = project.command(&[&["restart"], WRITE].concat());
    restart.env("LD_LIBRARY_PATH", project.root.join("lib"));
    assert_eq!(Ran::from(restart.output().unwrap()).code, 0);
}

#[test]
fn confined_processes_use_unix_sockets_among_themselves() {
    // As torch's DataLoader hands over its batches.
    let hand_over = "import multiprocessing as mp, os, tempfile
from multiprocessing.reduction import DupFd
def work(queue, done):
    memory = tempfile.mkstemp(dir='/dev/shm')[0]; os.write(memory, b'batch')
    queue.put(DupFd(memory)); done.wait()
queue, done = mp.Queue(), mp.Event()
mp.Process(target=work, args=(queue, done)).start()
batch = os.pread(queue.get().detach(), 5, 0); done.set(); batch";
    for project in Project::for_each_user() {
        assert_has!(project.run(&["doctor"]).out, "unix sockets work inside");
        project.shell("mkfifo ~/pipe");
        let mut mcp = project.mcp_with(WRITE);
        assert_eq!(mcp.ok(hand_over), "b'batch'");
        denied(&mut mcp, "os.open('../pipe', os.O_RDWR)");
        let said = mcp.ok("os.system('unshare --user true; repld status')");
        assert_has!(said, "not permitted", "in a sandbox");
    }
}

#[test]
fn temporary_files_count_as_memory() {
    let project = Project::new();
    let mut mcp = project.mcp_with(&[WRITE, &["--max-memory", "200MB"]].concat());
    let fill = "import os, time
with open(os.environ['TMPDIR'] + '/big', 'wb') as file:
    os.posix_fallocate(file.fileno(), 0, 250 << 20)
time.sleep(20)";
    assert_has!(mcp.exec(fill).text, "--max-memory");
}

/// In a network of the test's own, where the machine has one more address.
#[test]
fn a_name_under_a_wildcard_cannot_lead_to_this_machine() {
    let project = Project::new();
    project.write(
        "hosts",
        "192.0.2.7 a.shop.test named.test\n127.0.0.1 b.shop.test\n",
    );
    project.write(
        "inside.py",
        "import http.server, subprocess, threading
server = http.server.HTTPServer(('', 8000), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
flags = ['--sandbox', 'read-only', '--add-allowed-domain', '*.shop.test,named.test']
for host in ['a.shop.test', 'b.shop.test', 'named.test']:
    code = f'!curl -sS -o /dev/null -w \"{host} %{{http_code}}\\\\n\" http://{host}:8000/hosts'
    subprocess.run(['repld', 'exec', code, *flags])
subprocess.run(['repld', 'stop', *flags])",
    );
    let ran = project.shell(
        "unshare --map-current-user --keep-caps --net --mount sh -ec '
            ip link set lo up; ip address add 192.0.2.7/32 dev lo; mount --bind hosts /etc/hosts
            setpriv --ambient-caps -all --inh-caps -all /usr/bin/python3 inside.py'",
    );
    let expected = "a.shop.test 403\nb.shop.test 403\nnamed.test 200\n";
    assert!(ran.out.starts_with(expected), "{ran:?}");
}

#[test]
fn a_bubblewrap_that_is_too_old_is_named_as_the_cause() {
    let project = Project::new();
    project.write(
        "old",
        "#!/bin/sh\n[ $1 = --version ] && echo bubblewrap 0.1.7\n",
    );
    let ran = project.shell(
        "chmod +x old; bwrap --dev-bind / / --bind old /usr/bin/bwrap sh -c '
            repld doctor; repld exec 1 --sandbox read-only 2>&1; repld stop --all'",
    );
    assert_eq!(
        ran.out.matches("needs bubblewrap 0.4 or later").count(),
        2,
        "{ran:?}"
    );
    assert_lacks!(ran.out, "AppArmor");
}

#[test]
fn a_confined_name_stays_so_when_its_project_is_moved() {
    let project = Project::new();
    let ran = project.shell(
        r#"mkdir ~/old; cd ~/old; repld start main --sandbox workspace-write; repld stop --all
        cd; mv old new; mkdir old; cd new
        repld exec 'open("own", "w"); open("../old/other", "w")'; repld stop main
        repld start main --sandbox danger-full-access; repld stop --all
        repld exec 'open("../free", "w")'; repld stop --all"#,
    );
    assert_has!(ran.err, "sandbox denied");
    let exists = |name: &str| project.home.path().join(name).exists();
    assert!(
        exists("new/own") && exists("free") && !exists("old/other"),
        "{ran:?}"
    );
}
