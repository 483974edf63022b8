//! Gists that were written for repld-tool.

use std::collections::BTreeSet;

use crate::browser::Visit;
use crate::harness::*;
use crate::{assert_has, assert_lacks};

/// Prints each public name of the things in `owners`, and each optional parameter of those.
const LIST_NAMES: &str = "
import inspect
for owner, members in owners.items():
    for name, member in members.items():
        if not name.startswith('_'):
            print(f'{owner}.{name}')
            if inspect.isfunction(member):
                for parameter in inspect.signature(member).parameters.values():
                    if parameter.default is not parameter.empty:
                        print(f'{owner}.{name}({parameter.name}=)')
";
/// Its kernel adds the built-in names as it starts.
const THEIRS: &str = "
import asyncio, inspect, repld, repld.kernel
from repld.browser import BrowserPool, row, tab
repld.kernel._inject_builtins(asyncio.new_event_loop())
built_in = [name for name, value in vars(repld).items() if globals().get(name) is value]
names = [*repld.__all__, *built_in]
owners = {'repld': {name: getattr(repld, name) for name in names}}
for owner, kind in dict(browser=BrowserPool, tab=tab.Tab, row=row.Row).items():
    owners[owner] = dict(inspect.getmembers(kind))
";
const OURS: &str = "
import inspect, repld
owners = {'repld': {name: getattr(repld, name) for name in dir(repld)}}
owners['repld']['every'] = type(repld.every).__call__
row = tab.network()[0]
for owner, one in dict(browser=browser, tab=tab, row=row).items():
    owners[owner] = {**vars(one), **dict(inspect.getmembers(type(one)))}
";

#[test]
fn the_manual_lists_exactly_the_names_that_we_lack() {
    let mut visit = Visit::to(&[("start", "")]);
    let ours = visit.mcp.exec(&format!("{OURS}{LIST_NAMES}")).full_output();
    let python = environments().join("repld-tool/bin/python");
    let mut theirs = visit.project.program(python);
    let theirs = theirs
        .args(["-c", &format!("{THEIRS}{LIST_NAMES}")])
        .output()
        .unwrap();
    assert!(theirs.status.success(), "{theirs:?}");
    let theirs = String::from_utf8(theirs.stdout).unwrap();
    assert_has!(
        theirs,
        "repld.defer(label=)",
        "tab.pin",
        "browser.acquire(ready=)",
        "row.body"
    );

    let has = |name: &str| ours.lines().any(|line| line == name);
    let is_lacking =
        |name: &&str| !has(name) && name.split_once('(').is_none_or(|(method, _)| has(method));
    let lacking: BTreeSet<&str> = theirs.lines().filter(is_lacking).collect();
    let manual = include_str!("../../docs/repld-tool.md");
    let (_, section) = manual.split_once("## What is missing").unwrap();
    let first_cells = section.lines().filter_map(|line| line.split('|').nth(1));
    let listed: BTreeSet<&str> = first_cells
        .flat_map(|cell| cell.split('`').skip(1).step_by(2))
        .collect();
    assert_eq!(lacking, listed);
}

#[test]
fn a_gist_finds_or_opens_its_tab() {
    let late = "<script>setTimeout(() => { document.body.innerHTML = '<main>up</main>'; \
                window.app = {isUp: true} }, 200)</script><body>";
    let (project, site) = (Project::new(), site::Site::serve(&[("late", late)]));
    let mut mcp = project.mcp_with(&["--chrome-port", "0"]);
    let miss = "try: await repld.browser.get('*/nowhere')\n\
                except RuntimeError as error: print(isinstance(error, TimeoutError))";
    mcp.ok(&format!("import repld\nurl = '{}/late'\n{miss}", site.url));
    let opened = "tab = await repld.browser.acquire('*/late', open=url, ready='main')\n\
                  await tab.js('document.body.innerText')";
    assert_eq!(mcp.ok(opened), "'up'");
    assert_eq!(mcp.ok(miss), "True");
    let found = "again = await browser.acquire('*/late', ready='app.isUp'); await again.reload()\n\
                 again.target_id == tab.target_id, await tab.js('app.isUp')";
    assert_eq!(mcp.ok(found), "(True, True)");
    assert!(mcp.exec("await browser.get('*/late', fresh=True)").is_error);
    let fresh = "waiting = asyncio.ensure_future(browser.get('*/late', timeout=60, fresh=True))\n\
                 await tab.wait_for_idle(quiet=0.1); new = await browser.open(url)\n\
                 (await waiting).target_id == new.target_id";
    assert_eq!(mcp.ok(fresh), "True");
}

#[test]
fn a_frame_is_got_by_its_url() {
    let inner = "<button onclick=\"textContent = 'Pressed'\">Press</button><script>\
        const plain = fetch; fetch = (url, options) => plain(url + '?signed', options)</script>";
    let mut visit = Visit::to(&[
        ("start", "<h1>Host</h1><iframe src=OTHER/inner></iframe>"),
        ("inner", inner),
    ]);
    visit
        .mcp
        .ok("await browser.detach(); frame = await browser.get('*localhost*/inner', timeout=60)");
    let facts =
        "frame.type, await frame.js('location.pathname'), (await frame.fetch('/api/x'))['ok']";
    assert_eq!(visit.mcp.ok(facts), "('iframe', '/inner', True)");
    let rows =
        "[row.url.rpartition('/')[2] for one in (tab, frame) for row in one.network(url='/api/')]";
    assert_eq!(visit.mcp.ok(rows), "['x?signed', 'x?signed']");
    assert_has!(
        visit
            .mcp
            .ok("await frame.pin('in use'); await frame.click('text=Press')"),
        "Pressed"
    );
    assert_lacks!(visit.mcp.ok("await frame.tree()"), "Host");
    let next = "await tab.navigate('/start?next')\n\
                new = await browser.get('*/inner', timeout=20, fresh=True)\n\
                new.target_id != frame.target_id";
    assert_eq!(visit.mcp.ok(next), "True");
}

