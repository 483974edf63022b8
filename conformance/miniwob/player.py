"""What a task's script may do: read the tree, click, type and press keys. It has no `js`."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from bench.tab import Tab

STRING = r'"(?:[^"\\]|\\.)*"'
CONTROL = re.compile(
    rf"\[([a-z]+)(?: \d+x\d+)?(?: ({STRING}))?((?:{STRING}|[^\"])*?) (ref=\d+e\d+)\]"
)


@dataclass(frozen=True)
class Control:
    role: str
    name: str
    # All between its name and its ref.
    details: str
    ref: str

    @property
    def value(self) -> str:
        found = re.search(rf"= ({STRING})", self.details)
        return json.loads(found[1]) if found else ""


def controls_in(text: str) -> list[Control]:
    return [
        Control(role, json.loads(name or '""'), details, ref)
        for role, name, details, ref in CONTROL.findall(text)
    ]


class Player:
    def __init__(self, tab: Tab) -> None:
        self._tab = tab
        self.log: list[str] = []
        self.goal = self.tree("#query")

    def _call(self, tool: str, **arguments: object) -> str:
        self.log.append(f"> {tool} {arguments}")
        self.log.append(self._tab.call(tool, **arguments))
        return self.log[-1]

    def asked(self, pattern: str) -> tuple[str, ...]:
        """The groups of `pattern` in the task's instruction."""
        found = re.search(pattern, self.goal, re.DOTALL)
        if not found:
            raise LookupError(f"the instruction lacks {pattern!r}")
        return found.groups()

    def quoted(self) -> list[str]:
        return re.findall(r'"(.*?)"', self.goal)

    def tree(self, selector: str = "#area") -> str:
        """By default without the instruction and the score board."""
        return self._call("tree", selector=selector)

    def page(self) -> str:
        return self._call("tree")

    def all(self, role: str) -> list[Control]:
        return [control for control in controls_in(self.page()) if control.role == role]

    def find(self, name: str) -> Control | None:
        return next((each for each in controls_in(self.page()) if each.name == name), None)

    def click(self, what: Control | str, **options: object) -> str:
        selector = what.ref if isinstance(what, Control) else what
        return self._call("click", selector=selector, **options)

    def press(self, name: str) -> str:
        """Clicks the first control that the tree shows with this name."""
        control = self.find(name)
        if not control:
            raise LookupError(f"the tree has no {name!r}")
        return self.click(control)

    def submit(self) -> None:
        self.press("Submit")

    def type(self, field: Control | str, text: str, **options: object) -> str:
        selector = field.ref if isinstance(field, Control) else field
        return self._call("type", selector=selector, text=text, **options)

    def key(self, key: str) -> str:
        return self._call("key", key=key)


type Script = Callable[[Player], None]
SCRIPTS: dict[str, Script] = {}


def plays(*tasks: str) -> Callable[[Script], Script]:
    def register(script: Script) -> Script:
        SCRIPTS.update(dict.fromkeys(tasks, script))
        return script

    return register
