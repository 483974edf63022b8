"""A lesson: what a template is made from. It is learned from the log of one run.

- `arguments`: that run's;
- `also_serves`: which others may use the template: `any`, the same `paths`, or `none`;
- `is_script`: whether it was not pytest;
- `steps`: each library to import, with the variables that then differed from the command's own;
- `standard`: those of the steps that are of the standard library, which a run need not import;
- `rewritten`: the modules whose asserts pytest rewrote;
- `files` and `values`: the project's early code, and what it computed.

The rest are cautions, from runs that had to start again:

- `banned`: libraries to leave out, each with the reason;
- `missed`: those that a run did not import. A second miss bans them;
- `suspects`: a package, and the values that had changed by its import, as they were learned;
- `volatile`: the suspects that then changed with nothing preloaded too, and so prove nothing;
- `cuts`: the packages before which one did not. The steps end there.
"""

from __future__ import annotations

import os

from repld.runs import early_code

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Lesson = dict[str, Any]
    Entries = list[tuple[str, Any]]

# Fewer new modules than this are not worth making a template again.
_WORTH_PRELOADING = 10
# Past this, a file's text is not kept, and any edit to it counts as one to early code.
_MOST_TEXT = 32 << 20
_CAUTIONS = ("banned", "missed", "suspects", "volatile", "cuts")


def blank() -> Lesson:
    lists = ("arguments", "steps", "standard", "rewritten", "missed", "volatile", "cuts")
    tables = ("files", "values", "banned", "suspects")
    return {"also_serves": "none", **{key: [] for key in lists}, **{key: {} for key in tables}}


def serves(lesson: Lesson, arguments: list[str]) -> bool:
    """Whether a run is likely to import what the lesson's did. Its prologue makes sure."""
    if lesson["also_serves"] == "paths":
        return _paths_in(arguments) == _paths_in(lesson["arguments"])
    return bool(lesson["also_serves"] == "any" or arguments == lesson["arguments"])


def _paths_in(arguments: list[str]) -> list[str]:
    paths = [os.path.normpath(argument.partition("::")[0]) for argument in arguments]
    return list(dict.fromkeys(filter(os.path.exists, paths)))


def cautions(earlier: Lesson, entries: Entries) -> Lesson:
    """A lesson with no steps, for the template that takes over a command."""
    lesson = {**blank(), **{key: earlier[key].copy() for key in _CAUTIONS}}
    for kind, value in entries:
        if kind == "banned":
            lesson["banned"].setdefault(*value)
        elif kind == "suspects":
            lesson["suspects"] = {value[0]: value[1]}
        elif kind == "missed":
            for name in set(value) & set(earlier["missed"]):
                lesson["banned"][name] = "only some runs import it"
            lesson["missed"] = value
    return lesson


def learn(earlier: Lesson, entries: Entries, arguments: list[str]) -> Lesson:
    """Its files lack their texts, which only a lesson that is passed on needs."""
    lesson = {**cautions(earlier, entries), "arguments": arguments}
    _judge_suspects(lesson, entries)
    stands = [place for place, (kind, _) in enumerate(entries) if kind == "stand"]
    cut = next((at for at in stands if entries[at][1]["name"] in lesson["cuts"]), len(entries))
    last = max((place for place in stands if place < cut), default=-1)
    ends = {"standard": len(entries), "package": cut, "lazy": last}
    steps: dict[str, Any] = {}
    variables: dict[str, str | None] = {}
    for place, (kind, value) in enumerate(entries):
        if kind == "variables":
            variables = value
        elif kind == "rewritten":
            lesson["rewritten"].append(value)
        elif kind == "standard":
            lesson["standard"].append(value)
        if place < ends.get(kind, 0):
            steps.setdefault(value, variables)
    # A warm run's log lacks what its preloaded modules had imported, and one run what others need.
    standard = set(earlier["standard"])
    kept = [step for step in earlier["steps"] if step[0] in standard and step[0] not in steps]
    lesson["standard"] += [name for name, _ in kept]
    lesson["rewritten"] = sorted({*lesson["rewritten"], *earlier["rewritten"]})
    lesson["steps"] = [*steps.items(), *kept]
    _add_early_code(lesson, entries[: last + 1])
    return lesson


def _judge_suspects(lesson: Lesson, entries: Entries) -> None:
    """This run had nothing preloaded, so it shows which of them were a template's doing."""
    seen: dict[str, str] = {}
    for stand in (value for kind, value in entries if kind == "stand"):
        seen.update(stand["values"])
        for key, learned in lesson["suspects"].pop(stand["name"], {}).items():
            if seen.get(key) == learned:
                lesson["cuts"].append(stand["name"])
            else:
                lesson["volatile"].append(key)
    lesson["suspects"] = {}


def _add_early_code(lesson: Lesson, entries: Entries) -> None:
    files = lesson["files"]
    for kind, value in entries:
        if kind == "file":
            files[value[0]] = {"stamp": value[1], "ran": {}, "stops": {}}
        elif kind == "code":
            files[value[0]]["ran"][value[1]] = True
        elif kind == "stand":
            lesson["values"].setdefault(value["name"], value["values"])
    stand: Any = entries[-1][1] if entries else {"stack": [], "stage": "configuring"}
    for path, name, line in stand["stack"]:
        files[path]["stops"][name] = max(line, files[path]["stops"].get(name, 0))
    if stand["stage"] == "collecting":
        lesson["also_serves"] = "paths"
    elif stand["stage"] == "configuring" or {each[1] for each in stand["stack"]} == {"<module>"}:
        lesson["also_serves"] = "any"
    lesson["is_script"] = stand["stage"] == "script"


def with_texts(lesson: Lesson) -> Lesson:
    room = _MOST_TEXT
    for path, file in lesson["files"].items():
        text = file["text"] = early_code.text_of(path, file["stamp"]) if room > 0 else None
        room -= len(text or "")
        if lesson["is_script"] and _may_read_arguments(text, file["stops"].get("<module>")):
            lesson["also_serves"] = "none"
    return lesson


def _may_read_arguments(text: str | None, last_line: int | None) -> bool:
    early = "\n".join((text or "").split("\n")[:last_line])
    return text is None or any(word in early for word in ("argv", "parse_args", "parse_known_args"))


def is_news(lesson: Lesson, earlier: Lesson, preloaded: set[str] | None) -> bool:
    """Whether a template should be made of it."""
    new = dict(lesson["steps"]).keys() - dict(earlier["steps"]).keys() - (preloaded or set())
    if preloaded is None:
        return bool(new)
    has_new_package = any("." not in name for name in new)
    return has_new_package or len(new) >= _WORTH_PRELOADING or lesson["banned"] != earlier["banned"]
