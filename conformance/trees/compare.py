"""Runs in a session. Each control and text that Chrome's accessibility tree has, and that can be
seen, must be in our tree. A control must have its own ref there, and a name if it has one.

Two kinds of control are in our tree in another form, and are looked for in that form: an option
of a <select>, which is listed in it, and the input of a code editor, which is the editor.
"""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

CONTROLS = re.compile(
    "button|link|textbox|searchbox|checkbox|radio|combobox|listbox|slider|spinbutton|switch|tab"
    "|menuitem.*|option|treeitem|DisclosureTriangle|ColorWell|Date|DateTime|InputTime"
)
# Marks the element, and says how it is to be looked for. Null if it is not drawn.
MARK = """function (mark) {
    const element = this.nodeType === Node.TEXT_NODE ? this.parentElement : this;
    if (!element?.checkVisibility?.({opacityProperty: true, visibilityProperty: true})) return null;
    const {width, height} = element.getBoundingClientRect();
    if (width <= 1 || height <= 1) return null;
    if (element.getRootNode().host?.matches("input, textarea, select")) return null;
    if (element !== this || element.localName === "option") return "text";
    const editor = element.closest(".monaco-editor, .cm-editor, .CodeMirror, .ace_editor");
    const isInput = element.matches("textarea, [role=textbox]");
    const marked = (isInput && editor) || element;
    marked.dataset.oracle = `${marked.dataset.oracle ?? ""} ${mark}`;
    return "ref";
}"""
# Asked only of what we lack, since it scrolls the page: does any of it then show in the window?
CAN_BE_SEEN = """async function () {
    const element = this.nodeType === Node.TEXT_NODE ? this.parentElement : this;
    element.scrollIntoView({block: "center", inline: "center", behavior: "instant"});
    const [{intersectionRect: {width, height}}] = await new Promise(
        seen => new IntersectionObserver(seen).observe(element));
    return width > 1 && height > 1;
}"""
STILL = """new Promise(still => {
    let timer = setTimeout(still, 1000);
    setTimeout(still, 15000);
    new MutationObserver(() => { clearTimeout(timer); timer = setTimeout(still, 1000) })
        .observe(document, {childList: true, subtree: true});
})"""


async def log_in(browser: Any, url: str, fields: dict[str, str], done: str) -> Any:
    tab = await browser.open(url)
    for selector, text in fields.items():
        await tab.wait_for(selector, timeout=60)
        await tab.type_text(selector, text)
    await tab.key("Enter")
    await tab.wait_for(done, timeout=60)
    return tab


async def ask(tab: Any, node: dict[str, Any], function: str) -> Any:
    found = await tab.cdp("DOM.resolveNode", backendNodeId=node["backendDOMNodeId"])
    answer = await tab.cdp(
        "Runtime.callFunctionOn",
        objectId=found["object"]["objectId"],
        functionDeclaration=function,
        arguments=[{"value": node["backendDOMNodeId"]}],
        awaitPromise=True,
    )
    return answer["result"].get("value")


def letters(text: str) -> str:
    """Without case, which a style may change, or the marks that a tree quotes and escapes."""
    return re.sub(r"\\[nt]|\W", "", text).casefold()


async def has_control(tab: Any, node: dict[str, Any], name: str, tree: str) -> bool:
    try:
        element = await tab.wait_for(f'[data-oracle~="{node["backendDOMNodeId"]}"]', timeout=0)
    except (TimeoutError, RuntimeError):
        return False
    ref = element.rpartition(" ")[2]
    is_named = '"' in element or not letters(name)
    return f" {ref}" in tree and is_named


async def compare(tab: Any, url: str, drawn: str) -> None:
    if "beforeunload" in await tab.navigate("about:blank"):
        await tab.dialog(True)
    await tab.navigate(url)
    await tab.wait_for(drawn, timeout=60)
    try:
        await compare_when_still(tab)
    except RuntimeError as error:
        # An editor may draw itself again after a pause, and Chrome's tree is then out of date.
        if "No node with given id" not in str(error):
            raise
        await compare_when_still(tab)


async def compare_when_still(tab: Any) -> None:
    await tab.js(STILL)
    nodes = (await tab.cdp("Accessibility.getFullAXTree"))["nodes"]
    counts: Counter[str] = Counter()
    faults = []
    try:
        tree = await tab.tree()
    except RuntimeError as error:
        tree = ""
        faults.append(str(error)[:200])
    text = letters(tree)
    for node in nodes:
        role = node.get("role", {}).get("value", "")
        name = node.get("name", {}).get("value", "")
        kind = "controls" if CONTROLS.fullmatch(role) else "texts"
        is_wanted = kind == "controls" or (role == "StaticText" and letters(name))
        if node["ignored"] or "backendDOMNodeId" not in node or not is_wanted:
            continue
        if not (way := await ask(tab, node, MARK)):
            continue
        if await has_control(tab, node, name, tree) if way == "ref" else letters(name) in text:
            counts.update([kind, f"found {kind}"])
        elif await ask(tab, node, CAN_BE_SEEN):
            counts.update([kind])
            faults.append(f"lacks the {role} {name[:80]!r}")
    Path("result.json").write_text(json.dumps({"counts": counts, "faults": faults}))
