"""Records what an export cannot work out from code. An ordinary cell needs none of it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


def harmless(record: Callable[..., None]) -> Callable[..., None]:
    """The user's code may have broken what recording needs, and must not fail for that."""

    def try_to_record(*arguments: Any) -> None:
        try:
            record(*arguments)
        except Exception:
            return

    return try_to_record
