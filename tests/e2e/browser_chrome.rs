//! Finding Chrome, and staying connected to it.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::browser::Visit;
use crate::harness::site::Site;
use crate::harness::*;
use crate::{assert_has, assert_lacks};

#[test]
fn a_stuck_or_crashed_tab_holds_up_no_other() {
    let mut visit = Visit::to(&[("start", "<title>First</title>"), ("second", "")]);
    visit.mcp.ok(&format!(
        "other = await browser.open('{}/second')",
        visit.site.url.replace("127.0.0.1", "localhost")
    ));
    let stuck = visit.mcp.begin(
        "browser_js",
        json!({"target": "*second", "code": "for (;;) {}"}),
    );
    assert_eq!(
        visit
            .mcp
            .ok("await tab.js('Promise.resolve([document.title, 2n ** 64n])')"),
        "['First', '18446744073709551616']"
    );
    visit.mcp.ok("await other.close()");
    assert!(visit.mcp.finish(stuck).is_error);

    assert_has!(
        visit.tool("cdp", json!({"method": "Page.crash"})),
        "ERROR",
        "crashed"
    );
    assert_has!(visit.tool("js", json!({"code": "1"})), "ERROR", "crashed");
    assert_has!(visit.tool("navigate", json!({"url": "/start"})), "First");

    // A new tab's crash is no sign that Chrome is broken.
    let doomed = json!({"url": "data:text/html,doomed", "wait_for": "#never"});
    let opening = visit.mcp.begin("browser_open", doomed);
    eventually("the crash", || {
        let crash = json!({"target": "data:*doomed", "method": "Page.crash"});
        !visit
            .mcp
            .call("browser_cdp", crash)
            .text
            .contains("No open tab")
    });
    assert_has!(visit.mcp.finish(opening).text, "The new tab crashed");
    assert_eq!(visit.js("document.title"), "First");
}

#[test]
fn the_persons_chrome_is_found_and_found_again() {
    let project = Project::new();
    let site = Site::serve(&[("shop", "<title>Shop</title><p>open</p>")]);
    let chrome = Chrome::start(&project, &format!("{}/shop", site.url));
    let mut mcp = project.mcp();
    mcp.ok("tab = await browser.get('*shop*', timeout=20)\nawait tab.wait_for('text=open', 20)\nawait tab.fetch('/api/a', headers={'Authorization': 'Bearer abcdefgh12'});");
    mcp.action("restart", "main");
    let code = "tab = await browser.get(\"*shop*\"); reqs = tab.network(url=\"*/api/*\"); reqs[0].request_headers[\"Authorization\"]";
    assert_eq!(mcp.ok(code), "'Bearer abcdefgh12'");
    assert_has!(
        project.ok(&["browser", "tabs"]),
        format!("{}:", chrome.port),
        "Shop"
    );
    assert_has!(
        project.ok(&[
            "browser", "network", "*shop", "--status", "200", "--url", "api"
        ]),
        "GET",
        "/api/a"
    );

    let pending = mcp.begin(
        "browser_js",
        json!({"target": "*shop", "code": "fetch('/api/begun'); new Promise(() => {})"}),
    );
    eventually("the call", || {
        project
            .ok(&["browser", "network", "*shop"])
            .contains("begun")
    });
    drop(chrome);
    assert_has!(mcp.finish(pending).text, "connection to Chrome is lost");
    assert_has!(mcp.ok("tab.network(url='/api/a')[0].json()['name']"), "'a'");
    let _chrome = Chrome::start(&project, &format!("{}/shop", site.url));
    assert_eq!(
        mcp.ok("await (await browser.get('*shop*', timeout=20)).js('1 + 1')"),
        "2"
    );
}

#[test]
fn a_chrome_that_asks_permission_is_dialled_by_its_file() {
    let project = Project::new();
    let chrome = Chrome::start(&project, "about:blank");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let advertised = project.read("../.config/chromium/DevToolsActivePort");
    project.write(
        "../.config/chromium/DevToolsActivePort",
        advertised.replacen(
            &chrome.port,
            &listener.local_addr().unwrap().port().to_string(),
            1,
        ),
    );
    let mut mcp = project.mcp();
    let call = mcp.begin("browser_pages", json!({}));

    let mut probe = listener.accept().unwrap().0;
    assert!(probe.read(&mut [0; 1024]).unwrap() > 0);
    probe
        .write_all(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
        .unwrap();
    let client = listener.accept().unwrap().0;
    assert_eq!(mcp.ok("'not held up'"), "'not held up'");
    let server = TcpStream::connect(format!("127.0.0.1:{}", chrome.port)).unwrap();
    for (mut from, mut to) in [(&client, &server), (&server, &client)]
        .map(|(from, to)| (from.try_clone().unwrap(), to.try_clone().unwrap()))
    {
        std::thread::spawn(move || std::io::copy(&mut from, &mut to));
    }
    assert_has!(mcp.finish(call).text, "about:blank");
    assert_has!(
        mcp.call("browser_tabs", json!({})).text,
        "No tab is attached"
    );
}

#[test]
fn without_a_browser_the_reply_says_why() {
    let project = Project::new();
    let mut mcp = project.mcp_with(&["--chrome-port", "0", "--chrome", "/nowhere"]);
    assert_has!(
        mcp.call("browser_attach", json!({"pattern": "*"})).text,
        "browser_open"
    );
    assert_has!(
        mcp.call("browser_open", json!({"url": "about:blank"})).text,
        "Install Chrome",
        "chrome://inspect"
    );
    let tools = mcp.request("tools/list", json!({}))["result"]["tools"].take();
    assert_eq!(tools.as_array().unwrap().len(), 27);
    assert!(tools.to_string().len() + mcp.info["instructions"].to_string().len() <= 12_000);

    let mut confined = project.mcp_with(&["--sandbox", "read-only", "--chrome-port", "0"]);
    assert_lacks!(confined.request("tools/list", json!({})), "browser_");
    assert_has!(
        confined.exec("await browser.pages()").text,
        "sandbox denied"
    );
    project.ok(&[
        "start",
        "one",
        "--sandbox",
        "read-only",
        "--chrome-port",
        "0",
    ]);
    assert_has!(mcp.exec_in("one", "browser.tabs").text, "sandbox denied");
}

#[test]
fn a_launched_chrome_that_can_start_no_page_is_launched_again() {
    let project = Project::new();
    let mut mcp = project.mcp_with(&["--chrome-port", "0"]);
    let mut open = || mcp.call("browser_open", json!({"url": "about:blank"}));
    assert!(!open().is_error);
    let is_zygote = |pid: &i32| {
        let words = std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        words.contains("--type=zygote") && !words.contains("--no-zygote-sandbox")
    };
    let ours = crate::faults::processes_in(&project).into_iter();
    ours.map(|(pid, _)| pid as i32)
        .filter(is_zygote)
        .for_each(kill);
    // A spare page may have been started beforehand.
    eventually("the new Chrome", || {
        let opened = open();
        assert!(!opened.is_error, "{opened:?}");
        opened.text.contains("launched again")
    });
}
