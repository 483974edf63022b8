//! The dashboard, as a person uses it. A browser is slow to start, so each test has several parts.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

fn card(task: &str) -> String {
    format!("#{task}")
}

#[test]
fn the_timeline_keeps_the_readers_place_and_has_each_cell_once() {
    let (project, mut agent) = session();
    let mut person = Person::opens_dashboard_of(&project);
    eventually(
        "the page counts as a client, and so keeps its daemon",
        || project.status()["clients"] == 2,
    );

    let job = "import queue\nlines = queue.Queue()\ndef job():\n    \
               while line := lines.get(): print(line, flush=True)\ndefer(job)";
    let job = card(agent.ok(job).trim_matches('\''));
    agent.ok("for n in range(150): defer(lambda: None)");
    person.counts("article[data-state=done]", 152);
    let last = card(&agent.exec("'the end'").task());
    person.has_in_view(&last);

    reads_beside_live_output(&mut person, &mut agent, &job);
    reconnects(&mut person, &mut agent);

    person.does("page.reload();");
    person.counts("article", 101);
    person.has_in_view("article:last-of-type");
    person.does("at('#earlier').dblclick()");
    person.counts("#earlier", 0);
    let ids = "[...document.querySelectorAll('article')].map(({id}) => Number(id.slice(1)))";
    let expected = last[2..].parse::<u64>().unwrap() + 4;
    person.does(&format!(
        "assert page.evaluate({ids:?}) == list(range(1, {expected} + 1))"
    ));

    // The job ends and is forgotten before the page can hear of it.
    person.goes_offline();
    agent.ok("lines.put(None)");
    agent.wait(&job[1..]);
    project.ok(&["exec", "--keep-tasks", "1", "1"]);
    person.comes_online();
    person.sees(&format!("{job} .remarks"), "no longer kept");
}

/// Runs two cells.
fn reads_beside_live_output(person: &mut Person, agent: &mut Mcp, job: &str) {
    let place = "page.evaluate('[t9.getBoundingClientRect().top, String(getSelection())]')";
    person.does("at('#t9').evaluate('(cell) => cell.scrollIntoView()')");
    person.does("at('#t9 .about span').first.select_text()");
    person.has_in_view("#latest");
    person.does("page.screenshot();");
    person.does(&format!(
        "top, selected = {place}\nassert 't9 · main' in selected"
    ));
    agent.ok("for n in range(20): lines.put(f'early {n}')");
    person.sees(job, "early 19");
    person.does("page.screenshot();");
    person.does(&format!(
        "now = {place}\nassert abs(now[0] - top) < 2 and now[1] == selected, (top, now)"
    ));

    // What is selected in the job's own output stays, though the fold would take it away.
    person.does(&format!("at('{job} .folded pre').first.select_text()"));
    let selected = "page.evaluate('String(getSelection())')";
    let before = person.does(selected);
    agent.ok(
        "for n in range(200): lines.put(f'late {n}')\nwhile lines.qsize(): pass\n'all' + ' sent'",
    );
    person.sees("#timeline", "'all sent'");
    assert_eq!(person.does(selected), before);
    person.clicks("#latest");
    person.sees(job, "late 199");
    person.has_in_view("article:last-of-type");
}

/// Runs two cells.
fn reconnects(person: &mut Person, agent: &mut Mcp) {
    person.goes_offline();
    agent.ok("'missed' + ' meanwhile'");
    person.comes_online();
    person.sees("#timeline", "'missed meanwhile'");
    person.does("expect(at('#banner')).to_be_hidden()");
    agent.ok("'live' + ' again'");
    person.sees("#timeline", "'live again'");
}

#[test]
fn all_that_a_cell_shows_can_be_read() {
    let (project, mut agent) = session();
    let mut person = Person::opens_dashboard_of(&project);
    let text = card(&agent.exec("print('<b id=injected>bold</b>')").task());
    person.sees(&format!("{text} .output"), "<b id=injected>bold</b>");
    person.sees(&format!("{text} .code .call"), "print");
    person.counts("#injected", 0);

    let code: String = (1..=200)
        .map(|n| format!("_{n} = 'the code of line {n}'\n"))
        .collect();
    let long = card(&agent.exec(&code).task());
    person.clicks(&format!("{long} .fold"));
    person.counts(&format!("{long} .string"), 200);

    pages_and_searches(&mut person, &mut agent);
    shows_rich_output_in_order(&mut person, &mut agent);
    keeps_html_from_the_page(&mut person, &mut agent);
}

