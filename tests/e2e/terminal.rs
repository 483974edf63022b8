//! What all terminal sessions share.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

#[test]
fn the_shell_drives_a_program() {
    let project = Project::new();
    project.ok(&["start", "db", "--", "sqlite3", "app.db"]);
    assert_eq!(project.ok(&["exec", "-s", "db", "select 1;"]), "1\n");
    assert_has!(
        project.run(&["start", "db", "--", "bc"]).err,
        "already runs"
    );
    assert_has!(project.run(&["exec", "-s", "db", ".quit"]).err, "status 0");
    let after = project.run(&["exec", "-s", "db", "select 1;"]);
    assert_eq!(after.code, 1);
    assert_has!(after.err, "repld restart db");
    project.ok(&["restart", "db"]);
    assert_eq!(project.ok(&["exec", "-s", "db", "select 2;"]), "2\n");
}

#[test]
fn a_program_that_fails_at_once_or_is_missing() {
    let project = Project::new();
    let failed = project.run(&["start", "p", "--", "sh", "-c", "echo broken >&2; exit 1"]);
    assert_eq!((failed.code, failed.out.as_str()), (1, "broken\n"));
    assert_has!(failed.err, "status 1");
    let missing = project.run(&["start", "q", "--", "no-such-program"]);
    assert_eq!(missing.code, 1);
    assert_has!(missing.err, "no-such-program");
}

#[test]
fn a_failed_command_is_an_error_and_no_pager_appears() {
    let (_project, mut mcp) = session();
    for shell in ["bash", "zsh"] {
        mcp.launch(shell, shell);
        let failed = mcp.exec_in(shell, "(exit 3)");
        assert!(failed.is_error);
        assert_has!(failed.text, "exit status 3");
        assert!(!mcp.exec_in(shell, "# only a comment").is_error);
    }
    let commits = "git init -q; for n in $(seq 60); do git -c user.name=t -c user.email=t@example.org commit -q --allow-empty -m c$n; done 2>&1";
    mcp.exec_in("bash", commits);
    assert!(mcp.exec_in("bash", "git log").done());
}

#[test]
fn many_calls_two_callers_and_much_output() {
    let (project, mut mcp) = session();
    mcp.launch("db", "sqlite3");
    std::thread::scope(|threads| {
        for base in [1000, 2000] {
            let mut mcp = project.mcp();
            threads.spawn(move || {
                (base..base + 500).for_each(|n| {
                    assert_eq!(
                        mcp.exec_in("db", &format!("select {n};")).text,
                        n.to_string()
                    )
                })
            });
        }
    });
    mcp.launch("sh", "dash");
    let expected: String = (1..=200_000).map(|n| format!("{n}\n")).collect();
    assert!(mcp.exec_in("sh", "seq 200000").full_output() == expected);
}

#[test]
fn queued_input_does_not_answer_a_question() {
    let (project, mut mcp) = session();
    mcp.launch("sh", "bash");
    let start = |mcp: &mut Mcp, code: &str| {
        mcp.call("exec", json!({"session": "sh", "code": code, "timeout": 0}))
            .task()
    };
    let asking = start(
        &mut mcp,
        "until [ -e go ]; do sleep 0.01; done; read -p 'Delete? (y/n) ' a; echo answer=$a",
    );
    let queued = start(&mut mcp, "echo y");
    project.write("go", "");
    assert_has!(mcp.wait(&asking).text, "Delete? (y/n)", "waiting for input");
    assert_has!(mcp.exec_in("sh", "n").text, "answer=n");
    assert_has!(mcp.wait(&queued).text, "y\n");

    mcp.launch("dash", "dash");
    assert_has!(
        mcp.exec_in("dash", "read -p 'Sure? ' a\necho after $a")
            .text,
        "1 more line"
    );
    assert_eq!(mcp.exec_in("dash", "no").text, "after no");
}

#[test]
fn output_between_calls_comes_with_the_next_reply() {
    let (project, mut mcp) = session();
    mcp.launch("sh", "dash");
    let task = mcp
        .exec_in(
            "sh",
            "( (until [ -e go ]; do sleep 0.01; done; echo late; touch done) & )",
        )
        .task();
    project.write("go", "");
    project.await_file("done");
    assert_eq!(
        mcp.exec_in("sh", "echo now").text,
        format!("now\n[output of {task}]\nlate")
    );
}

