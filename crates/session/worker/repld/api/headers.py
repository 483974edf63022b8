"""HTTP headers."""

from __future__ import annotations

from typing import Any


class Headers(dict[str, str]):
    """Header names match in any case."""

    def __init__(self, pairs: Any = ()) -> None:
        super().__init__()
        for name, value in pairs.items() if isinstance(pairs, dict) else pairs:
            self[name] = f"{self[name]}, {value}" if name in self else value

    def _spelling(self, name: Any) -> Any:
        return next((known for known in self if known.lower() == str(name).lower()), name)

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(self._spelling(name))

    def __setitem__(self, name: str, value: str) -> None:
        super().__setitem__(self._spelling(name), value)

    def __contains__(self, name: object) -> bool:
        return super().__contains__(self._spelling(name))

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(self._spelling(name), default)

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle must load where there is no session."""
        return dict, (list(self.items()),)
