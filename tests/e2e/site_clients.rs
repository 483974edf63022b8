//! Clients that are written from a site's traffic.

use repld_gists::traffic::{NO_FILES, Sample, client};

use crate::browser::Visit;
use crate::harness::*;
use crate::{assert_has, assert_lacks};

fn get(path: &str, answer: Value) -> Sample {
    Sample {
        method: "GET".into(),
        url: format!("https://shop.test{path}"),
        status: 200,
        body: Some(answer.to_string()),
        ..Sample::default()
    }
}

fn post(path: &str, headers: Value, sent: impl ToString) -> Sample {
    Sample {
        method: "POST".into(),
        page_headers: headers.to_string(),
        post_data: Some(sent.to_string()),
        ..get(path, json!(1))
    }
}

fn written(samples: &[Sample]) -> String {
    client("shop", "https://shop.test", samples, &[]).0
}

/// The page runs `script`, and then `api` in the session is a client from what that sent.
fn client_after(page: &str, script: &str) -> Visit {
    let send = "<script>const send = (path, body, headers) => fetch(path, {headers, \
        method: body ? 'POST' : 'GET', body: body?.constructor === Object || Array.isArray(body) \
        ? JSON.stringify(body) : body}).then((response) => response.text())</script>";
    let mut visit = Visit::to(&[("start", &format!("{send}{page}"))]);
    assert_lacks!(visit.tool("js", json!({"code": script})), "ERROR");
    // This waits for the bodies.
    visit.mcp.ok("[row.text() for row in tab.network()];");
    visit.project.ok(&["gist", "shop", "--from-traffic", "*"]);
    visit.mcp.ok("import shop\napi = await shop.connect()");
    visit
}

/// The URL, headers and body of the request that the call makes.
fn sent_by(visit: &mut Visit, call: &str) -> String {
    visit.mcp.ok(&format!(
        "await api.{call}\nrow = tab.network()[0]\n\
         print(row.url, {{k.lower(): v for k, v in row.request_headers.items()}}, row.post_data)"
    ))
}

#[test]
fn text_from_a_site_stays_data() {
    let project = Project::new();
    let odd = "a\"\"\"+open('ran','w')+\\";
    let sample = Sample {
        body: Some(json!({odd: 1, "name": "alice", "by_mail": {"me@example.org": 1}}).to_string()),
        ..post(
            "/class/{x}\"/users/alice?for=1&l=2&self=3",
            json!({"X-\"Odd": "secret"}),
            json!({odd: 1, "for": "secret", "": 2}),
        )
    };
    let query = json!({"query": format!("query tab {{\n a #{odd}\n}}")});
    let text = written(&[sample, post("/graphql", json!({}), query)]);
    assert_lacks!(text, "secret", "alice", "example.org");
    project.write("gists/odd.py", text);
    assert_has!(
        project.ok(&["exec", "import odd; dir(odd.Client)"]),
        "post_class",
        "tab_"
    );
    assert!(!project.root.join("ran").exists());
}

#[test]
fn a_client_tells_names_from_data() {
    let paths = "2fa/status s3/buckets ec2/all i18n/all caf%C3%A9 base64 rpc/list".split(' ');
    let mut samples = Vec::from_iter(paths.map(|path| get(&format!("/b/{path}"), json!(1))));
    let users = json!({"alice": {"n": 1}, "carol": {"n": 2}});
    samples.push(Sample {
        body: Some(json!({"users": users, "owner": "dave", "scores": {"dave": 1}}).to_string()),
        ..post(
            "/b/rpc",
            json!({}),
            r#"{"action": "list", "prénom": 1, "名前": 1}"#,
        )
    });
    let text = written(&samples);
    assert_lacks!(text, "_id:", "alice", "carol", "dave");
    assert_has!(
        text,
        "users: {<key>: {n: int}}",
        "get_b_café",
        "get_b_rpc_list"
    );
    assert_has!(text, "prénom: int", "名前: int", "action: str = \"list\"");
}

