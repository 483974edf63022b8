"""`getpass` asks the client, as there is no terminal to mute."""

from __future__ import annotations

import functools
import sys
from typing import Any

from repld.core import streams, tasks


def adapt_getpass(module: Any) -> None:
    original = module.getpass

    @functools.wraps(original)
    def getpass(prompt: str = "Password: ", stream: Any = None, **options: object) -> Any:
        from repld.core import prompts, secrets

        if sys.stdin is not sys.__stdin__ or prompts.is_redirected():
            return original(prompt, stream, **options)
        streams.flush()
        streams.emit(tasks.current(), str(prompt).encode(errors="replace"))
        line = prompts.read_line(asking="Password")
        if not line:
            raise EOFError
        secret = line.removesuffix("\n")
        secrets.remember(secret)
        return secret

    # Where pickle finds it again.
    getpass.__qualname__ = "getpass"
    module.getpass = getpass
