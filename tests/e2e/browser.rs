//! The browser, in real Chromium.

use crate::harness::site::Site;
use crate::harness::*;
use crate::{assert_has, assert_lacks};

/// A tab on the first page, in a Chrome that repld launches. Python has it as `tab`.
pub struct Visit {
    pub mcp: Mcp,
    pub target: String,
    pub site: Site,
    pub project: Project,
}

impl Visit {
    pub fn to(pages: &[(&str, &str)]) -> Self {
        let (project, site) = (Project::new(), Site::serve(pages));
        let mut mcp = project.mcp_with(&["--chrome-port", "0"]);
        let target = mcp.ok(&format!(
            "tab = await browser.open('{}/{}')\nprint(tab.target_id)",
            site.url, pages[0].0
        ));
        Self {
            mcp,
            target,
            site,
            project,
        }
    }

    pub fn tool(&mut self, name: &str, mut arguments: Value) -> String {
        arguments["target"] = self.target.as_str().into();
        let reply = self.mcp.call(&format!("browser_{name}"), arguments);
        format!(
            "{}{}",
            if reply.is_error { "ERROR " } else { "" },
            reply.text
        )
    }

    pub fn type_text(&mut self, selector: &str, text: &str) -> String {
        self.tool("type", json!({"selector": selector, "text": text}))
    }

    pub fn js(&mut self, code: &str) -> String {
        self.tool("js", json!({"code": code}))
    }

    /// With the numbers of its refs left out.
    pub fn tree(&mut self, arguments: Value) -> String {
        let tree = self.tool("tree", arguments);
        let refs = regex::Regex::new(r" ref=\d+e\d+\]").unwrap();
        refs.replace_all(&tree, "]").into()
    }

    pub fn click(&mut self, selector: &str) -> String {
        self.tool("click", json!({"selector": selector}))
    }
}

#[test]
fn a_login_is_captured_hop_by_hop_and_masked_for_tools() {
    let form = "<form method=post action=/login><label>User <input name=user></label><input name=password type=password placeholder=Password><button>Go</button></form>";
    let mut visit = Visit::to(&[("start", form)]);
    assert_has!(
        visit.tool("type", json!({"selector": "label=User", "text": "é\"');x"})),
        "= \"é\\\"');x\""
    );
    let reply = visit.tool(
        "type",
        json!({"selector": "placeholder=Password", "text": "hunter2", "press_enter": true}),
    );
    assert_has!(reply, "Now at", "/api/landed", "POST", "-> 302");
    assert_lacks!(reply, "hunter2", "body-secret");

    visit.mcp.ok(&format!(
        "await tab.navigate('{}/start')\nlanded, hop, login = tab.network()[1:4]",
        visit.site.url
    ));
    let facts = "login.status, login.post_data[-16:], login.response_headers['Set-Cookie'], 'cookie' in login.request_headers, hop.status, hop.request_headers['COOKIE'], landed.json()['name']";
    assert_eq!(
        visit.mcp.ok(facts),
        "(302, 'password=hunter2', 'sid=cookie-secret-1', False, 302, 'sid=cookie-secret-1', 'landed')"
    );
    let id = visit.mcp.ok("print(login.request_id)");
    assert_lacks!(
        visit.tool("request", json!({"request_id": id})),
        "hunter2",
        "cookie-secret"
    );
    assert_has!(
        visit.tool("request", json!({"request_id": id, "reveal": true})),
        "hunter2",
        "cookie-secret"
    );
    let sql = visit.tool(
        "network",
        json!({"sql": "select status, request_headers ->> 'Cookie' from requests where url like '%hop'"}),
    );
    assert_has!(sql, "302", "masked");
    for query in [
        "delete from hop",
        "attach 'x' as y",
        "with recursive c(x) as (select 1 union all select x from c) select count(*) from c",
    ] {
        assert_has!(visit.tool("network", json!({"sql": query})), "ERROR");
    }

    let fetched = visit
        .mcp
        .ok("r = await tab.fetch('/api/me', 'POST', {'a': 1})\nr['ok'], r['body']['logged_in'], r['body']['got']");
    assert_eq!(fetched, r#"(True, True, '{"a": 1}')"#);
    assert_eq!(
        visit.mcp.ok("[c['name'] for c in await tab.cookies()]"),
        "['sid']"
    );
    visit.mcp.ok("tab.har('out.har');");
    let har: Value = serde_json::from_str(&visit.project.read("out.har")).unwrap();
    let login = har["log"]["entries"]
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["response"]["redirectURL"] == "/hop")
        .unwrap();
    assert_eq!(login["response"]["cookies"][0]["name"], "sid");
}

