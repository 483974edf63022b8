//! The dashboard, in real Chromium. A second project's repld drives the page, as a person would.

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
fn a_person_watches_answers_and_cancels() {
    let ((project, mut agent), desk) = (session(), Project::new());
    agent.ok("import matplotlib.pyplot as plt; plt.plot([1, 2]); sales = 12; print('<b id=injected>bold</b>')");
    let mut person = open(&desk, &project.ok(&["dashboard"]));
    sees(&mut person, "<b id=injected>bold</b>");
    sees(&mut person, "sales: int = 12");
    assert_eq!(
        person.ok("await tab.js('[document.getElementById(\"injected\"), location.hash]')"),
        "[None, '']"
    );
    eventually("the plot", || {
        person.ok("await tab.js('document.images[0].naturalWidth > 0')") == "True"
    });

    let asking = agent
        .start("choose('Which region?', ['north', 'south'])")
        .task();
    sees(&mut person, "south");
    eventually("the gate", || {
        person.ok("await tab.js('document.forms.length')") == "1"
    });
    person.ok("await tab.click('button[value=south]')");
    assert_has!(agent.wait(&asking).text, "'south'");

    let endless = agent.start(&until_file("never")).task();
    eventually("its button", || {
        person
            .ok("await tab.js('document.querySelector(\"#tasks button\")?.ariaLabel')")
            .contains(&endless)
    });
    person.ok("await tab.click('#tasks button')");
    assert_has!(agent.wait(&endless).text, "stopped");

    for number in 0..130 {
        agent.ok(&format!("'cell {number}'"));
    }
    person.ok("await tab.navigate(await tab.js('location.href'))");
    sees(&mut person, "'cell 129'");
    assert_eq!(
        person.ok("await tab.js('document.querySelectorAll(\"article\").length')"),
        "100"
    );
    person.ok("await tab.click('#more')");
    sees(&mut person, "<b id=injected>");
}

#[test]
fn only_the_person_gets_in() {
    let (project, mut agent) = session();
    let url = project.ok(&["dashboard"]);
    let (root, token) = url.trim().split_once('#').unwrap();
    let ask = |token: &str, header: &str| {
        project
            .shell(&format!(
                "curl -s {header} -d '{{\"timeline\": {{\"after\": 0}}}}' {root}{token}/ask"
            ))
            .out
    };
    assert_has!(ask(token, ""), "revision");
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
        driver.ok("await tab.js('document.forms.length')") == "1"
    });
    driver.ok("await tab.click('button[value=Yes]')");
    sees(&mut driver, "cannot answer gates");
    assert_has!(
        driver.ok("await tab.js('document.getElementById(\"notice\").textContent')"),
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