#[test]
fn a_pin_guards_the_tab_from_the_person_alone() {
    let mut visit = Visit::to(&[("start", "<a href=/start?again>Again</a>")]);
    let badges = "await tab.js(\"document.querySelectorAll('repld-pin').length\")";
    visit
        .mcp
        .ok("await tab.pin('one'); await tab.pin('<b>\"two')");
    assert_lacks!(visit.click("text=Again"), "dialog", "two");
    visit.tool("key", json!({"key": "a"}));
    assert_lacks!(visit.tool("navigate", json!({"url": "/start"})), "dialog");
    assert_eq!(visit.mcp.ok(badges), "1");
    let leave = "await tab.js(\"dispatchEvent(new Event('beforeunload', {cancelable: true}))\")";
    assert_eq!(visit.mcp.ok(leave), "False");
    visit.mcp.ok("await tab.unpin()");
    assert_eq!(visit.mcp.ok(&format!("{badges}, {leave}")), "(0, True)");

    let asking = visit
        .mcp
        .start("await tab.confirm('Send?'), await tab.choose('Which?', ['a', 'b'])");
    for answer in ["yes", "b"] {
        let gate = visit.mcp.push("awaiting_human").1["gate_id"].take();
        visit
            .project
            .ok(&["gate", "answer", gate.as_str().unwrap(), answer]);
    }
    assert_has!(visit.mcp.wait(&asking.task()).text, "(True, 'b')");
}

#[test]
fn results_read_as_they_did() {
    let mut visit = Visit::to(&[("start", "<script>console.warn('mind')</script>")]);
    for (code, expected) in [
        (
            "r = await tab.fetch('/api/form', method='POST', body='a=1&b=2')\n\
             row = tab.network()[0]\n\
             tab.request(row.request_id)['request']['headers']['content-type'], r['base64Encoded']",
            "('application/x-www-form-urlencoded', False)",
        ),
        (
            "row.body()['body'] == tab.body(row.request_id)['body'] == row.text()",
            "True",
        ),
        (
            "(await browser.fetch('/echo', method='POST', body=' [1]'))['body']",
            "[1]",
        ),
        (
            "ticks = asyncio.Queue()\n\
             tick = every(60, tab='*/start')(lambda one: ticks.put_nowait(one))\n\
             (await ticks.get()).target_id == tab.target_id",
            "True",
        ),
        ("tab.console(level='warning')[0].text", "'mind'"),
        (
            "r = await tab.fetch('/api/x', method='POST', headers={'x-app': '1'}, body={})\n\
             r['body']['got'], tab.network()[0].request_headers['content-type']",
            "('{}', 'application/json')",
        ),
        (
            "await tab.js('\\n(async function() { return {a: undefined, b: [null]} })()\\n'), \
             await tab.js('document.cookie.match(/none=(.)/)?.[1]')",
            "({'b': [None]}, None)",
        ),
        (
            "await tab.set_viewport(320, 200); shot = await tab.screenshot(path='a.png')\n\
             print(shot['width'], len(open('a.png', 'rb').read()) == shot['bytes'])",
            "320 True",
        ),
        (
            "await tab.grant_permissions(['notifications'])\n\
             await tab.js('Notification.permission')",
            "'granted'",
        ),
        (
            "await tab.js('document.cookie = \"a=1\"'); client = await tab.http_client()\n\
             (await client.get('/api/me')).json()['logged_in']",
            "True",
        ),
    ] {
        assert_has!(visit.mcp.ok(code), expected);
    }
}

#[test]
fn a_gist_has_its_helpers_and_is_told_what_it_lacks() {
    let (project, mut mcp) = session();
    project.write(
        ".env",
        "\u{feff}export GREETING=\"hi there\"\r\n# NOTE=1\r\nPATH=/no\r\n",
    );
    project.write("vendor/vendored.py", "");
    let gist = r#"import io, os, PIL.Image, repld, vendored
from repld import Image, load_dotenv
__repld_deps__ = ["pillow>=9", "no-such-thing>=2", "path:vendor"]
load_dotenv()
@repld.tool(title="A dot", read_only=True)
def _tool_dot():
    png = io.BytesIO()
    PIL.Image.new("RGB", (2, 2)).save(png, "PNG")
    return [os.environ["GREETING"], Image(png.getvalue()), {"path": os.environ["PATH"] == "/no"}]
"#;
    project.write("gists/kit.py", gist);
    let loaded = mcp.ok("import kit");
    assert_has!(
        loaded,
        "needs no-such-thing>=2;",
        "install",
        "'no-such-thing>=2'"
    );
    assert_lacks!(loaded, "pillow");
    assert_has!(
        mcp.request("tools/list", json!({})),
        r#""title":"A dot","readOnlyHint":true"#
    );
    let mut reply = mcp.call("dot", json!({}));
    if !reply.done() {
        reply = mcp.wait(&reply.task());
    }
    assert_has!(reply.text, "hi there\n{\"path\": false}");
    assert_eq!(reply.images.len(), 1);
    assert_eq!(mcp.ok("no_display([1])"), "(no output)");
    let task = mcp.ok("print(defer(coro=lambda: asyncio.gather(asyncio.sleep(0, 7))))");
    assert_has!(mcp.wait(task.lines().next().unwrap()).text, "[7]");
}
