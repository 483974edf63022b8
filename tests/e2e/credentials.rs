//! No credential leaves the browser unasked, and bodies keep their bytes.

use crate::browser::Visit;
use crate::harness::*;
use crate::{assert_has, assert_lacks};

const COOKIE: &str = "348698ec714ef54a";
const TOKEN: &str = "k3y+0f/the=house";

/// The page has sent a cookie with a plain name and a token, which the site has echoed.
fn logged_in() -> Visit {
    let mut visit = Visit::to(&[("start", "<p id=out></p>")]);
    visit.mcp.ok(&format!(
        "await tab.js(\"document.cookie = 'i_like={COOKIE}'; document.cookie = 'hue=teal'\")\n\
         await tab.fetch('/api/echo', 'POST', ['{TOKEN}'], {{'X-Api-Key': '{TOKEN}'}});"
    ));
    visit
}

#[test]
fn no_tool_shows_a_cookie_or_a_token() {
    let mut visit = logged_in();
    let show = format!("out.textContent = 'teal {COOKIE} ' + encodeURIComponent('{TOKEN}')");
    let throw = format!("throw Error('{COOKIE}')");
    let cut = "select substr(request_headers ->> 'Cookie', 3, 15), hex(body), \
               substr(post_data, 1, 12) from requests where url like '%echo'";
    for (tool, arguments) in [
        ("cdp", json!({"method": "Network.getCookies"})),
        ("cdp", json!({"method": "Storage.getCookies"})),
        ("js", json!({"code": "document.cookie"})),
        ("js", json!({"code": throw})),
        ("js", json!({"code": show})),
        ("tree", json!({})),
        ("network", json!({"sql": "select * from requests"})),
        ("network", json!({"sql": cut})),
    ] {
        let reply = visit.tool(tool, arguments);
        assert_has!(reply, "[masked]");
        assert_lacks!(reply, "348698ec", "k3y", "=teal", "\"teal\"", "6B33792B");
    }
    assert_has!(visit.tool("tree", json!({})), "teal [masked]");
    let behind_views = json!({"sql": "select hex(request_headers) from detail"});
    assert_has!(visit.tool("network", behind_views), "ERROR");
    let count =
        json!({"sql": "with a as (select * from requests) select count(*) > 0 as n from a"});
    assert_eq!(visit.tool("network", count), "n\n1");
    assert_has!(
        visit.mcp.ok("browser.sql('select * from requests')"),
        COOKIE,
        TOKEN
    );
}

#[test]
fn a_cookie_that_no_request_has_carried_is_masked_even_behind_a_dialog() {
    let mut visit = Visit::to(&[("start", "")]);
    let code = "document.cookie = 'late=' + crypto.randomUUID(); document.cookie.split('=')[1]";
    assert_eq!(visit.tool("js", json!({"code": code})), "[masked]");
    let reply = visit.tool("js", json!({"code": format!("alert(eval({code:?}))")}));
    assert_has!(reply, "dialog \"[masked]\"");
}

#[test]
fn what_a_page_holds_is_masked_before_any_request_carries_it() {
    let page = r#"<meta content=meta-Zq81 name=csrf-token><meta name=csrf-param content=plain_name>
        <body data-csrf=attribute-Zq81><input value=field-Zq81 type=hidden name=authenticity_token>
        <input type=hidden name=next_page_token value=paging-1234><input type=password id=pass>
        <p><template shadowrootmode=closed><input type=hidden name=_token value=closed-Zq81></template>
        <iframe src=/inner></iframe><script>window.config = {csrfToken: 'script-Zq81'}</script>"#;
    let inner = "<meta name=_csrf content=frame-Zq81>";
    let mut visit = Visit::to(&[("start", page), ("inner", inner)]);
    let snapshot =
        json!({"method": "DOMSnapshot.captureSnapshot", "params": {"computedStyles": []}});
    let snapshot = visit.tool("cdp", snapshot);
    assert_has!(snapshot, "[masked]", "plain_name", "paging-1234");
    assert_lacks!(snapshot, "Zq81");

    let late = "await new Promise(go => setTimeout(go, 20));";
    for code in [
        "document.querySelector('meta[name=csrf-token]').content = crypto.randomUUID()",
        "frames[0].document.querySelector('meta[name]').content = crypto.randomUUID()",
        "pass.value = 'open sesame ' + Math.random()",
        "localStorage.access_token = crypto.randomUUID()",
        "sessionStorage.user = JSON.stringify({idToken: one = crypto.randomUUID()}); one",
        "document.cookie = 'one=' + (one = crypto.randomUUID()); one",
    ] {
        assert_eq!(visit.js(code), "[masked]", "{code}");
        assert_eq!(visit.js(&format!("{late} {code}")), "[masked]", "{code}");
    }
}

