"""Waits for the sign, a selector or an expression, by which a gist knows that its page is ready."""

from __future__ import annotations

import asyncio
import json
import re
import time

from repld.api.browser_calls import BrowserTimeout
from repld.api.page_actions import PageActions

_PATIENCE = 10.0
_PAUSE = 0.05
_OUR_SELECTOR = re.compile(r"(text|role|label|placeholder|testid|ref)=|.*(:has-text\(| >> )")
# `main` is an element, though it is an expression too.
_ONLY_CSS = re.compile(r"[.#\[].*|[A-Za-z][A-Za-z0-9-]*")


async def wait(tab: PageActions, sign: str) -> None:
    if _OUR_SELECTOR.match(sign):
        await tab.wait_for(sign, _PATIENCE)
        return
    checks = [f"!!document.querySelector({json.dumps(sign)})"]
    if not _ONLY_CSS.fullmatch(sign):
        checks.append(f"!!({sign.rstrip().removesuffix(';')}\n)")
    deadline = time.monotonic() + _PATIENCE
    while True:
        failure = ""
        for check in checks:
            try:
                if await tab.js(check):
                    return
                failure = ""
            except RuntimeError as error:
                # It may be of the other kind, or need what the page has yet to define.
                failure = f" ({str(error).splitlines()[0]})"
        if time.monotonic() > deadline:
            raise BrowserTimeout(f"the page was not ready in {_PATIENCE:g} s: {sign}{failure}")
        await asyncio.sleep(_PAUSE)
