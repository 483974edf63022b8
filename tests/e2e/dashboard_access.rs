//! Who gets into the dashboard, and what looking costs others.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

fn sees(person: &mut Mcp, text: &str) {
    eventually(text, || {
        person
            .ok("print(await tab.js('document.body.textContent'))")
            .contains(text)
    });
}

fn open(project: &Project, url: &str) -> Mcp {
    let mut mcp = project.mcp_with(&["--chrome-port", "0"]);
    mcp.ok(&format!("tab = await browser.open({:?})", url.trim()));
    mcp
}

#[test]
fn only_the_person_gets_in() {
    let (project, mut agent) = session();
    let url = project.ok(&["dashboard"]);
    let (root, token) = url.trim().split_once('#').unwrap();
    let ask = |token: &str, header: &str| {
        project
            .shell(&format!(
                "curl -s {header} -d '{{\"status\": {{}}}}' {root}{token}/ask"
            ))
            .out
    };
    assert_has!(ask(token, ""), "sessions");
    for refused in [
        ask("guess", ""),
        ask(token, "-H 'Host: other.test'"),
        ask(token, "-H 'Origin: http://other.test'"),
    ] {
        assert_has!(refused, "repld dashboard");
    }
    assert_lacks!(
        agent.ok(&format!(
            "import os; os.system({:?})",
            format!("{REPLD} dashboard")
        )),
        token
    );

    let mut driver = open(&project, &url);
    agent.ok("defer(lambda: confirm('Delete?'))");
    eventually("the gate", || {
        driver.ok("await tab.js('document.querySelectorAll(\"form :enabled\").length')") == "2"
    });
    driver.ok("await tab.click('button[value=Yes]')");
    sees(&mut driver, "cannot answer gates");
    assert_has!(
        driver.ok("await tab.js('document.getElementById(\"notice-text\").textContent')"),
        "'An agent can"
    );
}

#[test]
fn looking_at_many_requests_makes_no_task() {
    let (project, site) = (Project::new(), site::Site::serve(&[("start", "")]));
    let mut agent = open(&project, &format!("{}/start", site.url));
    let last = agent
        .exec("for n in range(50): await tab.fetch('/api/' + 'x' * 200)")
        .task();
    let ask = format!(
        "curl -s -d '{{\"requests\": {{}}}}' {}/ask",
        project.ok(&["dashboard"]).trim().replace('#', "")
    );
    assert_eq!(project.shell(&ask).out.matches("/api/x").count(), 50);
    assert_eq!(
        agent.exec("1").task(),
        format!("t{}", last[1..].parse::<u64>().unwrap() + 1)
    );
}