#[test]
fn hard_to_reach_elements_are_clicked_or_explained() {
    let page = "<p id=out>nothing</p><script>const say = text => out.textContent = text; onmessage = e => say(e.data)</script>
        <div style='position:relative'><button onclick=say('covered')>Under</button><div id=veil style='position:absolute;inset:0'></div></div>
        <div id=host></div><script>host.attachShadow({mode: 'open'}).innerHTML = `<button onclick=\"say('shadow ' + event.isTrusted)\">Shadow</button>`</script>
        <ul><li>One <button>Delete</button><li>Two <button onclick=say('second')>Delete</button></ul>
        <button onclick=\"say('answer ' + confirm('Sure?'))\">Ask</button><button onclick=nope()>Broken</button><input id=short maxlength=2>
        <select onchange=say(value)><option>a<option value=bee>b</select><input type=file onchange=say(files[0].name)>
        <div style='height:10000px'></div><button data-testid=low onclick=say('low')>Low</button><iframe src=OTHER/inner></iframe>";
    let inner = "<div style='height:900px'></div><button onclick=\"parent.postMessage('framed', '*')\">Inner</button>";
    let mut visit = Visit::to(&[("start", page), ("inner", inner)]);
    assert_has!(visit.click("testid=low"), "+ low", "- nothing");
    assert_has!(visit.click("role=button[name^=\"Shad\"]"), "+ shadow true");
    assert_has!(visit.click("text=Inner"), "+ framed");
    assert_has!(visit.click("text=Under"), "ERROR", "covered by [div#veil");
    assert_has!(visit.click("text=Broken"), "console error: ReferenceError");
    let ambiguous = visit.click("button:has-text('Del')");
    assert_has!(ambiguous, "ERROR 2 elements", "in \"Two Delete\"");
    let second = format!(
        "ref={}",
        ambiguous
            .rsplit_once("ref=")
            .unwrap()
            .1
            .split_once(']')
            .unwrap()
            .0
    );
    assert_has!(visit.click(&second), "+ second");
    assert_has!(visit.click(&second), "Nothing changed");

    assert_has!(visit.click("text=Ask"), "confirm dialog", "Sure?");
    assert_has!(
        visit.tool("js", json!({"code": "1"})),
        "ERROR",
        "browser_dialog"
    );
    assert_has!(
        visit.tool("dialog", json!({"accept": true})),
        "+ answer true"
    );
    assert_has!(
        visit.tool("type", json!({"selector": "#short", "text": "abc"})),
        "ERROR",
        "now holds \"ab\""
    );
    assert_has!(visit.mcp.ok("await tab.select('select', 'b')"), "+ bee");
    assert_has!(
        visit
            .mcp
            .ok("await tab.set_files('[type=file]', 'pyproject.toml')"),
        "+ pyproject.toml"
    );
    assert_has!(
        visit.tool("tree", json!({})),
        "- Two [button \"Delete\" ref=",
        "frame http://localhost",
        "[button \"Inner\""
    );

    let picture = visit.mcp.call(
        "browser_screenshot",
        json!({"target": visit.target, "full_page": true}),
    );
    assert!(
        (1590..=1600).contains(
            &image::load_from_memory(&picture.images[0])
                .unwrap()
                .height()
        )
    );
    visit.mcp.ok("await tab.reload();");
    assert_has!(visit.click(&second), "ERROR", "not on the page any more");
}

