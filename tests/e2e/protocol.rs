//! MCP as clients speak it.

use crate::assert_has;
use crate::harness::*;

#[test]
fn tools_and_instructions_are_short() {
    let project = Project::new();
    let mut mcp = project.mcp_with(&["--no-browser"]);
    let tools = mcp.request("tools/list", json!({}))["result"]["tools"].take();
    let instructions = mcp.info["instructions"].as_str().unwrap();
    assert!(tools.to_string().len() + instructions.len() <= 5000 && instructions.len() < 1448);
    assert_eq!(
        mcp.info["capabilities"]["experimental"]["claude/channel"],
        json!({})
    );
    assert_eq!(tools[0]["inputSchema"]["required"], json!(["code"]));
    assert_eq!(
        tools[0]["inputSchema"]["properties"]["timeout"]["default"],
        2.0
    );
    assert_eq!(tools[2]["annotations"]["readOnlyHint"], true);
    let guide = mcp.request("resources/read", json!({"uri": "repld://docs/guide"}));
    assert_eq!(
        guide["result"]["contents"][0]["text"],
        project.ok(&["help", "guide"])
    );
}

#[test]
fn bad_messages_get_errors_and_the_connection_lives() {
    let (_project, mut mcp) = session();
    mcp.write_line("{not json");
    assert_eq!(
        mcp.message(|message| message["error"].is_object())["error"]["code"],
        -32700
    );
    mcp.write_line(
        r#"{"jsonrpc":"2.0","id":900,"method":"tools/call","params":{"name":"exec","arguments":{"code":"\ud800"}}}"#,
    );
    assert!(mcp.response(900)["error"].is_object());
    assert_has!(
        mcp.request("tools/call", json!({"name": "nope"}))
            .to_string(),
        "no tool"
    );
    for (tool, arguments, cause) in [
        ("exec", json!({"code": "1", "timout": 1}), "timout"),
        ("exec", json!({"code": "1", "timeout": -1}), "timeout"),
        ("get_task", json!({"task_id": "t999"}), "no task"),
        (
            "session",
            json!({"action": "start", "name": "../x"}),
            "name",
        ),
    ] {
        let reply = mcp.call(tool, arguments);
        assert!(reply.is_error);
        assert_has!(reply.text, cause);
    }
    assert_eq!(mcp.ok("1"), "1");
}

#[test]
fn a_probe_for_the_newest_revision_falls_back() {
    let project = Project::new();
    let mut mcp = Mcp::spawn(&mut project.command(&["bridge"]));
    assert_eq!(
        mcp.request("server/discover", json!({}))["error"]["code"],
        -32601
    );
    mcp.initialize("test", json!({}));
    assert_eq!(mcp.ok("1"), "1");
}

#[test]
fn progress_comes_when_a_token_is_given() {
    let (project, mut mcp) = session();
    let arguments = json!({"code": until_file("go"), "timeout": 50});
    let id = mcp.send(
        "tools/call",
        json!({"name": "exec", "arguments": arguments, "_meta": {"progressToken": "p"}}),
    );
    assert_eq!(
        mcp.message(|message| message["method"] == "notifications/progress")["params"]["progressToken"],
        "p"
    );
    project.write("go", "");
    assert!(mcp.finish(id).done());
}

#[test]
fn the_official_sdks_do_the_main_job() {
    for sdk in ["mcp1", "mcp2"] {
        let project = Project::new();
        let mut client = project.program(environments().join(sdk).join("bin/python"));
        client
            .arg(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/tests/sdk/main_job.py"
            ))
            .arg(REPLD)
            .arg(&project.root)
            .arg(python());
        let ran = Ran::from(client.output().unwrap());
        assert_eq!(ran.code, 0, "{sdk}: {}", ran.err);
    }
}

#[test]
fn both_push_modes_suit_each_mode_of_the_sdk() {
    let project = Project::new();
    let mut client = project.program(environments().join("mcp2/bin/python"));
    client
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/sdk/push_modes.py"
        ))
        .arg(REPLD)
        .arg(&project.root);
    let ran = Ran::from(client.output().unwrap());
    assert_eq!(ran.code, 0, "{}", ran.err);
}

#[test]
fn a_mistake_is_named_with_the_way_on() {
    let (_project, mut mcp) = session();
    mcp.ok("kept = 1");
    for (tool, arguments, advice) in [
        (
            "exec",
            json!({"code": "1", "timeout": "5"}),
            "`timeout` is not of type",
        ),
        (
            "screen",
            json!({"session": "a", "keys": "Enter"}),
            "`keys` is not of type",
        ),
        (
            "exec",
            json!({"code": "1", "session": "R"}),
            "Did you mean \"r\"",
        ),
        ("exec", json!({"code": "1", "session": "db"}), "command="),
        (
            "session",
            json!({"action": "stop", "label": "one"}),
            "`name` says",
        ),
        (
            "session",
            json!({"action": "stop", "kind": "r"}),
            "`name` says",
        ),
        (
            "session",
            json!({"action": "checkpoint", "name": "loaded"}),
            "label",
        ),
    ] {
        let reply = mcp.call(tool, arguments);
        assert!(reply.is_error && reply.text.contains(advice), "{reply:?}");
    }
    assert_eq!(mcp.ok("kept"), "1");
    let asking = format!(
        "{} is waiting for input in main",
        mcp.exec("input()").task()
    );
    assert_has!(mcp.call("wait", json!({"timeout": 0})).text, asking);
    assert_has!(mcp.call("cancel", json!({"session": "r"})).text, asking);
}
