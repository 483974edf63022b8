//! The stand-in for bgcmd.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

/// A project with a wrapper script such as people have, whose folder is also the project, so that
/// it is stopped.
fn wrapped() -> Project {
    let project = Project::new();
    project.ok(&["link", "bin"]);
    let root = project.root.display();
    let script = format!(
        "#!/bin/sh\nexport BGCMDPROMPT='(gdb) ' BGCMDDIR={root} PATH={root}/bin:$PATH\nexec bgcmd \"$@\"\n"
    );
    project.write("dbg", script);
    project.shell("chmod +x dbg");
    project
}

#[test]
fn a_wrapper_script_works_from_any_folder() {
    let project = wrapped();
    project.write("notes", "mine");
    let ran = project
        .shell("set -e; ./dbg START gdb -q; d=$PWD/dbg; cd /; $d print 6 '*' 7; $d 'python print(\"x\" * 100000)'");
    assert_eq!((ran.code, ran.err.as_str()), (0, ""));
    assert!(ran.out == format!("$1 = 42\n{}\n", "x".repeat(100_000)));
    assert_has!(project.read("log"), "(gdb) print 6 * 7\n$1 = 42\n");
    assert_eq!(
        project.shell("./dbg START gdb -q; ./dbg print 1").out,
        "$1 = 1\n"
    );
    assert_eq!(project.read("notes"), "mine");
}

#[test]
fn a_slow_command_returns_124_and_loses_nothing() {
    let project = wrapped();
    project.shell("./dbg START gdb -q");
    let slow =
        project.shell("BGCMDTIMEOUT=0.5 ./dbg 'shell echo first; until [ -e go ]; do sleep 0.01; done; echo second'");
    assert_eq!(slow.code, 124);
    assert_has!(slow.err, " wait t", " cancel ");
    project.write("go", "");
    assert_eq!(
        slow.out + &project.shell("./dbg print 3").out,
        "first\nsecond\n$1 = 3\n"
    );
}

#[test]
fn killing_the_pid_sends_end_of_file_and_nothing_hangs_after() {
    let project = wrapped();
    assert_has!(project.shell("./dbg print 1").err, "START");
    project.shell("BGCMDDIR=. repld bgcmd START sh -c 'cat; touch ended'; kill $(cat pid)");
    project.await_file("ended");
    eventually("its end", || {
        !is_alive(project.read("pid").trim().parse().unwrap())
    });
    assert_eq!(project.shell("./dbg print 1").code, 1);

    let dead = project.shell("./dbg START gdb -q; ./dbg quit; ./dbg print 1");
    assert_eq!(dead.code, 1);
    assert_lacks!(dead.err, "repld restart");
}

#[test]
fn link_replaces_no_other_program() {
    let project = Project::new();
    project.write("bin/bgcmd", "theirs");
    assert_eq!(
        (
            project.run(&["link", "bin"]).code,
            project.read("bin/bgcmd").as_str()
        ),
        (1, "theirs")
    );
}

#[test]
fn after_a_failed_start_the_advice_is_to_start_again() {
    assert_has!(
        wrapped()
            .shell("./dbg START nosuch 2>/dev/null; ./dbg print 1")
            .err,
        "`bgcmd START COMMAND`"
    );
}