#[test]
fn streams_sockets_frames_and_workers_are_captured() {
    let page = "<button onclick=\"textContent = 'Pressed'\">Press</button><iframe src=OTHER/inner></iframe><script>
        var ticks = new Promise(done => new EventSource('/stream').onmessage = e => e.data == 'tick 3' && done());
        var socket = new WebSocket(`ws://${location.host}/socket`), echoed = new Promise(done => socket.onmessage = done);
        socket.onopen = () => socket.send('hello');
        var worked = new Promise(done => new Worker(URL.createObjectURL(new Blob([`fetch('${location.origin}/api/worker').then(r => r.text()).then(postMessage)`]))).onmessage = done);
        var controlled = new Promise(done => navigator.serviceWorker.oncontrollerchange = done);
        navigator.serviceWorker.register('/worker.js');
        console.warn('odd \\ud800', {a: 1});</script>";
    let mut visit = Visit::to(&[
        ("start", page),
        ("inner", "<script>fetch('/api/frame')</script>"),
        ("blank", ""),
    ]);
    let code = "await Promise.all([ticks, echoed, worked, controlled]); await fetch('/api/blob', {method: 'POST', body: new Blob(['in a blob'])}); (await fetch('/from-worker')).text()";
    assert_eq!(
        visit.tool("js", json!({"code": code})),
        "made by the worker"
    );
    assert_has!(visit.click("button"), "+ [button \"Pressed\"");
    visit.mcp.ok("await tab.js(\"await fetch('/api/last').then(r => r.text()).then(() => { location = '/blank' })\")");
    for (url, expected) in [
        ("/stream", "data: tick"),
        ("/socket", "received: echo hello"),
        ("/api/worker", "worker"),
        ("/api/frame", "frame"),
        ("/from-worker", "made by"),
        ("/api/last", "last"),
    ] {
        assert_has!(
            visit
                .mcp
                .ok(&format!("tab.network(url='{url}')[-1].text()")),
            expected
        );
    }
    assert_has!(
        visit
            .mcp
            .ok("[row['data'] for row in browser.sql('select data from messages')]"),
        "'tick 0'",
        "'tick 3'"
    );
    assert_eq!(
        visit.mcp.ok("tab.network(url='/api/blob')[-1].post_data"),
        "'in a blob'"
    );
    assert_has!(
        visit.tool("console", json!({"level": "warn"})),
        "odd \u{fffd} {a: 1}"
    );
    assert_has!(
        visit
            .mcp
            .request("resources/read", json!({"uri": "repld://browser/network"})),
        "/api/last"
    );
}

#[test]
fn a_stream_has_its_start_or_says_that_it_does_not() {
    let page = "<script>async function read(url) {
        let text = '';
        for await (const chunk of (await fetch(url)).body) if ((text += new TextDecoder().decode(chunk)).includes('3')) return;
    }</script>";
    let mut visit = Visit::to(&[("start", page)]);
    let mut body_of = |code: &str| {
        let id = visit.mcp.ok(&format!(
            "await tab.js({code:?})\nprint(tab.network(url='/lines')[0].request_id)"
        ));
        (
            visit.tool("body", json!({"request_id": id})),
            visit.mcp.ok(&format!("print(tab.body('{id}'))")),
        )
    };
    assert!(
        body_of("read('/lines?late')")
            .0
            .starts_with("{\"i\":0}\n{\"i\":1}")
    );
    for _ in 0..5 {
        let (tool, python) = body_of("read('/lines')");
        for body in [tool, python] {
            assert_ne!(
                body.contains("{\"i\":0}"),
                body.contains("start of this body is missing"),
                "{body}"
            );
        }
    }
}

#[test]
fn logged_credentials_and_pins_are_masked_but_paging_tokens_are_not() {
    let page = "<script>console.log({password: 'one, OBJSECRET', api_key: 'KEYSECRET', pin: 987654, user: 'me'})</script>";
    let mut visit = Visit::to(&[("start", page)]);
    assert_has!(
        visit.tool("console", json!({})),
        r#"{password: "[masked]", api_key: "[masked]", pin: [masked], user: "me"}"#
    );
    let id = visit.mcp.ok("await tab.fetch('/api/a?pageToken=one', 'POST', {'pin': '987654', 'next_page_token': 'two'})\nprint(tab.network()[0].request_id)");
    assert_has!(
        visit.tool("request", json!({"request_id": id})),
        "pageToken=one",
        r#"{"pin": "[masked]", "next_page_token": "two"}"#
    );
}

#[test]
fn a_request_ends_when_its_page_leaves() {
    let mut visit = Visit::to(&[
        (
            "start",
            "<script>setInterval(() => fetch('/api/poll'), 5)</script>",
        ),
        ("next", ""),
    ]);
    visit.tool("js", json!({"code": "fetch('/never'); 0"}));
    assert_lacks!(visit.tool("navigate", json!({"url": "/next"})), "pending");
    assert_has!(
        visit.tool("network", json!({"url": "/never"})),
        "the page left"
    );
    assert_eq!(
        visit
            .mcp
            .ok("[row for row in tab.network() if not (row.status or row.error)]"),
        "[]"
    );
}

#[test]
fn a_reply_shows_a_change_in_a_long_line_and_debounced_work() {
    let boxes: String = (0..30)
        .map(|n| format!("<label><input type=checkbox>Option {n}</label>"))
        .collect();
    let page = format!(
        "{boxes}<input id=q oninput=\"clearTimeout(window.timer); timer = setTimeout(fetch, 300, '/api/search')\">"
    );
    let mut visit = Visit::to(&[("start", &page)]);
    let reply = visit.click("label=Option 20");
    assert_has!(reply, "+ …", "\"Option 20\" checked");
    assert_lacks!(reply, "Option 10", "Option 29");
    assert_has!(
        visit.tool("type", json!({"selector": "#q", "text": "cats"})),
        "= \"cats\"",
        "/api/search -> 200"
    );
}

