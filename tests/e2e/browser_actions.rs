//! The browser's actions, and what their replies say.

use crate::browser::Visit;
use crate::harness::*;
use crate::{assert_has, assert_lacks};

const SAY: &str =
    "<p id=out>nothing</p><script>const say = text => out.textContent = text</script>";

#[test]
fn the_pointer_clicks_drags_and_scrolls() {
    let page = format!(
        "{SAY}<p id=twice ondblclick=say('double') oncontextmenu=\"say('menu'); return false\" onmouseleave=0>Item</p>
        <p id=over onmouseenter=say('hovered')>Over</p>
        <canvas width=100 height=50 style=position:fixed;left:500px;top:0 onclick=\"say(`spot ${{event.offsetX}} ${{event.offsetY}}`)\"></canvas>
        <p id=card draggable=true ondragstart=\"event.dataTransfer.setData('text', 'card')\">Card</p>
        <p id=knob onmousedown=\"window.onmouseup = e => say('released on ' + e.target.id); return false\">Knob</p>
        <div id=list style=height:50px;overflow:auto onscroll=\"say('at ' + scrollTop)\"><p style=height:500px;margin:0>Long</div>
        <div style=position:relative><label for=box>Agree</label><input id=box type=checkbox style=position:absolute;inset:0;width:100%;height:100%;margin:0;opacity:0></div>
        <p onclick=say('row') style=text-align:center><button onclick=\"say('inner'); event.stopPropagation()\">Inner</button></p>
        <div style=height:3000px></div>
        <p id=bin ondragover='return false' ondrop=\"say('dropped ' + event.dataTransfer.getData('text'))\">Bin</p>"
    );
    let mut visit = Visit::to(&[("start", &page)]);
    for (arguments, change) in [
        (json!({"selector": "#twice", "count": 2}), "+ double"),
        (json!({"selector": "#twice", "button": "right"}), "+ menu"),
        (json!({"selector": "#over", "count": 0}), "+ hovered"),
        (json!({"selector": "at=510,20"}), "+ spot 10 20"),
        (json!({"selector": "canvas >> at=30,5"}), "+ spot 30 5"),
        (json!({"selector": "#list", "scroll": 120}), "120 of 450 px"),
        (json!({"selector": "text=Agree"}), "\"Agree\" checked"),
        (json!({"selector": "p[onclick]"}), "+ row"),
        (
            json!({"selector": "#card", "drag_to": "#bin"}),
            "+ dropped card",
        ),
        (json!({"selector": "at=9999,1"}), "outside the window"),
        (
            json!({"selector": "#card", "count": 2, "drag_to": "#bin"}),
            "ERROR Give only one",
        ),
    ] {
        assert_has!(visit.tool("click", arguments), change);
    }
    assert_has!(
        visit.mcp.ok("await tab.drag('#knob', '#over')"),
        "+ released on over"
    );
    assert_has!(
        visit.mcp.ok("await tab.scroll('#list', -20)"),
        "100 of 450 px"
    );
}

#[test]
fn type_sets_each_kind_of_field() {
    let page = format!(
        "{SAY}<div><input class=twin></div><div><input class=twin></div>
        <form oninput='say(event.target.value)'><select id=one><option>Fig<option value=k>Kiwi</select>
        <select id=many multiple><option>a<option>b<option>c</select>
        <input type=date><input type=range max=10 step=2></form>
        <div role=slider tabindex=0 aria-valuenow=1 onkeydown=\"say(ariaValueNow = +ariaValueNow + (event.key == 'ArrowUp' ? 1 : -1))\">Knob</div>
        <div id=code oninput=\"setTimeout(() => event.target.nextElementSibling?.focus()); say([...children].map(box => box.value).join(''))\"><input maxlength=1><input maxlength=1><input maxlength=1></div>"
    );
    let mut visit = Visit::to(&[("start", &page)]);
    let reply = visit.type_text(".twin >> nth=0", "x");
    let (_, first) = reply.lines().next().unwrap().split_once("ref=").unwrap();
    let first = first.trim_end_matches('.');
    assert_has!(
        reply,
        format!("+ [textbox = \"x\" ref={first}"),
        format!("- [textbox ref={first}")
    );
    for (selector, text, change) in [
        ("#one", "Kiwi", "+ k"),
        ("#many", "a, c", "= \"a, c\""),
        ("[type=date]", "2031-02-03", "+ 2031-02-03"),
        ("[type=date]", "03/02/2031", "format=YYYY-MM-DD"),
        ("[type=range]", "8", "+ 8"),
        (
            "[type=range]",
            "7",
            "does not take \"7\"; it has range=0..10 step=2",
        ),
        ("[role=slider]", "4", "+ 4"),
        ("#code input >> nth=0", "739", "+ 739"),
    ] {
        assert_has!(visit.type_text(selector, text), change);
    }
    assert_has!(visit.tree(json!({})), "= \"2031-02-03\"", "= \"8\"");
}

