"""Python's summary of an exception, made without running anything again.

To suggest a name after a failed import, `traceback` imports the module's package. If that is the
one that failed, its side effects are repeated, and from Python 3.15 its error is raised anew.
"""

from __future__ import annotations

import sys
import traceback


def of(error: BaseException) -> traceback.TracebackException:
    names = [(link, link.name) for link in _import_errors(error) if _would_import(link)]
    try:
        for link, _ in names:
            link.name = None
        return traceback.TracebackException.from_exception(error)
    finally:
        for link, name in names:
            link.name = name


def last_lines(error: BaseException) -> list[str]:
    return list(of(error).format_exception_only())


def _would_import(error: ImportError) -> bool:
    if type(error.name) is not str:
        return False
    module = error.name.rpartition(".")[0] if isinstance(error, ModuleNotFoundError) else error.name
    return bool(module) and module not in sys.modules


def _import_errors(error: BaseException) -> list[ImportError]:
    """Those in its chain, and in the groups there."""
    found: dict[int, BaseException] = {}
    pending: list[BaseException | None] = [error]
    while pending:
        link = pending.pop()
        if link is not None and id(link) not in found:
            found[id(link)] = link
            pending += (link.__cause__, link.__context__)
            if sys.version_info >= (3, 11) and isinstance(link, BaseExceptionGroup):  # noqa: F821
                pending += link.exceptions
    return [link for link in found.values() if isinstance(link, ImportError)]
