//! Several clients in one session: whose prompt it is, who did what, and typed secrets.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

const PASSWORD: &str = "tr0ub4dor_and_3";

fn two_agents() -> (Project, Mcp, Mcp) {
    let project = Project::new();
    let (first, second) = (project.mcp_as("first", &[]), project.mcp_as("second", &[]));
    (project, first, second)
}

fn run_as(project: &Project, variable: (&str, &str), arguments: &[&str]) -> Ran {
    let mut command = project.command(arguments);
    command.env(variable.0, variable.1).output().unwrap().into()
}

#[track_caller]
fn assert_nowhere_on_disk(project: &Project, secret: &str) {
    let search = format!("grep -rlF {secret} \"$HOME\"");
    assert_eq!(project.shell(&search).out, "");
}

#[test]
fn another_clients_input_is_refused_however_often_it_is_sent() {
    let (_project, mut first, mut second) = two_agents();
    first.exec("ran = []; v = input('name? ')");
    for _ in 0..3 {
        let refused = second.exec("ran.append(1)");
        assert!(refused.is_error);
        assert_has!(refused.text, "Not run", "name? ", "first", "answer=true");
    }
    let beside = second.call("exec", json!({"code": "len(ran)", "parallel": true}));
    assert_eq!(beside.text, "0");
    first.ok("mine");
    assert_eq!(first.ok("print(v, ran)"), "mine []");
}

#[test]
fn an_unfinished_statement_is_its_authors_to_finish() {
    let (_project, mut first, mut second) = two_agents();
    first.launch("db", "sqlite3");
    first.exec_in("db", "create table t(n); insert into t values (1), (2);");
    first.exec_in("db", "delete from t");
    for _ in 0..2 {
        assert_has!(second.exec_in("db", ";").text, "Not run", "first");
    }
    first.exec_in("db", "where n = 1;");
    assert_eq!(second.exec_in("db", "select n from t;").text, "2");
}

#[test]
fn an_answer_on_purpose_is_told_to_the_prompts_owner() {
    let (_project, mut first, mut second) = two_agents();
    let answer = json!({"code": "ran = 1", "answer": true, "timeout": 25});
    first.ok("ran = 0");
    assert!(second.call("exec", answer.clone()).is_error);
    let task = first.exec("input('line? ')").task();
    assert_has!(second.call("exec", answer).text, "'ran = 1'");
    assert_has!(first.wait(&task).text, "answered by second");
    assert_eq!(first.ok("ran"), "0");
}

#[test]
fn input_queued_before_a_prompt_stays_queued() {
    let (project, mut first, mut second) = two_agents();
    let asks = first.start(&(until_file("go") + "v = input('v? ')")).task();
    let queued = second.start("v * 2").task();
    project.write("go", "");
    assert_has!(first.wait(&asks).text, "v? ");
    first.ok("ab");
    assert_has!(second.wait(&queued).text, "'abab'");
}

#[test]
fn a_cancel_and_a_rollback_are_told_with_who_did_them() {
    let (project, mut first, mut second) = two_agents();
    first.ok("x = 1");
    second.action("checkpoint", "main");
    first.ok("x = 2");
    let code = "open('started', 'w'); import time; time.sleep(60)";
    let task = first.start(code).task();
    project.await_file("started");
    second.cancel(&task);
    assert_has!(first.push("task_done").0, "cancelled by second");
    second.action("rollback", "main");
    assert_has!(first.ok("x"), "1\n", "rolled back", "by second", "x = 2");
}

#[test]
fn shell_commands_are_one_client_for_each_name_or_conversation() {
    let project = Project::new();
    for variable in ["REPLD_CLIENT", "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID"] {
        run_as(&project, (variable, "one"), &["exec", "input('who? ')"]);
        let other = run_as(&project, (variable, "two"), &["exec", "two"]);
        for refused in [other, project.run(&["exec", "unnamed"])] {
            assert_eq!(refused.code, 2);
            assert_has!(refused.err, "Not run", "--answer");
        }
        let answered = run_as(&project, (variable, "one"), &["exec", "one"]);
        assert_has!(answered.out, "'one'");
    }
}

#[test]
fn a_password_that_is_sent_twice_is_never_run_or_kept() {
    let (project, mut agent) = session();
    let task = agent.exec("import getpass; pw = getpass.getpass()").task();
    let mut shown = String::new();
    for (flags, code) in [(&[][..], 2), (&[], 2), (&["--answer"], 0), (&[], 2)] {
        let ran = project.run(&[&["exec"], flags, &[PASSWORD]].concat());
        assert_eq!(ran.code, code, "{ran:?}");
        shown += &(ran.out + &ran.err);
    }
    shown += &agent.wait(&task).text;
    assert_eq!(agent.ok("len(pw)"), PASSWORD.len().to_string());
    for leak in [
        "print('is', pw)",
        "{'pw': pw}",
        "raise KeyError(pw)",
        "notify(pw, key=pw)",
        "for letter in pw: print(letter, end='', flush=True)",
        "print(f'{pw}\\n' * 5000)",
    ] {
        shown += &agent.exec(leak).text;
    }
    shown += &agent.action("vars", "main").text;
    shown += &format!("{:?}", agent.backlog);
    shown += &project.ok(&["log"]);
    project.ok(&["export", "all.ipynb"]);
    assert_has!(shown, "is ***");
    assert_lacks!(shown, PASSWORD);
    assert_nowhere_on_disk(&project, PASSWORD);
}

