// Everything from a session goes into the page as a text node, never as markup.

const PACE_MS = 150;
const MOST_CELLS = 500;

if (location.hash) sessionStorage.token = location.hash.slice(1);
history.replaceState(null, "", "/");
const base = `/${sessionStorage.token}`;
const byId = (id) => document.getElementById(id);
const cells = byId("cells");
let session = null;
let revision = 0;
let room = MOST_CELLS;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function ask(question) {
  const response = await fetch(`${base}/ask`, { method: "POST", body: JSON.stringify(question) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function act(question) {
  const reply = await ask(question);
  byId("notice").textContent = reply.verdict === "ok" ? "" : reply.notes.join(" ");
}

// Items that stay keep their elements, and so the keyboard's focus and any text typed in them.
function fill(list, items, keyOf, draw, whenEmpty = "") {
  const wanted = new Map(items.map((item) => [keyOf(item), item]));
  for (const child of [...list.childNodes]) if (!wanted.delete(child.key)) child.remove();
  for (const [key, item] of wanted) list.append(Object.assign(draw(item), { key }));
  if (!items.length) list.textContent = whenEmpty;
}

function drawCell({ id, session, by, state, took, code, output, images, html }) {
  const about = [`t${id}`, session, `by ${by}`, state, took].filter(Boolean).join(" · ");
  const card = element("article", { id: `t${id}`, number: id, className: state });
  card.append(element("div", { className: "about" }, about), element("pre", {}, code));
  if (output) card.append(element("pre", { className: "output" }, output.trimEnd()));
  const picture = (name) =>
    element("img", {
      loading: "lazy",
      alt: `Image from t${id}`,
      src: `${base}/image/${id}/${name}`,
    });
  card.append(...images.map(picture));
  // A frame with no rights keeps the session's markup apart from this page.
  const frame = (name) =>
    element("iframe", {
      sandbox: "",
      loading: "lazy",
      title: `HTML from t${id}`,
      src: `${base}/html/${id}/${name}`,
    });
  if (html.length)
    card.append(element("details", {}, element("summary", {}, "HTML"), ...html.map(frame)));
  return card;
}

function drawGate({ gate_id, kind, prompt, options }) {
  const field = element("input", { ariaLabel: prompt });
  const choices = { confirm: ["Yes", "No"], choose: options }[kind];
  const controls = choices?.map((value) => element("button", { value }, value)) ?? [
    field,
    element("button", {}, "Answer"),
  ];
  const onsubmit = (event) => {
    event.preventDefault();
    act({ answer: { gate_id, text: choices ? event.submitter.value : field.value } });
  };
  return element("form", { onsubmit }, element("p", {}, prompt), ...controls);
}

function drawSession({ name }) {
  const onclick = () => {
    [session, revision] = [session === name ? null : name, 0];
    refresh();
  };
  return element("button", { onclick, title: "Show only this session" });
}

function drawTask({ task_id, label }) {
  const cancel = element(
    "button",
    { onclick: () => act({ cancel: task_id }), ariaLabel: `Cancel ${task_id}` },
    "Cancel",
  );
  return element("div", { className: "row" }, element("span", {}, `${task_id} ${label}`), cancel);
}

function showStatus({ project, sessions, gates }) {
  byId("project").textContent = project;
  fill(byId("gates"), gates, (gate) => gate.gate_id, drawGate);
  fill(byId("sessions"), sessions, ({ name }) => name, drawSession, "None yet.");
  for (const button of byId("sessions").children) {
    button.textContent = `${button.key}: ${sessions.find(({ name }) => name === button.key).state}`;
    button.ariaPressed = button.key === session;
  }
  fill(
    byId("tasks"),
    sessions.flatMap(({ name, tasks }) => (name === (session ?? name) ? tasks : [])),
    (task) => task.task_id,
    drawTask,
    "Nothing.",
  );
}

function showCells(page, isWhole) {
  // Past one page of changes, what is on show may be stale or have a gap after it.
  if (isWhole || page.has_more) {
    cells.replaceChildren();
    byId("more").hidden = !page.has_more;
  }
  const oldest = byId("more").hidden ? 0 : (cells.lastChild?.number ?? 0);
  for (const cell of page.cells.filter(({ id }) => id >= oldest)) {
    const next = [...cells.children].find(({ number }) => number <= cell.id);
    if (next?.number === cell.id) next.replaceWith(drawCell(cell));
    else cells.insertBefore(drawCell(cell), next ?? null);
  }
  while (cells.children.length > room) {
    cells.lastChild.remove();
    byId("more").hidden = false;
  }
}

// A busy session can be slow to answer, and the timeline does not wait for it.
async function showPanel(id, question) {
  const panel = byId(id);
  panel.wanted = question;
  if (!panel.open || panel.isLoading) return;
  panel.isLoading = true;
  try {
    while (panel.wanted) {
      const [reply] = await Promise.all([ask(panel.wanted), (panel.wanted = null)]);
      panel.lastChild.textContent = reply.output || reply.notes.join(" ");
    }
  } finally {
    panel.isLoading = false;
  }
}
const showVariables = () => showPanel("vars", { vars: session ?? "main" });
const showRequests = () => showPanel("requests", { requests: {} });

async function refresh() {
  const asked = { after: revision, session };
  const page = await ask({ timeline: asked });
  if (asked.session !== session || asked.after !== revision) return;
  revision = page.revision;
  showStatus(page.status);
  showCells(page, asked.after === 0);
  if (page.cells.some(({ took }) => took)) showVariables();
  showRequests();
}

byId("vars").ontoggle = showVariables;
byId("requests").ontoggle = showRequests;
byId("more").onclick = async () => {
  const page = await ask({ timeline: { after: 0, before: cells.lastChild.number, session } });
  room += page.cells.length;
  cells.append(...page.cells.map(drawCell));
  byId("more").hidden = !page.has_more;
};

try {
  for (;;) {
    await refresh();
    await new Promise((resolve) => setTimeout(resolve, PACE_MS));
  }
} catch {
  byId("notice").textContent =
    "Not connected. Run `repld dashboard`, and open the address that it prints.";
}