#[test]
fn full_screen_programs_take_keys() {
    let (project, mut mcp) = session();
    project.write(
        "a.txt",
        (1..=200).map(|n| format!("row {n}\n")).collect::<String>(),
    );
    mcp.launch("sh", "bash");
    let screen = |mcp: &mut Mcp, keys: &[&str]| {
        mcp.call("screen", json!({"session": "sh", "keys": keys}))
            .text
    };
    assert_has!(
        mcp.exec_in("sh", "less a.txt").text,
        "row 1\n",
        "full-screen"
    );
    assert_has!(screen(&mut mcp, &["G"]), "row 200", "(END)");
    assert_lacks!(screen(&mut mcp, &["q"]), "row 200");

    assert_has!(mcp.exec_in("sh", "vim -u NONE -N a.txt").text, "row 2\n");
    assert_has!(
        screen(&mut mcp, &["Down", "A", " edited", "Escape"]),
        "row 2 edited"
    );
    screen(&mut mcp, &[":wq", "Enter"]);
    assert_has!(project.read("a.txt"), "row 2 edited");

    assert_has!(mcp.exec_in("sh", "top").text, "PID", "full-screen");
    assert_has!(screen(&mut mcp, &["h"]), "Help");
    screen(&mut mcp, &["q"]);
    screen(&mut mcp, &["q"]);
    assert_has!(mcp.exec_in("sh", "echo back").text, "back\n[exit status 0]");
}

#[test]
fn a_person_attaches_to_type_a_password() {
    let (project, mut mcp) = session();
    mcp.launch("sh", "bash");
    let asked = mcp.exec_in("sh", "read -s -p 'Secret: ' s; echo length ${#s}");
    assert_has!(asked.text, "a password", "repld attach sh");
    let person = Tmux::run(&project, "repld attach sh");
    person.sees("Secret:");
    person.line("hunter2");
    person.sees("length 7");
    person.keys(&["C-]"]);
    person.sees("exited 0");
    assert_has!(mcp.push("task_done").0, "length 7");
    // Only a reply shows for certain that the prompt has closed.
    assert_has!(
        mcp.exec_in("sh", "late").text,
        "Not run",
        "answered by the person"
    );

    mcp.exec_in("sh", "read -s -p 'Secret: ' s; echo length ${#s}");
    let answered = mcp.exec_in("sh", "hunter22");
    assert_has!(answered.text, "length 8");
    assert_lacks!(
        answered.full_output() + &project.ok(&["log"]) + &project.ok(&["screen", "sh"]),
        "hunter2"
    );
}

#[test]
fn lines_that_the_shell_holds_are_named() {
    let (_project, mut mcp) = session();
    mcp.launch("sh", "bash");
    assert_has!(
        mcp.exec_in("sh", "sqlite3\necho back").text,
        "sqlite> ",
        "pending"
    );
    assert_eq!(mcp.exec_in("sh", ".q").text, "back\n[exit status 0]");
}

#[test]
fn the_set_up_of_a_shell_is_never_seen() {
    for shell in ["bash", "zsh -f"] {
        let project = Project::new();
        let traced = project.shell(&format!(
            "export BGCMDDIR=.; repld bgcmd START {shell}; repld bgcmd set -x; repld bgcmd echo hi; repld screen bgcmd; cat log"
        ));
        assert_has!(traced.out, "set -x", "hi\n");
        assert_lacks!(traced.out, "__repld", "HISTFILE");
    }
}

#[test]
fn a_cancel_reaches_a_program_that_has_moved_the_interrupt_key() {
    let (project, mut mcp) = session();
    mcp.launch("sh", "dash");
    let code = "stty intr ^G; sh -c 'touch begun; exec sleep 600'";
    let task = mcp.call("exec", json!({"session": "sh", "code": code, "timeout": 0}));
    project.await_file("begun");
    mcp.cancel(&task.task());
    mcp.wait(&task.task());
    assert_has!(mcp.exec_in("sh", "echo $((6 * 7))").text, "42");
}

#[test]
fn a_command_line_with_shell_syntax_gets_a_shell() {
    let (project, mut mcp) = session();
    project.write("a.py", "");
    let command = "echo *.py '$HOME' >made; cat made";
    let start = json!({"action": "start", "name": "p", "command": command, "until": "py"});
    assert_has!(mcp.call("session", start).text, "a.py $HOME");
    assert_eq!(project.read("made"), "a.py $HOME\n");
}