#[test]
fn the_console_hides_a_password_and_may_answer_any_prompt() {
    let (project, mut agent) = session();
    let person = Tmux::run(&project, "repld");
    person.ends_with(">>>");
    let task = agent.exec("import getpass; pw = getpass.getpass()").task();
    person.ends_with("is not shown]\n>>>");
    person.keys(&["-l", PASSWORD]);
    assert_lacks!(person.sees("****"), PASSWORD);
    person.keys(&["Enter"]);
    eventually("the answer", || {
        agent.wait(&task).text.contains("answered by the person")
    });
    assert_eq!(agent.ok("len(pw)"), PASSWORD.len().to_string());
    assert_lacks!(person.sees("len(pw)"), PASSWORD);
    assert_nowhere_on_disk(&project, PASSWORD);
}

#[test]
fn a_password_typed_into_a_terminal_is_not_shown_when_the_program_prints_it() {
    let (project, mut agent) = session();
    agent.launch("sh", "bash --norc");
    agent.exec_in("sh", "read -sp 'Password: ' pw");
    agent.exec_in("sh", PASSWORD);
    assert_has!(agent.exec_in("sh", "echo ${#pw} $pw").text, "15 ***");
    let screen = agent.call("screen", json!({"session": "sh"})).text;
    assert_lacks!(screen + &project.ok(&["log"]), PASSWORD);
    assert_nowhere_on_disk(&project, PASSWORD);
}

#[test]
fn an_answer_that_comes_after_its_prompt_has_closed_is_not_run() {
    for closing in [
        &["cancel"][..],
        &["exec", "--answer", "another"],
        &["restart"],
        &["stop", "main"],
        &["stop"],
    ] {
        let (project, mut agent) = session();
        agent.exec("import getpass; pw = getpass.getpass()");
        project.ok(closing);
        // The first call after the daemon's end may only say so.
        eventually("the refusal", || {
            let late = agent.exec(PASSWORD);
            assert!(late.is_error && !late.text.contains(PASSWORD), "{late:?}");
            late.text.contains("Not run, and not kept")
        });
        assert_has!(agent.ok("6 * 7"), "42");
        assert_nowhere_on_disk(&project, PASSWORD);
    }
}

#[test]
fn a_client_that_knows_its_prompt_has_closed_is_not_put_off() {
    let (_project, mut first, mut second) = two_agents();
    let task = first.exec("input()").task();
    first.cancel(&task);
    assert_eq!(first.ok("1"), "1");
    first.exec("input()");
    first.action("restart", "main");
    assert_has!(first.ok("2"), "2");
    let task = first.exec("input()").task();
    second.cancel(&task);
    assert_has!(first.wait(&task).text, "cancelled by second");
    assert_eq!(first.ok("3"), "3");
}

#[test]
fn a_password_that_was_sent_too_early_is_dropped() {
    let (project, mut agent) = session();
    let asks = agent.start(&(until_file("go") + "import getpass; pw = getpass.getpass()"));
    let early = agent.start(PASSWORD).task();
    project.write("go", "");
    agent.wait(&asks.task());
    let mut shown = agent.exec(PASSWORD).text;
    shown += &agent.wait(&early).text;
    assert_has!(shown, "it was a secret");
    project.ok(&["start", "other"]);
    shown += &agent.exec_in("other", PASSWORD).text;
    assert_lacks!(shown + &project.ok(&["log"]), PASSWORD);
    assert_nowhere_on_disk(&project, PASSWORD);
}

#[test]
fn a_password_is_masked_in_json_and_as_bytes() {
    let (_project, mut agent) = session();
    agent.exec("import getpass, json; pw = getpass.getpass()");
    agent.ok("Pä\"ss😀word");
    assert_lacks!(agent.ok("print(json.dumps(pw), pw.encode())"), "word");
}

#[test]
fn keys_do_not_answer_another_clients_prompt() {
    let (_project, mut first, mut second) = two_agents();
    first.launch("db", "sqlite3");
    first.exec_in("db", "create table t(n); insert into t values (1), (2);");
    first.exec_in("db", "delete from t");
    let keys = json!({"session": "db", "keys": [";", "Enter"]});
    assert_has!(second.call("screen", keys).text, "Not run", "first");
    assert_has!(
        second.call("screen", json!({"session": "db"})).text,
        "delete"
    );
    first.exec_in("db", "where n = 1;");
    assert_eq!(first.exec_in("db", "select n from t;").text, "2");
}

#[test]
fn a_prompt_that_an_attached_person_opened_is_theirs() {
    let (project, mut agent) = session();
    agent.launch("sh", "bash --norc");
    let person = Tmux::run(&project, "repld attach sh");
    person.line("read -sp 'Secret: ' word");
    person.ends_with("\nSecret:");
    let held = agent.exec_in("sh", "echo got ${#word}");
    assert_has!(held.text, "belongs to the person");
    assert_has!(agent.exec_in("sh", "echo more").text, "Not run");
    person.line("12345");
    eventually("its turn", || {
        agent.wait(&held.task()).text.contains("got 5")
    });
}

#[test]
fn the_console_keeps_a_line_begun_earlier_from_a_prompt_and_a_password_from_its_history() {
    let (project, mut agent) = session();
    let person = Tmux::run(&project, "repld");
    person.ends_with(">>>");
    person.keys(&["-l", "y = 12"]);
    person.ends_with("y = 12");
    let task = agent.exec("import getpass; pw = getpass.getpass()").task();
    person.sees("your next line");
    person.line("3");
    person.sees("Not run, and not kept");
    person.ends_with(">>>");
    person.line(PASSWORD);
    eventually("the answer", || agent.wait(&task).done());
    person.ends_with(">>>");
    person.line(PASSWORD);
    person.sees("that is a secret");
    assert_eq!(agent.ok("len(pw)"), PASSWORD.len().to_string());
    assert_nowhere_on_disk(&project, PASSWORD);
}