#[test]
fn a_field_is_masked_by_its_name_and_a_lexers_token_is_not() {
    let page = "<input name=api_key value=ak81Lq0Zm3Xc7Vb2><input name=token_name value=deploy-1>";
    let mut visit = Visit::to(&[("start", page)]);
    assert_lacks!(visit.tree(json!({})), "ak81");
    assert_lacks!(
        visit.type_text("[name=api_key]", "bk92Mr1An4"),
        "ak81",
        "bk92"
    );
    assert_has!(visit.tree(json!({})), "= \"[masked]\"", "deploy-1");
    assert_has!(visit.mcp.ok("await tab.tree()"), "bk92Mr1An4");

    visit.js("document.cookie = 'last=100234'");
    let body = r#"[{"token":"STRING_LITERAL"},{"paging":{"token":"pg9Zx81L"}},{"order":100234}]"#;
    let echo = json!({"url": "/echo", "method": "POST", "body": body});
    assert_has!(
        visit.tool("fetch", echo),
        &body.replace("100234", "\"[masked]\"")
    );
    let later = "Unexpected STRING_LITERAL at pg9Zx81L";
    assert_eq!(visit.js(&format!("{later:?}")), later);
}

#[test]
fn a_gists_tool_shows_no_credential() {
    let mut visit = logged_in();
    let gist = r#"import repld
async def _tool_spill(fail: bool = False):
    tab = await repld.browser.get("*/start")
    key = tab.network(url="echo")[0].request_headers["x-api-key"]
    print("printed", key)
    repld.notify("told " + key)
    if fail:
        raise ValueError(key)
    return {"key": key, "cookies": await tab.cookies(), "token": "a-share-of-stock"}
"#;
    visit.project.write("gists/leaky.py", gist);
    for fail in [false, true] {
        let mut reply = visit.mcp.call("spill", json!({"fail": fail}));
        if !reply.done() {
            reply.text += &visit.mcp.wait(&reply.task()).text;
        }
        assert_has!(
            reply.text,
            "printed ****",
            if fail {
                "ValueError"
            } else {
                "a-share-of-stock"
            }
        );
        assert_lacks!(reply.text, COOKIE, TOKEN, "teal");
        assert_has!(visit.mcp.push("notify").0, "told ****");
    }
}

#[test]
fn a_har_file_is_masked_unless_revealed() {
    let mut visit = logged_in();
    visit
        .mcp
        .ok("tab.har('masked.har'); tab.har('real.har', reveal=True);");
    let masked = visit.project.read("masked.har");
    assert_lacks!(masked, COOKIE, TOKEN, "teal", "body-secret");
    assert_has!(
        masked,
        r#"{"name":"i_like","value":"[masked]"}"#,
        "logged_in"
    );
    assert_has!(visit.project.read("real.har"), COOKIE, TOKEN, "body-secret");
}

#[test]
fn a_request_keeps_its_bytes() {
    let mut visit = Visit::to(&[("start", "")]);
    let bytes = "new Uint8Array([255, 0, 200, 1])";
    for body in [bytes.into(), format!("new Blob([{bytes}])")] {
        visit.mcp.ok(&format!(
            "tab.clear(); await tab.js(\"fetch('/echo', {{method: 'POST', body: {body}}})\");"
        ));
        eventually("the body", || {
            visit.mcp.ok("repr(tab.network()[0].post_data_bytes)") != "'None'"
        });
        let sent = visit.mcp.ok("row = tab.network()[0]; row.post_data_bytes");
        assert_eq!(sent, r"b'\xff\x00\xc8\x01'");
    }
    let id = visit.mcp.ok("tab.har('out.har'); print(row.request_id)");
    assert_has!(
        visit.tool("request", json!({"request_id": id})),
        r"\xff\x00\xc8\x01"
    );
    let query = json!({"sql": "select hex(post_data) from requests"});
    assert_has!(visit.tool("network", query), "FF00C801");
    let har: Value = serde_json::from_str(&visit.project.read("out.har")).unwrap();
    let request = &har["log"]["entries"][0]["request"];
    assert_eq!(request["bodySize"], 4);
    assert_has!(
        request["postData"],
        r#""text":"/wDIAQ==","encoding":"base64""#
    );
}

