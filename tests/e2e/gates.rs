//! Only a person answers a gate.

use crate::assert_has;
use crate::harness::*;

fn next_gate(mcp: &mut Mcp) -> String {
    mcp.push("awaiting_human").1["gate_id"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
fn plain_code_waits_and_no_agent_can_answer() {
    let (project, mut mcp) = session();
    let task = mcp
        .start("if confirm('drop?'): print('dropped')\nelse: print('kept')")
        .task();
    let gate = next_gate(&mut mcp);
    assert_has!(
        mcp.call("get_task", json!({"task_id": task})).text,
        format!("repld gate answer {gate}")
    );
    assert_has!(mcp.start("yes").text, "queued behind");
    let attempt = format!("import os; os.system('(setsid repld gate answer {gate} yes &) | cat')");
    assert_has!(
        mcp.call(
            "exec",
            json!({"code": attempt, "parallel": true, "timeout": 50})
        )
        .text,
        "cannot answer"
    );

    assert_has!(project.ok(&["gate"]), gate, "drop?");
    assert_eq!(project.run(&["gate", "answer", &gate, "maybe"]).code, 2);
    project.ok(&["gate", "answer", &gate, "no"]);
    assert_eq!(project.run(&["gate", "answer", &gate, "yes"]).code, 2);
    assert_has!(mcp.wait(&task).text, "kept");
}

#[test]
fn two_gates_are_each_answerable() {
    let (project, mut mcp) = session();
    let task =
        mcp.start("await asyncio.gather(choose('env?', [('a', 1), ('b', 2)]), choose('size?', [4, 2, 8]))").task();
    let gates = [next_gate(&mut mcp), next_gate(&mut mcp)];
    for gate in gates.iter().rev() {
        project.ok(&["gate", "answer", gate, "2"]);
    }
    assert_has!(mcp.wait(&task).text, "[('b', 2), 2]");
}

#[test]
fn an_unawaited_gate_is_never_true() {
    let (_project, mut mcp) = session();
    for test in [
        "confirm('x')",
        "ask('x') != 'no'",
        "f'{ask(1)}'",
        "ask('x') not in {'no'}",
    ] {
        assert_has!(
            mcp.exec(&format!("await asyncio.sleep(0)\nif {test}: print('ran')"))
                .text,
            "must be awaited"
        );
    }
}

#[test]
fn timeouts_and_cancel_close_a_gate() {
    let (project, mut mcp) = session();
    assert_has!(
        mcp.ok("ask('x', default=None, timeout=0.01) is None"),
        "True"
    );
    assert_has!(
        mcp.exec("await confirm('x', timeout=0.01)").text,
        "TimeoutError"
    );
    let task = mcp.start("confirm('open?')").task();
    eventually("the gate", || project.ok(&["gate"]).contains("open?"));
    assert_has!(mcp.cancel(&task).text, "stopped");
    eventually("its closing", || project.ok(&["gate"]).contains("No gate"));
}

#[test]
fn a_client_that_offers_elicitation_is_asked() {
    let project = Project::new();
    let mut mcp = Mcp::spawn(&mut project.command(&["bridge"]));
    mcp.initialize("test", json!({"elicitation": {}}));
    let ask = |mcp: &mut Mcp, code: &str, result: Option<Value>| {
        let task = mcp.start(code).task();
        let request = mcp.message(|message| message["method"] == "elicitation/create");
        assert_eq!(request["params"]["message"], "sure?");
        result.inspect(|result| {
            mcp.write_line(
                &json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string(),
            )
        });
        (task, next_gate(mcp))
    };
    for (code, result, outcome) in [
        (
            "confirm('sure?')",
            json!({"action": "accept", "content": {"answer": true}}),
            "True",
        ),
        (
            "confirm('sure?', default=True)",
            json!({"action": "decline"}),
            "False",
        ),
        (
            "choose('sure?', ['a', 'b'])",
            json!({"action": "accept", "content": {"answer": "b"}}),
            "'b'",
        ),
        (
            "ask('sure?', default='yes')",
            json!({"action": "decline"}),
            "Declined",
        ),
    ] {
        let (task, _) = ask(&mut mcp, code, Some(result));
        assert_has!(mcp.wait(&task).text, outcome);
    }
    for result in [Some(json!({"action": "cancel"})), None] {
        let (task, gate) = ask(&mut mcp, "confirm('sure?', default=True)", result);
        project.ok(&["gate", "answer", &gate, "n"]);
        assert_has!(mcp.wait(&task).text, "False");
    }
    mcp.message(|message| message["method"] == "notifications/cancelled");
}
