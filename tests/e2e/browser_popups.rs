//! Pop-ups are captured from their first request, and the person's other tabs are left alone.

use rustix::process::Signal;

use crate::browser::Visit;
use crate::harness::site::Site;
use crate::harness::*;
use crate::{assert_has, assert_lacks};

const LANDING: &str = "<script>fetch('/api/first' + location.search)</script>";

#[test]
fn a_popup_is_captured_from_its_first_request() {
    let start = "<form method=post action=/login target=_blank><input name=who value=ada></form>\
                 <a href=OTHER/landing?link target=_blank>Link</a>\
                 <a href=/start?middle>Middle</a>";
    let mut visit = Visit::to(&[("start", start), ("landing", LANDING)]);
    assert_lacks!(visit.click("text=Link"), "ERROR");
    for code in [
        "open('/landing?plain')",
        "open('/landing?noopener', '', 'noopener')",
        "open().fetch('/api/blank')",
        "document.forms[0].submit()",
    ] {
        assert_lacks!(visit.js(&format!("void {code}")), "ERROR");
    }
    let query = "select method, url, status, post_data from requests \
                 where not is_asset and url not like '%/start'";
    let list = format!(
        "rows = browser.sql({query:?})\n\
         print(*sorted('{{method}} {{0}} {{status}} {{post_data}}'.format(\
         row['url'].split('/', 3)[3], **row) for row in rows), sep='\\n')"
    );
    let expected = [
        "GET api/blank 200 None",
        "GET api/first?link 200 None",
        "GET api/first?noopener 200 None",
        "GET api/first?plain 200 None",
        "GET api/landed 200 None",
        "GET hop 302 None",
        "GET landing?link 200 None",
        "GET landing?noopener 200 None",
        "GET landing?plain 200 None",
        "POST login 302 who=ada",
    ];
    eventually("each request", || visit.mcp.ok(&list).lines().eq(expected));
    let bodies = "len(browser.sql(\"select 1 from requests where body like '%/api/first%'\"))";
    eventually("each page's body", || visit.mcp.ok(bodies) == "3");

    visit.tool(
        "click",
        json!({"selector": "text=Middle", "button": "middle"}),
    );
    eventually("its tab", || {
        visit
            .mcp
            .call("browser_tabs", json!({}))
            .text
            .contains("?middle")
    });
}

#[test]
fn a_popup_that_closes_keeps_its_bodies_or_says_that_one_is_lost() {
    let callback = "<script>const request = new XMLHttpRequest(); request.onload = () => close();\
                    request.open('GET', '/grant'); request.send()</script>";
    let stop = "<script>debugger; close()</script>";
    let mut visit = Visit::to(&[("start", ""), ("callback", callback), ("stop", stop)]);
    let other = visit.site.url.replace("127.0.0.1", "localhost");
    let count =
        |condition: &str| format!("len(browser.sql(\"select 1 from requests where {condition}\"))");
    let popups = [
        "'/callback'".to_owned(),
        format!("'{other}/callback'"),
        format!("'{other}/callback', '', 'noopener'"),
        format!("'{other}/stop'"),
    ];
    // One at a time, as an opener cannot open another while it is stopped with its pop-up.
    for (popup, pages) in popups.iter().zip(2..) {
        visit.js(&format!("void open({popup})"));
        eventually("the pop-up's end", || {
            visit.mcp.ok(&count("type = 'Document'")) == pages.to_string()
                && visit.mcp.ok("len(browser.tabs)") == "1"
        });
    }
    let kept = count("body like '%grant%' and coalesce(error, '') not like '%lost%'");
    assert_eq!(visit.mcp.ok(&kept), "6");

    visit.js("void open('/stream')");
    let stream = count("url like '%/stream' and status = 200");
    eventually("the stream", || visit.mcp.ok(&stream) == "1");
    let id = visit
        .mcp
        .ok("popup = await browser.get('*/stream', timeout=30)\n\
         print(popup.network(url='stream')[0].request_id); await popup.close()");
    eventually("the loss", || {
        let body = visit.tool("body", json!({"request_id": id}));
        body.contains("its tab closed first")
    });
}

#[test]
fn a_reply_tells_what_became_of_a_popup() {
    let start = "<a href=/report target=_blank>Report</a>\
                 <button onclick=\"window.open('/report').close()\">Zap</button>\
                 <button onclick=\"window.open('/named?' + ++this.value, 'one')\">Named</button>";
    let mut visit = Visit::to(&[("start", start), ("report", "Sales"), ("named", "")]);
    assert_has!(visit.click("text=Report"), "New tab");
    let tree = visit
        .mcp
        .call("browser_tree", json!({"target": "*/report"}));
    assert_lacks!(tree.text, "No open tab");
    // A reply waits only so long for Chrome.
    eventually("a tab that has closed", || {
        visit.click("text=Zap").contains("which has closed")
    });
    eventually("a pop-up that has moved", || {
        visit.click("text=Named").contains("Its pop-up is now at")
    });
}

#[test]
fn the_persons_new_tabs_are_not_captured_or_left_waiting() {
    // The person's own tab opens two others when storage changes, and when `cue` hangs up.
    let cue = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mail = format!(
        "<script>const spawn = () => {{ open('/new', '', 'noopener'); open('/new') }};\
         fetch('http://{}').catch(spawn); onstorage = spawn</script>",
        cue.local_addr().unwrap()
    );
    let new = "<script>document.title = 'Loaded'</script>";
    let site = Site::serve(&[("shop", ""), ("mail", &mail), ("new", new)]);
    let (project, onlooker) = (Project::new(), Project::new());
    let chrome = Chrome::start(&project, &format!("{}/mail", site.url));
    let mut onlooker = onlooker.mcp_with(&["--chrome-port", &chrome.port]);
    let mut await_pages = |sign: &str, count: usize| {
        eventually(sign, || {
            let pages = onlooker.call("browser_pages", json!({})).text;
            pages.matches(sign).count() >= count
        });
    };
    let request = cue.accept().unwrap();
    let mut mcp = project.mcp();
    mcp.ok(&format!(
        "tab = await browser.open('{}/shop'); await tab.js('localStorage.cue = 1')",
        site.url
    ));
    await_pages("Loaded", 2);
    assert_eq!(mcp.ok("len(browser.tabs)"), "1");
    assert_lacks!(mcp.ok("browser.sql('select url from requests')"), "/new");

    let daemon = project.daemon_pid();
    signal(daemon, Signal::STOP);
    drop((cue, request));
    await_pages(" page ", 6);
    kill(daemon);
    await_pages("Loaded", 3);
    // Chrome goes on holding the one whose opener has a handle to it.
    project.ok(&["browser", "attach", "*/shop"]);
    await_pages("Loaded", 4);
}
