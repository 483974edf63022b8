//! What the users of notebooks expect.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

#[test]
fn magics_are_read_only_where_python_is_not() {
    let (project, mut mcp) = session();
    project.write("a b/file", "");
    for (code, expected) in [
        ("%time x = 6 * 7\nx", "Wall time"),
        ("y = %time await asyncio.sleep(0, x)\ny + 1", "43"),
        ("%time for n in range(3): z = n\nz", "2"),
        ("%%time\nw = 5\nw + 1", "Wall time"),
        ("%timeit -n 3 -r2 x + 1", "2 runs, 3 loops each"),
        ("%%timeit -n1 -r1 k = 2\nprint(k * x)", "84"),
        (
            "!echo it\\'s {x + 1} $x ${HOME:+home} | awk '{print $0}'",
            "it's 43 42 home",
        ),
        ("%%timeit -n1 -r1\n!echo {x}1", "421"),
        ("%timeit -n1 -r1 !echo {x}2", "422"),
        ("%time !echo {x}3", "423"),
        ("lines = !printf 'a\\nb\\n'\nlines", "['a', 'b']"),
        ("if x:\n    !exit 3", "[exit status 3]"),
        ("%env MODE=on\n!echo $MODE", "on"),
        (
            "%env SHOP_TOKEN=abcdef\nall = %env\nall['SHOP_TOKEN']",
            "***",
        ),
        ("%cd a b\n!ls", "file"),
        (
            "%matplotlib inline\ntext = '''\n%time\n!x\n'''\n(text, 7\n% 4)",
            "('\\n%time\\n!x\\n', 3)",
        ),
        (
            "def f(a, b=2):\n    'Adds.'\n    return a + b\nf?",
            "f(a, b=2)",
        ),
        ("f??", "return a + b"),
        ("?str.join", "Concatenate"),
    ] {
        assert_has!(mcp.ok(code), expected);
    }
    assert_has!(mcp.exec("%ls").text, "no %ls; use !ls");
    assert_has!(mcp.exec("ran = 1\n%nope").text, "no %nope", "%timeit");
    assert_has!(mcp.exec("ran").text, "NameError");
    assert_has!(mcp.exec("x = 5 %\n").text, "SyntaxError");
    assert_has!(mcp.exec("!true\n1 / 0").text, "line 2", "1 / 0");
}

#[test]
fn pip_installs_into_the_sessions_environment() {
    let project = Project::new();
    project.shell(&format!("{:?} -m venv .venv", python()));
    let mut mcp = project.mcp_with(&["--python", ".venv"]);
    mcp.ok(
        "import zipfile\nwith zipfile.ZipFile('tiny-1-py3-none-any.whl', 'w') as wheel:\n\
            \x20   wheel.writestr('tiny.py', 'V = 7'); wheel.writestr('tiny-1.dist-info/RECORD', \
            '')\n\
            \x20   wheel.writestr('tiny-1.dist-info/METADATA', 'Metadata-Version: 2.1\\nName: \
            tiny\\nVersion: 1')\n\
            \x20   wheel.writestr('tiny-1.dist-info/WHEEL', 'Wheel-Version: \
            1.0\\nRoot-Is-Purelib: true')",
    );
    let install = "%pip install -q --no-index --disable-pip-version-check";
    assert_eq!(
        mcp.ok(&format!(
            "{install} tiny-1-py3-none-any.whl\nimport tiny; tiny.V"
        )),
        "7"
    );
    assert!(mcp.exec(&format!("{install} missing.whl")).is_error);
}

#[test]
fn each_cells_plot_is_a_new_figure_and_none_is_lost() {
    let (project, mut mcp) = session();
    mcp.ok("import pandas, matplotlib.pyplot as plt\n\
            def look(): return [(a.get_title(), len(a.lines)) for n in plt.get_fignums() for a in \
            plt.figure(n).axes]");
    for code in [
        "plt.plot([1, 2]); plt.title('a');",
        "plt.title('b'); plt.plot([2, 1]); plt.plot([3, 1]);",
        "pandas.Series([1, 3]).plot();",
        "plt.title('c'); plt.savefig('labelled.png')",
        "plt.figure(1); plt.plot([0, 5]);",
    ] {
        assert_eq!(mcp.exec(code).images.len(), 1, "{code}");
    }
    assert_eq!(mcp.ok("look()"), "[('a', 2), ('b', 2), ('c', 1)]");
    mcp.ok(
        "plt.close('all')\nfor n in range(22): plt.figure(figsize=(1, 1)).add_axes((0, 0, 1, \
        1), xticks=[], yticks=[]).plot([0, n])",
    );
    let saved = mcp.ok("plt.figure(1); plt.savefig('oldest.png'); len(look())");
    assert_eq!(saved, "22");
    mcp.ok("plt.close('all'); plt.plot([1, 2]); shown = plt.gca(); plt.show()");
    mcp.ok("plt.gca().set_title('d'); plt.savefig('shown.png')");
    assert_eq!(mcp.ok("shown.get_title(), look()"), "('d', [])");
    for name in ["labelled.png", "oldest.png", "shown.png"] {
        let picture = image::open(project.root.join(name)).unwrap().to_luma8();
        assert!(picture.pixels().any(|pixel| pixel.0[0] < 128), "{name}");
    }
    assert_eq!(
        mcp.exec("plt.plot([4, 2]); plt.gcf().canvas.draw()")
            .images
            .len(),
        1
    );
    assert_eq!(
        mcp.exec("plt.title('late'); plt.gcf().canvas.draw()")
            .images
            .len(),
        1
    );
}

