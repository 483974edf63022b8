//! Forks, scratch cells, runs and reloads are held as their session is, also once that has stopped.

use crate::harness::*;
use crate::sandbox::WRITE;
use crate::{assert_has, assert_lacks};

fn save_by_rename(project: &Project, name: &str) {
    std::fs::rename(project.write("draft", ""), project.root.join(name)).unwrap();
}

#[test]
fn protections_hold_in_a_fork_that_has_outlived_its_parent() {
    for project in Project::for_each_user() {
        project.write("pkg/.envrc", "");
        let repld = |arguments: &[&str]| project.run(&[arguments, WRITE].concat());
        let in_twin = |code: &str| repld(&["exec", "-s", "twin", code]);
        let write = "open('pkg/.envrc', 'w')";
        assert_eq!(repld(&["fork", "twin"]).code, 0);
        assert_eq!(repld(&["stop", "main"]).code, 0);

        save_by_rename(&project, "pkg/.envrc");
        project.write("../.later", "canary");
        // The save may be told once, as the fork can have stirred since its last input.
        in_twin("1");
        assert_has!(in_twin(write).err, "sandbox denied");
        assert_has!(in_twin("open('../.later').read()").err, "sandbox denied");

        project.shell("rm pkg/.envrc");
        let refused = in_twin(write);
        assert_has!(refused.err, "paused");
        assert_eq!(refused.code, 2);
        let scratch = repld(&["exec", "-s", "twin", "--scratch", write]);
        assert_has!(scratch.err, "paused");
        assert!(!project.root.join("pkg/.envrc").exists());
    }
}

#[test]
fn a_fork_and_a_run_say_why_their_sandbox_ended() {
    let project = Project::new();
    project.write(".envrc", "");
    let hold = "held = open('draft', 'w')\n".to_owned() + &until_file("never");
    project.write("hold.py", &hold);
    project.ok(&[&["fork", "twin"], WRITE].concat());
    project.ok(&[&["stop", "main"], WRITE].concat());
    for arguments in [&["exec", "-s", "twin", &hold][..], &["run", "hold.py"]] {
        let arguments = [&arguments[..1], WRITE, &arguments[1..]].concat();
        let ran = std::thread::scope(|scope| {
            let running = scope.spawn(|| project.run(&arguments));
            project.await_file("draft");
            project.shell("mv draft .envrc");
            running.join().unwrap()
        });
        assert_has!(ran.err, ".envrc was replaced");
    }
}

#[test]
fn a_fork_neither_frees_a_name_nor_loses_its_own_confinement() {
    let project = Project::new();
    project.ok(&["start", "free"]);
    project.ok(&["start", "main", "--sandbox", "read-only"]);
    project.ok(&["fork", "twin"]);
    project.ok(&["stop", "main"]);
    let is_refused = |name| {
        let ran = project.run(&["fork", name, "--from", "free"]);
        assert_has!(ran.err, "No fork was made", "is confined");
    };
    is_refused("main");

    project.ok(&["stop"]);
    project.ok(&["start", "free"]);
    is_refused("main");
    is_refused("twin");
    project.ok(&["start", "twin"]);
    let ran = project.run(&["exec", "-s", "twin", "open('new', 'w')"]);
    assert_has!(ran.err, "sandbox denied");
    project.ok(&["fork", "main", "--from", "twin"]);
}

#[test]
fn a_run_is_held_as_main_is() {
    let project = Project::new();
    project.write(".envrc", "");
    project.write("../.secret", "canary");
    project.write(
        "look.py",
        "import os\nos.system('cat ../.secret; echo $A_TOKEN; echo x >>.envrc; echo ran')",
    );
    project.ok(&[&["start", "main"], WRITE].concat());
    project.ok(&["stop"]);
    for flags in ["", "--cold", ""] {
        save_by_rename(&project, ".envrc");
        let ran = project.shell(&format!("A_TOKEN=canary repld run {flags} look.py"));
        assert_has!(ran.out, "ran");
        assert_lacks!(ran.out, "canary");
        assert_eq!(project.read(".envrc"), "");
    }
    let ran = project.shell("rm .envrc; A_TOKEN=canary repld run look.py");
    assert_has!(ran.out, "ran");
    assert_eq!(ran.err.matches("main's sandbox").count(), 0);
    project.write("write.py", "open('../new', 'w')");
    assert_has!(
        project.run(&["run", "write.py"]).err,
        "main's sandbox (--sandbox workspace-write)"
    );
}

#[test]
fn edited_code_is_reloaded_inside_the_sandbox() {
    let project = Project::new();
    project.write("lib.py", "def write(): return 'old'\n");
    let mut mcp = project.mcp_with(&["--sandbox", "read-only"]);
    mcp.ok("from lib import write");
    project.write("lib.py", "def write(): return open('new', 'w')\n");
    assert_has!(mcp.exec("write()").text, "sandbox denied");
}