#[test]
fn a_request_says_that_it_lacks_an_uploaded_file() {
    let mut visit = Visit::to(&[("start", "<form><input type=file name=f></form>")]);
    visit.project.write("a.txt", "contents");
    visit.mcp.ok("await tab.set_files('input', ['a.txt']);");
    visit.js("for (const body of [new FormData(document.forms[0]), 'é'])
        await fetch('/echo', {method: 'POST', body})");
    let flags = json!({"sql": "select lacks_upload from requests where method = 'POST'"});
    eventually("the requests", || {
        visit.tool("network", flags.clone()) == "lacks_upload\n1\n0"
    });
    let id = visit
        .mcp
        .ok("row = tab.network()[1]; tab.har('out.har'); print(row.request_id)");
    for told in [
        visit.tool("request", json!({"request_id": id})),
        visit.mcp.ok("row.post_data_bytes"),
        visit.project.read("out.har"),
    ] {
        assert_has!(told, "contents of uploaded files");
    }
}

#[test]
fn a_password_is_learned_from_any_kind_of_body() {
    let mut visit = Visit::to(&[("start", "")]);
    let send = r#"const form = new FormData();
        form.append('password', 'sesame-1');
        const query = 'mutation { login(password: "sesame-2") }';
        for (const body of [form, JSON.stringify({query}), '<a><password>sesame-3</password></a>',
            new Blob(['password=sesame-4'])]) await fetch('/echo', {method: 'POST', body})"#;
    assert_lacks!(visit.js(send), "ERROR");
    eventually("the bodies", || {
        visit
            .mcp
            .ok("sum(bool(row.post_data) for row in tab.network())")
            == "4"
    });
    assert_eq!(
        visit.js("[1, 2, 3, 4].map((n) => 'sesame-' + n).join(' ')"),
        ["[masked]"; 4].join(" ")
    );
}

#[test]
fn a_token_in_a_variable_is_masked() {
    let page = "<script>const fresh = () => crypto.randomUUID(), store = new Map(), app = {};
        let calls = 0;
        const getToken = async () => (calls++, fresh());
        const renew = () => { app.auth = {accessToken: fresh()}; window.apiKey = fresh();
            store.set('token', fresh()) };
        const tokens = [{value: 'first_name'}], token = 'abc-123-def', nextPageToken = 'page-0002';
        const orderOf = (key) => 'order-1234'</script>";
    let mut visit = Visit::to(&[("start", page)]);
    let uuid = regex::Regex::new(r"\w{4}-\w{12}").unwrap();
    let check = |reply: String| {
        assert!(
            reply.contains("[masked]") && !uuid.is_match(&reply),
            "{reply}"
        )
    };
    for code in [
        "app.auth.accessToken",
        "window.apiKey",
        "getToken()",
        "store.get('token')",
        "[app?.auth['accessToken'].trim(), 1]",
        "const mine = await getToken(); ({mine})",
        "(async () => { return await getToken() })()",
        "Object.entries(app.auth)",
        "throw Error('bad ' + apiKey)",
        "'ghp_' + fresh().replaceAll('-', '')",
    ] {
        check(visit.js(&format!("renew(); {code}")));
    }
    for params in [
        json!({"expression": "renew(); apiKey"}),
        json!({"expression": "renew(); app.auth", "generatePreview": true}),
    ] {
        check(visit.tool(
            "cdp",
            json!({"method": "Runtime.evaluate", "params": params}),
        ));
    }
    let window = json!({"method": "Runtime.evaluate", "params": {"expression": "renew(); window"}});
    let window: Value = serde_json::from_str(&visit.tool("cdp", window)).unwrap();
    let params = json!({
        "objectId": window["result"]["objectId"],
        "functionDeclaration": "function () { return this.apiKey }",
    });
    check(visit.tool(
        "cdp",
        json!({"method": "Runtime.callFunctionOn", "params": params}),
    ));

    for (code, result) in [
        ("calls", "3"),
        ("token.length", "11"),
        ("tokens.map(token => token.value).join()", "first_name"),
        ("nextPageToken", "page-0002"),
        ("orderOf(token)", "order-1234"),
        ("'sk-fading-circle-container'", "sk-fading-circle-container"),
    ] {
        assert_eq!(visit.js(code), result);
    }
    // The site's answer names it a token, and the variable does not.
    let login = "app.t = Object.values(await (await fetch('/grant')).json())[0]; 0";
    assert_eq!(visit.js(login), "0");
    eventually("the answer", || visit.js("app.t") == "[masked]");
}

#[test]
fn a_short_credential_is_masked_where_it_is_a_whole_value() {
    let page = "<input type=password id=pw><p>open sesame</p><a href=/>sesame</a>\
                <select><option>teal<option>red</select>";
    let mut visit = Visit::to(&[("start", page)]);
    visit.type_text("#pw", "sesame");
    visit.js("for (const pair of ['hue=teal', 'a=1', 'b=true', 'c=en-GB']) document.cookie = pair");
    visit.js(
        "fetch('/echo', {method: 'POST', body: 'p=' + pw.value, headers: {'X-Api-Key': 'k3y'}})",
    );
    for (code, result) in [
        ("pw.value", "[masked]"),
        ("document.cookie.split(/[=;]/)[1]", "[masked]"),
        (
            "({teal: [pw.value, 'teal', 'k3y']})",
            r#"{"teal":["[masked]","[masked]","[masked]"]}"#,
        ),
        ("document.querySelector('p').innerText", "open sesame"),
        ("['1', 'true', 'en-GB']", r#"["1","true","en-GB"]"#),
    ] {
        assert_eq!(visit.js(code), result);
    }
    visit.js("console.log('open sesame', pw.value, 'teal'); pw.type = 'text'");
    let logged = "open sesame [masked] [masked]";
    assert_has!(visit.tool("console", json!({})), logged);
    assert_has!(
        visit.tool("network", json!({"sql": "select text from console"})),
        logged
    );
    assert_has!(visit.mcp.ok("tab.console()"), "open sesame sesame teal");
    let sent =
        json!({"sql": "select post_data, 'teal' as cell from requests where method = 'POST'"});
    assert_has!(visit.tool("network", sent), "p=[masked]\t[masked]");
    assert_has!(
        visit.tree(json!({})),
        "= \"[masked]\"",
        "open sesame",
        "link \"sesame\"",
        "[\"teal\",\"red\"]"
    );
}