/// CodeMirror 6 comes only as modules, which a page from a file cannot import from other files. So
/// this script has their code, and maps their names to it.
fn codemirror_imports(installed: &std::path::Path) -> String {
    let packages = "@codemirror/view @codemirror/state @codemirror/commands @codemirror/language \
        @codemirror/autocomplete @codemirror/streamparser @lezer/common @lezer/highlight @lezer/lr \
        @marijn/find-cluster-break style-mod w3c-keyname crelt";
    let source = |name: &str| {
        let read = |file: &str| std::fs::read_to_string(installed.join(name).join(file)).unwrap();
        let manifest: Value = serde_json::from_str(&read("package.json")).unwrap();
        let exports = manifest["exports"].get(".").unwrap_or(&manifest["exports"]);
        json!([name, read(exports["import"].as_str().unwrap())])
    };
    let sources: Value = packages.split(' ').map(source).collect();
    format!(
        "const imports = Object.fromEntries({sources}.map(([name, code]) =>
            [name, URL.createObjectURL(new Blob([code], {{type: 'text/javascript'}}))]));
        document.write(`<script type=importmap>${{JSON.stringify({{imports}})}}</script>`)"
    )
}

#[test]
fn a_code_editor_gets_exactly_the_text() {
    let mut visit = Visit::to(&[("start", "")]);
    let editors = environments().join("editors/node_modules");
    let imports = visit
        .project
        .write("imports.js", codemirror_imports(&editors));
    let page = format!(
        "<!doctype html><meta charset=utf-8><base href='file://{}/'><style>body > div {{ height: 200px }}</style>
        <div id=a></div><div id=b></div><div id=c>old</div><div id=d></div>
        <script src='file://{}'></script><script type=module>
        import {{EditorView, keymap}} from '@codemirror/view';
        import {{defaultKeymap}} from '@codemirror/commands';
        import {{closeBrackets}} from '@codemirror/autocomplete';
        const view = new EditorView({{doc: 'old', parent: d, extensions: [keymap.of(defaultKeymap), closeBrackets()]}});
        editors.d = {{getValue: () => view.state.doc.toString()}};
        </script>
        <link rel=stylesheet href=codemirror/lib/codemirror.css><script src=codemirror/lib/codemirror.js></script>
        <script src=codemirror/addon/edit/closebrackets.js></script><script src=ace-builds/src-min-noconflict/ace.js></script>
        <script src=monaco-editor/min/vs/loader.js></script><script>
        var editors = {{b: CodeMirror(b, {{value: 'old', autoCloseBrackets: true}}), c: ace.edit(c)}};
        editors.b.setSize(null, 200);
        require.config({{paths: {{vs: document.baseURI + 'monaco-editor/min/vs'}}}});
        require(['vs/editor/editor.main'], () => editors.a = monaco.editor.create(a, {{value: 'old', language: 'java'}}));
        </script>",
        editors.display(),
        imports.display()
    );
    let file = visit.project.write("editors.html", &page);
    let url = format!("file://{}", file.display());
    visit.tool("navigate", json!({"url": url}));
    visit
        .mcp
        .ok("await tab.wait_for('.view-line', timeout=120); await tab.wait_for('.cm-line', 120)");
    for editor in ["a", "b", "c", "d"] {
        for code in ["f({a: [1]});", "if (a) {\n    b(\"(\");\n}\n"] {
            assert_lacks!(visit.type_text(&format!("#{editor}"), code), "ERROR");
            let holds = visit.js(&format!("[editors.{editor}.getValue()]"));
            assert_eq!(holds, json!([code]).to_string(), "{editor}");
        }
    }
    assert_eq!(
        visit
            .tree(json!({}))
            .matches("code-in-view = \"if (a) {\\n    b")
            .count(),
        4
    );
}

#[test]
fn a_file_chooser_is_told_of_and_takes_files() {
    let page = format!(
        "{SAY}<button onclick=\"Object.assign(document.createElement('input'), {{type: 'file', onchange: async e => say(await e.target.files[0].text())}}).click()\">Attach</button>
        <input type=file hidden multiple onchange=\"say(files.length + ' files')\">"
    );
    let mut visit = Visit::to(&[("start", &page)]);
    visit.project.write("a.txt", "alpha");
    visit.project.write("b.txt", "beta");
    assert_has!(visit.click("button"), "A file chooser opened", "`files`");
    let mut give =
        |files: Value| visit.tool("click", json!({"selector": "button", "files": files}));
    assert_has!(give(json!(["a.txt"])), "+ alpha");
    assert_has!(give(json!(["a.txt", "b.txt"])), "ERROR", "only one file");
    assert_has!(give(json!(["c.txt"])), "ERROR There is no file");
    assert_has!(
        visit.mcp.ok("await tab.click('button', files='b.txt')"),
        "+ beta"
    );
    let command = [
        "browser",
        "click",
        &visit.target,
        "input",
        "--files",
        "a.txt",
        "b.txt",
    ];
    assert_has!(visit.project.ok(&command), "+ 2 files");
}

#[test]
fn a_load_that_never_ends_holds_up_no_action() {
    let stuck = format!(
        "{SAY}<img src=/never><a href=#there onclick=\"say('went')\">Go</a>
        <script>setTimeout(() => document.body.insertAdjacentHTML('beforeend', '<h1>Late</h1>'), 100)</script>"
    );
    let mut visit = Visit::to(&[("start", ""), ("stuck", &stuck)]);
    let reply = visit.tool("navigate", json!({"url": "/stuck", "wait_for": "h1"}));
    assert_has!(reply, "Found [heading \"Late\"", "(still loading)");
    assert_has!(visit.click("a"), "+ went");

    visit.js("onbeforeunload = event => event.preventDefault()");
    assert_has!(
        visit.tool("navigate", json!({"url": "/start"})),
        "beforeunload"
    );
    assert_lacks!(visit.tool("dialog", json!({"accept": false})), "waiting");
}