#[test]
fn names_in_a_path_become_parameters() {
    let list = || json!([{"id": 1}]);
    let page = Sample {
        kind: "Document".into(),
        response_headers: json!({"Content-Type": "text/html"}).to_string(),
        body: Some(r#"<a href="/carol">carol</a> <a href="/carol/feed">Feed</a>"#.into()),
        ..get("/", json!(0))
    };
    let samples = [
        get("/ada/engine/issues", list()),
        get("/ada/engine/stars", list()),
        get("/api/v1/repos/bob/mill/pulls/7", list()),
        get("/forum/baking/threads", list()),
        get("/forum/chess/threads", list()),
        get("/nodes/messages", list()),
        get("/widgets/messages", list()),
        get("/carol/feed", list()),
        get(
            "/api/contents/docs/plan.txt",
            json!({"path": "docs/plan.txt"}),
        ),
        get("/api/me", json!({"username": "admin"})),
        get("/admin/reports", list()),
        get("/api/orders/list", list()),
        get("/api/carts/list", list()),
    ];
    let (text, _) = client("shop", "https://shop.test", &samples, &[page]);
    assert_lacks!(text, "ada", "engine", "bob", "baking", "carol", "plan.txt");
    for path in [
        "/{owner}/{repo}/issues",
        "/{owner}/{repo}/stars",
        "/api/v1/repos/{owner}/{repo}/pulls/{pull_id}",
        "/forum/{forum_id}/threads",
        "/{name}/feed",
        "/api/contents/{path}",
        "/nodes/messages",
        "/admin/reports",
        "/api/carts/list",
    ] {
        assert_has!(text, format!("GET {path}"));
    }
}

#[test]
fn static_files_get_no_methods_and_only_data_gets_tools() {
    let file = |path, headers: Value| Sample {
        response_headers: headers.to_string(),
        ..get(path, json!({"a": 1}))
    };
    let text = written(&[
        file("/red/keymap.json", json!({"Last-Modified": "then"})),
        file("/types/node/url.d.ts", json!({})),
        file("/vendor/chart.min.js?v=5", json!({})),
        file("/locales/editor", json!({})),
        file("/latest.json", json!({})),
        get("/theme", json!({"page": "x"})),
        get("/nothing", json!({})),
        get("/flows?_=1799322167903", json!({"flows": [{"id": "a"}]})),
    ]);
    assert_lacks!(
        text,
        "keymap",
        "url.d",
        "chart",
        "locales",
        "_get_theme",
        "_get_nothing"
    );
    assert_has!(
        text,
        "def get_theme",
        "_tool_shop_get_flows()",
        "_tool_shop_get_latest_json"
    );
    assert!(text.lines().count() < 70, "{text}");
}

#[test]
fn a_client_sends_every_header_that_the_site_set() {
    let script = "
        const all = {'Node-RED-API-Version': 'v2', 'Shop-Tenant': 'acme-7731', 'X-Api-Key': 'k'};
        await send('/api/item', 'x', {...all, 'X-HTTP-Method-Override': 'DELETE',
            'X-Idempotency-Key': 'old', 'Part': 'p', 'If-Match': 'stale'});
        const typed = {...all, 'Content-Type': 'application/vnd.api+json', 'Deploy-Type': 'full'};
        await send('/api/note', {note: null, _csrf: 'old', tag: 'a'}, typed);
        await send('/api/note', {note: null, _csrf: 'old'}, typed);
        await send('/api/mixed', {title: 't'}, all);
        await send('/api/mixed', [1], all);
        await send('/api/form', new URLSearchParams({name: 'n', team_id: 0, note: ''}), all);
        const form = new FormData();
        form.append('title', 't');
        await send('/api/upload', form, all);";
    let mut visit = client_after("<input type=hidden name=_csrf value=new>", script);
    assert_lacks!(
        visit.project.read("gists/shop.py"),
        "acme",
        "stale",
        "def _send"
    );
    let note = sent_by(&mut visit, "post_note(note=None)");
    assert_has!(
        note,
        r#"{"note": null, "_csrf": "new"}"#,
        "type': 'application/vnd"
    );
    assert_has!(
        note,
        "version': 'v2'",
        "acme-7731",
        "x-api-key",
        "deploy-type': 'full'"
    );
    assert_lacks!(note, "override", "idempotency", "'part'");
    assert_has!(
        sent_by(&mut visit, "post_mixed(title='y')"),
        r#"{"title": "y"}"#
    );
    assert_has!(sent_by(&mut visit, "post_mixed(body=[2])"), "} [2]");
    assert_has!(
        sent_by(&mut visit, "post_form(name='a b')"),
        "name=a+b&team_id=0&note="
    );
    let item = sent_by(&mut visit, "delete_item()");
    assert_has!(item, "DELETE", "x-idempotency-key", "'part': 'p'");
    assert_lacks!(item, "'old'", "if-match");
    let upload = sent_by(&mut visit, "post_upload(title='hi')");
    assert_has!(upload, "name=\"title\"", "form-data; boundary=");

    let with_file =
        "--x\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a\"\r\n\r\n\r\n--x--";
    let multipart = json!({"Content-Type": "multipart/form-data; boundary=x"});
    assert_has!(written(&[post("/upload", multipart, with_file)]), NO_FILES);
}

#[test]
fn each_graphql_operation_is_a_method() {
    let script = r#"
        const ask = (body) => send('/api/graphql', body, {'Content-Type': 'application/json'});
        const books = 'query ListBooks($first: Int! = 5, $genre: [String!]!) { books { id } }';
        await ask({operationName: 'ListBooks', query: books, variables: {genre: ['noir']}});
        await ask({query: 'mutation AddBook($input: In!) { add(input: $input) { id } }',
            variables: {input: {title: 'Emma'}}});
        for (const name of ['ada', 'bob']) await ask({query: `{ user(name: "${name}") { id } }`});
        await ask([{query: 'query InBatch { a }'}]);
        const kept = JSON.stringify({persistedQuery: {version: 1, sha256Hash: 'abc123'}});
        await send('/api/graphql?' + new URLSearchParams(
            {operationName: 'Kept', variables: '{"page":1}', extensions: kept}));
        await send('/api/search', {query: 'query { not graphql'});"#;
    let mut visit = client_after("", script);
    let text = visit.project.read("gists/shop.py");
    assert_has!(text, "input: {title: str}", "post_search");
    assert_lacks!(text, "noir", "Emma", "bob", "post_graphql");
    for (call, expected) in [
        (
            "list_books(genre=['epic'])",
            r#""ListBooks", "variables": {"genre": ["epic"]}, "query": "query List"#,
        ),
        (
            "add_book(input={'title': 'Ulysses'})",
            r#"{"input": {"title": "Ulysses"}}, "query": "mutation"#,
        ),
        (r#"user(name='c"d')"#, r#"user(name: \"c\\\"d\")"#),
        (
            "in_batch()",
            r#"[{"variables": {}, "query": "query InBatch { a }"}]"#,
        ),
        (
            "kept(page=2)",
            "abc123%22%7D%7D&variables=%7B%22page%22%3A+2%7D",
        ),
    ] {
        assert_has!(sent_by(&mut visit, call), expected);
    }
    let tools = visit.mcp.request("tools/list", json!({}));
    assert_has!(
        tools,
        "shop_list_books",
        "shop_kept",
        r#""required":["genre"]"#
    );
    assert_lacks!(tools, "shop_add_book");
}

#[test]
fn a_client_of_the_first_release_still_works() {
    let mut visit = Visit::to(&[("start", "")]);
    let text = include_str!("stored/client-0.1.py.txt").replace("http://ORIGIN", &visit.site.url);
    visit.project.write("gists/shop.py", text);
    visit
        .mcp
        .ok("await tab.fetch('/api/notes', 'POST', '_csrf=c1', \
         {'Authorization': 'Bearer now', 'X-Part': 'p'})\n\
         import shop\napi = await shop.connect()");
    let sent = sent_by(&mut visit, "post_notes(text='a b')");
    assert_has!(sent, "Bearer now", "'x-part': 'p'", "text=a+b&_csrf=c1");
    let mut reply = visit.mcp.call("shop_get_orders", json!({"status": "open"}));
    if !reply.done() {
        reply = visit.mcp.wait(&reply.task());
    }
    assert_has!(reply.text, r#""name": "orders""#);
}

#[test]
fn of_a_sites_tabs_a_client_takes_the_one_that_has_sent_its_headers() {
    let call = "await send('/api/orders', null, {Authorization: 'Bearer key-7731'})";
    let mut visit = client_after("", call);
    visit.mcp.ok(&format!(
        "tabs = [tab, await browser.open(tab.url)]\n\
         call = {call:?}"
    ));
    for index in [1, 0] {
        visit.mcp.ok(&format!(
            "browser.clear()\ntab = tabs[{index}]\nawait tab.js(call)\napi = await shop.connect()"
        ));
        assert_eq!(visit.mcp.ok("api.tab.target_id == tab.target_id"), "True");
        assert_has!(sent_by(&mut visit, "get_orders()"), "Bearer key-7731");
    }
}