fn pages_and_searches(person: &mut Person, agent: &mut Mcp) {
    let task = agent.exec("print(*(f'Row {n}.' for n in range(1, 50001)), sep='\\n')");
    let cell = card(&task.task());
    person.sees(&cell, "Row 8.… 49,970 more lines: read or searchRow 49979.");
    person.clicks(&format!("{cell} .fold:visible"));
    person.clicks("text=Next ›");
    person.sees(".summary", "1,001–2,000 of 50,000 lines");
    person.does("page.get_by_label('Search output').fill('row 31415.')");
    person.sees(".summary", "1 matching line");
    person.clicks(".sheet mark");
    person.sees(".marked", "Row 31415.");
    person.has_in_view(".marked");
    let saved = "page.request.get(page.url + at('.pager a').get_attribute('href')[1:]).text()";
    assert_eq!(person.does(&format!("{saved}.count('Row')")), "50000");
    person.clicks(".pager >> text=Fold");
    person.counts(".pager", 0);
}

fn shows_rich_output_in_order(person: &mut Person, agent: &mut Mcp) {
    let code = "import pandas\nfrom PIL import Image\nprint('above')\n\
                display(pandas.DataFrame([range(1000, 1018)] * 2).add_prefix('a_wide_column_'))\n\
                print('between')\n\
                for ink in (0, 255):\n    \
                plot = Image.new('RGBA', (1500, 100))\n    \
                plot.paste((ink, ink, ink, 255), (0, 50, 1500, 51)); display(plot)";
    let cell = card(&agent.exec(code).task());
    person.counts(&format!("{cell} img"), 2);
    let kinds =
        format!("[...document.querySelector('{cell} .output').children].map(e => e.className)");
    assert_eq!(
        person.does(&format!("page.evaluate({kinds:?})")),
        "['text', 'html', 'text', 'picture', 'picture']"
    );
    person.does(&format!(
        "at('{cell} .rich').scroll_into_view_if_needed()\n\
         expect(page.frame_locator('{cell} iframe').locator('td')).to_have_count(36)"
    ));
    person.does(&format!(
        "page.emulate_media(color_scheme='dark')\n\
         for place, ground in enumerate(['rgb(255, 255, 255)', 'rgb(20, 23, 28)']):\n    \
         at('{cell} img').nth(place).click()\n    \
         expect(at('#viewer img')).to_have_css('background-color', ground)\n    \
         at('#viewer img').click()\n    \
         assert at('#viewer img').bounding_box()['width'] >= 1500\n    \
         page.keyboard.press('Escape')"
    ));
}

fn keeps_html_from_the_page(person: &mut Person, agent: &mut Mcp) {
    let html = "<p id=mine>styled</p><style>p { color: rgb(1, 2, 3) }</style>\
                <script>window.ran = 1</script><img src=/ onerror=\"window.ran = 1\">\
                <meta http-equiv=refresh content=\"0; url=/\">";
    let task = agent.exec(&format!("display({{'text/html': {html:?}}}, raw=True)"));
    let cell = card(&task.task());
    person.does(&format!(
        "at('{cell} .rich').scroll_into_view_if_needed()\n\
         inside = page.frame_locator('{cell} iframe').locator('#mine')\n\
         expect(inside).to_have_css('color', 'rgb(1, 2, 3)')"
    ));
    // Not even a script that did run in the frame, as this one does, could reach them.
    let attempts = "async (_, ask) => {
        const tries = [
            () => parent.sessionStorage.token,
            () => sessionStorage.token,
            () => parent.document.forms,
            () => fetch(ask, {method: 'POST', mode: 'no-cors', body: '{}'}),
        ];
        const outcomes = await Promise.allSettled(tries.map(async (attempt) => attempt()));
        const known = [location.href, document.referrer, document.documentElement.outerHTML].join();
        return [window.ran, known.includes(ask.split('/')[1]), ...outcomes.map((o) => o.status)];
    }";
    let ask = "page.evaluate('`/${sessionStorage.token}/ask`')";
    assert_eq!(
        person.does(&format!("inside.evaluate({attempts:?}, {ask})")),
        "[None, False, 'rejected', 'rejected', 'rejected', 'rejected']"
    );
}

