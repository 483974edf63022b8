use std::sync::Arc;

use repld_output::Secrets;
use repld_session::{Asking, Input, Outcome};
use tempfile::TempDir;

use super::*;
use crate::api::{Front, TaskState};
use crate::clients::{Caller, Receipt, test_caller};

const DONE: End = End::Ran(Outcome::Ok);

fn agent(connection: u64) -> Arc<Caller> {
    test_caller(
        Front::Mcp {
            client: "agent".into(),
        },
        connection,
    )
}

fn receipt(caller: &Caller, call: u64) -> Receipt {
    Receipt {
        connection: caller.connection(),
        call,
    }
}

fn keeping(tasks: usize, bytes: u64) -> (TempDir, Tasks) {
    let folder = TempDir::new().unwrap();
    let tasks = Tasks::new(folder.path().into(), TaskId(1), Retention { tasks, bytes });
    (folder, tasks)
}

fn start(tasks: &mut Tasks, owner: &Arc<Caller>, code: &str) -> TaskId {
    let code = Code::of(&Input::Code(code.into()), &Secrets::default());
    let id = tasks.add(NewTask {
        session: "main",
        role: Role::Cell,
        owner,
        code,
    });
    tasks.change(id).unwrap().start();
    id
}

fn finish(tasks: &mut Tasks, id: TaskId) {
    assert!(tasks.end(id, DONE));
    tasks.get_mut(id).unwrap().take_announcement().unwrap();
    tasks.put_away(id);
}

fn kept(tasks: &mut Tasks) -> Vec<u64> {
    std::mem::take(tasks.chores()).run();
    tasks.iter().map(|task| task.id().0).collect()
}

#[test]
fn a_task_ends_once_whatever_is_said_of_it_later() {
    let (_folder, mut tasks) = keeping(10, 1000);
    let id = start(&mut tasks, &agent(1), "1");
    assert!(tasks.end(id, DONE));
    assert!(!tasks.end(id, End::Lost("late".into())));
    let task = tasks.get_mut(id).unwrap();
    task.ask(Asking::Question, "late? ".into(), None);
    task.resume();
    task.start();
    assert_eq!(task.state(), TaskState::Done);
}

#[test]
fn an_end_is_announced_once_unless_the_owners_call_reports_it() {
    let (_folder, mut tasks) = keeping(10, 1000);
    let owner = agent(1);
    for is_reported in [true, false] {
        let id = start(&mut tasks, &owner, "1");
        tasks
            .get_mut(id)
            .unwrap()
            .attend(&owner, receipt(&owner, 1));
        tasks.end(id, DONE);
        let task = tasks.get_mut(id).unwrap();
        assert!(task.take_announcement().is_none());
        if is_reported {
            task.mark_reported(receipt(&owner, 1));
        }
        task.leave(receipt(&owner, 1));
        assert_eq!(task.take_announcement().is_some(), !is_reported);
        assert!(task.take_announcement().is_none());
    }
}

#[test]
fn a_prompt_takes_only_its_owners_input_and_only_once_that_has_been_shown_it() {
    let (_folder, mut tasks) = keeping(10, 1000);
    let (owner, other) = (agent(1), agent(2));
    let id = start(&mut tasks, &owner, "input()");
    let task = tasks.get_mut(id).unwrap();
    task.ask(Asking::Question, "? ".into(), None);
    let prompt = task.prompt_mut().unwrap();
    assert!(!prompt.show(&other, receipt(&other, 1)));
    for (call, is_delivered) in [(1, false), (2, true)] {
        assert!(prompt.show(&owner, receipt(&owner, call)));
        assert!(!prompt.takes_next_input_of(&owner));
        prompt.confirm(receipt(&owner, call), is_delivered);
    }
    assert!(prompt.takes_next_input_of(&owner) && !prompt.takes_next_input_of(&other));

    task.take_input_from(&other);
    task.ask(Asking::Question, "again? ".into(), None);
    assert!(task.prompt().unwrap().belongs_to(&other));
}

#[test]
fn the_oldest_are_forgotten_with_their_files_but_never_before_they_are_reported() {
    let (folder, mut tasks) = keeping(2, 1 << 20);
    let owner = agent(1);
    let ids = ["x".repeat(5000), "2".into(), "3".into(), "4".into()]
        .map(|code| start(&mut tasks, &owner, &code));
    tasks.end(ids[0], DONE);
    for id in &ids[1..] {
        finish(&mut tasks, *id);
    }
    assert_eq!(kept(&mut tasks), [1, 2, 3, 4]);
    assert!(folder.path().join("t1.code").exists());

    tasks.get_mut(ids[0]).unwrap().take_announcement();
    tasks.recount(ids[3]);
    assert_eq!(kept(&mut tasks), [3, 4]);
    assert!(!folder.path().join("t1.code").exists());
    assert!(matches!(tasks.find("t1"), Err(Error::ForgottenTask(_))));
    assert!(matches!(tasks.find("t5"), Err(Error::UnknownTask(_))));
    assert_eq!(tasks.changed_since(0), [ids[2], ids[3]]);
}