#[test]
fn a_figure_is_labelled_and_saved_after_it_was_shown() {
    let (project, mut mcp) = session();
    mcp.ok(
        "import matplotlib.pyplot as plt\nplt.rc('figure', figsize=(2, 2))\n\
        plt.rc('svg', fonttype='none')",
    );
    for color in ["#100000", "#200000"] {
        mcp.ok(&format!("plt.plot([1, 2], c='{color}');"));
    }
    let shown = mcp.exec(
        "plt.plot([9, 1], c='#300000'); plt.show(); plt.tight_layout(); plt.savefig('a.svg')",
    );
    assert_eq!(shown.images.len(), 1);
    assert_has!(project.read("a.svg"), "#300000");
    mcp.ok("plt.title('Late');");
    mcp.ok("plt.savefig('b.svg')");
    assert_has!(project.read("b.svg"), "#300000", "Late");
    mcp.ok("def draw(): plt.plot([1, 3], c='#400000')");
    mcp.ok("plt.title('Next'); draw(); plt.savefig('c.svg')");
    assert_has!(project.read("c.svg"), "#400000", "Next");
    assert_lacks!(project.read("c.svg"), "#300000");
}

#[test]
fn frames_are_whole_and_rich_objects_become_text_or_images() {
    let (_project, mut mcp) = notebook_session();
    mcp.ok(
        "import pandas, polars, altair, plotly.graph_objects as go\n\
            from IPython.display import display, HTML, Markdown, Latex, JSON, SVG\n\
            data = {f'column_{n}': [n, 1.5] for n in range(20)}; df = pandas.DataFrame(data)",
    );
    for code in [
        "df.head()",
        "df.describe()",
        "print(df)",
        "polars.DataFrame(data, strict=False)",
        "print(polars.DataFrame(data, strict=False))",
        "df.style",
    ] {
        let shown = mcp.ok(code);
        assert_eq!(shown.matches("column_").count(), 20, "{code}: {shown}");
        assert_lacks!(shown, "<td");
    }
    for (code, text) in [
        ("display(Markdown('# Title'), 1)", "# Title\n1"),
        (
            "HTML('<style>b {}</style><p>a <b>b</b> &amp; c</p><table><tr><td>1<td>2</table>')",
            "a b & c\n1 | 2",
        ),
        ("HTML('a<audio>Your browser cannot.</audio>')", "a"),
        (
            "class Box:\n    def _repr_pretty_(self, p, cycle):\n\
             \x20       with p.group(1, '<', '>'): p.text('...') if cycle else p.pretty(self)\n\
             Box()",
            "<<...>>",
        ),
        ("Latex('$x^2$')", "$x^2$"),
        ("JSON({'a': 1})", "{\"a\": 1}"),
        ("display({'text/plain': 'raw'}, raw=True)", "raw"),
        (
            "class Own:\n    def _ipython_display_(self): display('drawn')\nOwn()",
            "drawn",
        ),
    ] {
        assert_eq!(mcp.ok(code), text);
    }
    let chart = "altair.Chart(df).mark_point().encode(x='column_0')";
    for code in [
        chart,
        &format!("{chart}.show()"),
        "SVG('<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"9\" height=\"9\"/>')",
    ] {
        let reply = mcp.exec(code);
        assert_eq!(reply.images.len(), 1, "{code}: {reply:?}");
    }
    for code in [
        "go.Figure(go.Bar(y=[1]))",
        "go.Figure(go.Bar(y=[1])).show()",
    ] {
        let said = mcp.ok(code);
        assert_has!(said, "install", "kaleido");
        assert_eq!(said.lines().count(), 1);
    }
}

#[test]
fn old_results_never_end_the_session() {
    let project = Project::new();
    let mut mcp = project.mcp_with(&["--max-memory", "400MB"]);
    mcp.ok("import numpy, time\nnamed = numpy.ones(8_000_000)\nnamed");
    mcp.ok("[1, 2]");
    for _ in 0..10 {
        mcp.ok("numpy.ones(10_000_000)[:3]");
    }
    assert_eq!(mcp.ok("_1 is named, _2, _.shape"), "(True, [1, 2], (3,))");
    assert_has!(mcp.exec("_3").text, "dropped to free memory");

    // Memory that cannot be seen from Python goes once the limit is passed.
    mcp.ok(
        "import mmap\ndef opaque():\n    block = mmap.mmap(-1, 80_000_000); block[::4096] = \
        b'x' * len(block[::4096]); return block",
    );
    for _ in 0..7 {
        mcp.ok("time.sleep(0.25); opaque()");
    }
    assert_eq!(mcp.ok("named.shape"), "(8000000,)");
}

#[test]
fn html_is_for_the_dashboard_and_the_notebook_only() {
    let (project, mut mcp) = session();
    let reply = mcp.exec(
        "class Rich:\n    def __repr__(self): return 'plain'\n    def \
        _repr_html_(self): return '<b>ri' + 'ch</b>'\nRich()",
    );
    assert_eq!(reply.text, "plain");
    project.ok(&["export", "out.ipynb"]);
    assert_has!(project.read("out.ipynb"), "\"text/html\": \"<b>rich</b>\"");
    let url = project.ok(&["dashboard"]).trim().replace('#', "");
    let task = reply.task();
    let page = project
        .shell(&format!("curl -si {url}/html/{}/{task}-1.html", &task[1..]))
        .out;
    assert_has!(
        page,
        "<b>rich</b>",
        "content-security-policy: sandbox; default-src 'none'"
    );
}