#[test]
fn a_question_is_seen_and_answered_only_on_purpose() {
    let (project, mut agent) = session();
    agent.ok("print('filler\\n' * 30); answers = []");
    agent.ok("print('filler\\n' * 30)");
    let mut person = Person::opens_dashboard_of(&project);
    person.does("at('#t1').scroll_into_view_if_needed()");

    let ask = "defer(lambda: answers.append(confirm(TEXT, default=False, timeout=900)))";
    agent.ok(&ask.replace("TEXT", "'Delete these?\\n  <i>a.csv'"));
    person.has_in_view("form");
    person.does("expect(page).to_have_title(re.compile(r'^\\(1\\) Delete these'))");
    assert_has!(
        person.does("print(at('form').inner_text())"),
        "from test, t",
        "Delete these?\n  <i>a.csv",
        "left, then the default: No"
    );
    agent.ok(&ask.replace("TEXT", "'Drop the table?'"));
    person.counts("form", 2);
    person.counts("#tasks .task:has-text('waiting for an answer')", 2);
    // The second click of two comes when the other question has taken the first one's place.
    person.does(
        "yes = at('button[value=Yes]')\nyes.last.click()\nexpect(yes).to_have_count(1)\n\
         yes.hover(); expect(yes).to_be_enabled()\n\
         page.mouse.down(click_count=2); page.mouse.up(click_count=2)",
    );
    person.clicks("button[value=No]");
    person.sees(
        "#timeline",
        "a.csv\nAnswered by the person in the dashboard: no",
    );
    eventually("both answers", || agent.ok("answers") == "[True, False]");

    agent.ok("choose('Which?', ['north', 'south'], default='south', timeout=0.01)");
    person.sees(
        "#timeline",
        "No one answered in time, so it took its default: south",
    );
    agent.start("confirm('Go on?')");
    person.sees(".session .badge", "waiting for an answer");
    person.clicks("button[value=Yes]");
    person.sees(".session .badge", "idle");
    answers_prompts(&project, &mut person, &mut agent);
    masks_a_gates_password(&mut person, &mut agent);
}

fn masks_a_gates_password(person: &mut Person, agent: &mut Mcp) {
    let task = agent.start("reply = ask('API token?'); print('got', reply)");
    person.does("at('form input[type=password]').fill('swordfish9'); at('form button').click()");
    person.sees(&format!("#{} .output", task.task()), "got ***");
    person.sees("#variables tr:has-text('reply')", "***");
    assert_lacks!(
        agent.ok("reply") + &person.does("page.content()"),
        "swordfish9"
    );
}

fn answers_prompts(project: &Project, person: &mut Person, agent: &mut Mcp) {
    let code = "import getpass\nprint(input('Name? '), word := getpass.getpass(), len(word))";
    let task = agent.exec(code).task();
    person.sees("form", "Name?");
    person.does("at('form input[type=text]').fill('Ada'); at('form button').click()");
    person.does("at('form input[type=password]').fill('hunter22')");

    let url = project.ok(&["dashboard"]).trim().replace('#', "");
    let late = json!({"answer_prompt": {
        "prompt": {"task": task[1..].parse::<u64>().unwrap(), "number": 1},
        "text": "meant for the first",
    }});
    let refusal = project.shell(&format!("curl -s -d '{late}' {url}/ask")).out;
    assert_has!(refusal, "has closed");

    person.clicks("form button");
    person.sees(&card(&task), "answered by the person in the dashboard");
    person.sees(&format!("#{task} .badge"), "done");
    let output = agent.call("get_task", json!({"task_id": task})).text;
    assert_has!(output, "Ada ", " 8");
    assert_lacks!(output + &person.does("page.content()"), "hunter22");
    person.does("expect(page).to_have_title('project · repld')");
}