#[test]
fn downloads_and_empty_responses_are_not_failures() {
    let page = "<a href=/download>Get</a> <a href=/api/a download=named.json>Save</a> <a href=/empty>Ping</a>";
    let mut visit = Visit::to(&[("start", page)]);
    for reply in [
        visit.click("text=Get"),
        visit.tool("navigate", json!({"url": "/download"})),
    ] {
        assert_has!(reply, "Downloaded \"report.txt\"", "-> 200 Download");
    }
    let reply = visit.click("text=Save");
    let (_, rest) = reply.split_once("Downloaded \"named.json\" to ").unwrap();
    let saved = std::fs::read_to_string(rest.lines().next().unwrap()).unwrap();
    assert_has!(saved, "logged_in");
    for reply in [
        visit.click("text=Ping"),
        visit.tool("navigate", json!({"url": "/empty"})),
    ] {
        assert_has!(reply, "-> 204 Document");
    }
}

#[test]
fn bodies_keep_their_charset_and_their_bytes() {
    let mut visit = Visit::to(&[("start", "")]);
    assert_eq!(
        visit
            .mcp
            .ok("(await tab.fetch('/latin'))['body'], tab.network()[0].text()"),
        "('café', 'café')"
    );
    assert_eq!(
        visit
            .mcp
            .ok(r"(await tab.fetch('/echo', 'POST', b'\xff\x00'))['body']"),
        r"b'\xff\x00'"
    );
}

#[test]
fn a_wrong_move_is_told_the_right_one() {
    let mut visit = Visit::to(&[(
        "start",
        "<select><option>a</select><label>Photo <input type=file></label>",
    )]);
    assert_has!(
        visit.tool("type", json!({"selector": "input", "text": "a"})),
        "ERROR [file \"Photo\"",
        "`files`"
    );
    assert_has!(
        visit.tool("type", json!({"selector": "select", "text": "b"})),
        "ERROR",
        "options=[\"a\"]"
    );
    assert_has!(
        visit
            .mcp
            .exec("await tab.set_files('input', '/no/such.png')")
            .text,
        "no file /no/such.png"
    );
    assert_has!(
        visit.project.run(&["browser", "network"]).err,
        "Usage: repld browser network"
    );
}

#[test]
fn code_that_leaves_the_page_is_told_so() {
    let mut visit = Visit::to(&[("start", "")]);
    for code in [
        "new Promise(() => location.reload())",
        "await new Promise(() => location.reload())",
    ] {
        assert_has!(
            visit.tool("js", json!({"code": code})),
            "ERROR The page navigated while the code ran"
        );
    }
}

#[test]
fn queries_hide_nothing_and_urls_may_hold_urls() {
    let mut visit = Visit::to(&[("start", "<script>console.error('x')</script>")]);
    visit.mcp.ok(
        "for n in 'abc': await tab.fetch(f'/api/{n}', headers={'X-Key': n} if n < 'c' else {})",
    );
    assert_eq!(
        visit
            .mcp
            .ok("[row.url[-1] for row in tab.network(header='x-key', limit=1)]"),
        "['b']"
    );
    assert_has!(
        visit.tool("console", json!({"level": "errors"})),
        "levels here are error"
    );
    assert_has!(visit.tool("network", json!({"type": "ajax"})), "Fetch");
    assert_has!(
        visit.tool("network", json!({"sql": "select 1", "url": "a"})),
        "ERROR",
        "WHERE"
    );
    assert_eq!(
        visit.tool("network", json!({"sql": "select 1 as a, 2 as a"})),
        "a\ta:1\n1\t2"
    );
    assert_has!(
        visit.tool("navigate", json!({"url": "/start?next=http://a.test"})),
        format!("{}/start?next", visit.site.url)
    );
}

#[test]
fn a_detached_tab_is_attached_again_by_a_later_pattern() {
    let mut visit = Visit::to(&[
        (
            "start",
            "<script>new BroadcastChannel('go').onmessage = () => location = '/wanted'</script>",
        ),
        ("wanted", ""),
        ("other", ""),
    ]);
    visit.mcp.ok(&format!(
        "await browser.detach(); await browser.watch('*/wanted'); other = await browser.open('{}/other')",
        visit.site.url
    ));
    visit
        .mcp
        .ok("await other.js(\"new BroadcastChannel('go').postMessage(1)\")");
    eventually("the attachment", || {
        visit
            .mcp
            .call("browser_tabs", json!({}))
            .text
            .contains("/wanted")
    });
}