#[test]
fn sessions_and_their_ends_are_shown_as_they_are() {
    let (project, mut agent) = session();
    let mut person = Person::opens_dashboard_of(&project);
    let port = agent.ok("import socket\nsales = bytes(3 << 20)\n\
                         server = socket.create_server(('127.0.0.1', 0)); server.getsockname()[1]");
    person.sees("#variables tr:has-text('sales')", "3.0 MiB");
    person.sees(".session", &format!("listening on 127.0.0.1:{port}"));
    person.sees(".session", "MiB");

    dates_old_variables(&mut person, &mut agent);
    rolls_back(&mut person, &mut agent);
    switches_sessions(&mut person, &mut agent);
    cancels(&project, &mut person, &mut agent);

    person.does("at('#t1 .code').select_text()");
    person.has_in_view("#latest");
    let crash = agent.exec("import ctypes; ctypes.string_at(0)").task();
    person.sees(&format!("#{crash} .remarks"), "SIGSEGV");
    person.sees("#notice", "SIGSEGV");
    person.does(r"expect(at('#notice')).to_contain_text(re.compile(r'\d:\d\d.*: Session main'))");

    project.ok(&["stop"]);
    person.sees("#banner", "The daemon stopped");
    person.sees("#banner", "`repld stop`");
    person.does("expect(page).to_have_title(re.compile('stopped'))");
    person.does("expect(at('#notice')).to_be_hidden()");
    person.does("expect(at('#sessions')).to_have_attribute('data-empty', 'None.')");
}

fn dates_old_variables(person: &mut Person, agent: &mut Mcp) {
    // No look is made while the panel is closed.
    person.clicks("#variables summary");
    agent.ok("total = 6 * 7");
    person.sees("#variables-age", "as of ");
    person.clicks("#variables summary");
    person.sees("#variables tr:has-text('total')", "42");
    person.does("expect(at('#variables-age')).to_be_empty()");
}

fn rolls_back(person: &mut Person, agent: &mut Mcp) {
    let mut step = |action, label| {
        agent.ok(&format!("'before {action} {label}'"));
        agent.call("session", json!({"action": action, "label": label}))
    };
    step("checkpoint", "early");
    step("checkpoint", "late");
    step("rollback", "early");
    person.counts(".step-cell[data-state=done]", 3);
    person.counts("[data-state=undone]", 2);
    step("rollback", "late");
    person.counts(".step-cell[data-state=done]", 4);
    person.sees(".cell:has-text('before checkpoint late') .badge", "done");
    person.counts("[data-state=undone]:has-text('before rollback')", 2);
    person.counts("[data-state=undone]", 2);
}

fn switches_sessions(person: &mut Person, agent: &mut Mcp) {
    agent.action("fork", "other");
    agent.exec_in("other", "del sales; theirs = 1");
    person.sees("#timeline", "fork of main");
    person.clicks(".session[value=other]");
    person.sees("#variables", "theirs");
    person.counts("#variables tr:has-text('sales')", 0);
    agent.action("restart", "other");
    person.sees(
        "#timeline",
        "Session other was restarted; state lost (asked for by test)",
    );
    person.counts("#variables tbody tr", 0);
    agent.action("stop", "other");
    person.sees("#variables", "sales");
    person.counts(".session[aria-pressed=true], .session[value=other]", 0);

    agent.launch("db", "sqlite3");
    person.clicks(".session[value=db]");
    agent.exec_in("db", "select 6 * 7;");
    person.sees("#screen", "select 6 * 7;\n42");
    person.clicks("#all");
}

fn cancels(project: &Project, person: &mut Person, agent: &mut Mcp) {
    let stuck = agent.start(STUCK).task();
    project.await_file("busy");
    let queued = agent.start("'later'").task();
    person.sees(&format!("#{queued} .badge"), "queued");
    person.clicks(&format!("#tasks [aria-label='Cancel {queued}']"));
    person.sees(&card(&queued), "did not run: it was cancelled while queued");

    person.clicks(&format!("#{stuck} .cancel"));
    person.has_in_view(&format!("#{stuck} .unstopped"));
    person.clicks(&format!("#{stuck} >> text=Kill main…"));
    person.clicks(&format!("#{stuck} >> text=lose its state"));
    person.sees(&format!("#{stuck} .remarks"), "killed by a forced cancel");
    agent.action("restart", "main");
    person.sees("body", "Session main starts afresh.");
}
