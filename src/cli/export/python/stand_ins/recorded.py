"""What the session recorded, as it cannot be computed again: values, and failures."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from repld.export.digest import _digest, _file_digest


class _raises:
    """The block raised this in the session, after it had changed things that later cells saw."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: "Any", *error: object) -> bool:
        if kind is None:
            raise RuntimeError(
                f"this raised {self.name} in the session and has now run to its end, "
                "so later cells would give other results"
            )
        return bool(kind.__name__ == self.name)


def _unpickle(pickled: bytes, *buffers: bytes) -> "Any":
    import pickle

    return pickle.loads(pickled, buffers=map(bytearray, buffers))


def _module(name: str) -> "Any":
    """A module, or something in one."""
    import pkgutil

    return pkgutil.resolve_name(name)


def _scope_of(name: str) -> "tuple[dict[str, Any], str]":
    """The namespace of a variable such as `rows` or `mymod.rows`, and its name there."""
    holder, _, last = name.rpartition(".")
    return vars(_module(holder)) if holder else globals(), last


def _instance(kind: "Any", attributes: "dict[str, Any]") -> "Any":
    made = object.__new__(kind)
    vars(made).update(attributes)
    return made


_pulled: "list[Any]" = []


def pull(session: str, expression: str) -> "Any":
    """The value that it gave in the session."""
    make = _pulled.pop(0) if _pulled else None
    if make is None:
        raise RuntimeError(f"the export does not have the value of {expression} in {session}")
    return make()


def _refill(name: str, new: "Any") -> None:
    """In place, as other variables may hold the same object."""
    import collections
    import random

    scope, name = _scope_of(name)
    old = scope.get(name)
    if hasattr(type(old), "load_state_dict"):
        old.load_state_dict(new)
    elif type(old) is not type(new):
        scope[name] = new
    elif isinstance(old, (list, bytearray, collections.deque)):
        old.clear()
        old.extend(new)
    elif isinstance(old, (dict, set)):
        old.clear()
        old.update(new)
    elif isinstance(old, random.Random):
        old.setstate(new.getstate())
    elif hasattr(type(old), "bit_generator"):
        old.bit_generator.state = new.bit_generator.state
    elif hasattr(type(old), "set_state"):
        old.set_state(new.get_state())
    elif hasattr(type(old), "__array_interface__") and old.shape == new.shape:
        if old.flags.writeable:
            old[...] = new
    elif hasattr(type(old), "copy_") and old.shape == new.shape:
        old.data.copy_(new)
    elif hasattr(old, "__dict__"):
        object.__setattr__(old, "__dict__", vars(new))
    else:
        scope[name] = new


def _unless_same(name: str, new: "Any") -> "Any":
    """If the rerun has made that value too, its own object stays, which others may hold."""
    old = globals().get(name)
    return old if repr(old) == repr(new) and _digest(old) == _digest(new) else new


def _set_generator(module: str, packed: str) -> None:
    import base64
    import pickle
    import zlib

    library, state = _module(module), pickle.loads(zlib.decompress(base64.b64decode(packed)))
    if module == "torch":
        library.set_rng_state(library.tensor(list(state), dtype=library.uint8))
    else:
        (library.setstate if module == "random" else library.set_state)(state)


_first_environment = _module("os").environ.copy()


def _set_environment(changes: "dict[str, str | None]") -> None:
    """They are from how it was at the start. `None` is a variable that has been removed."""
    import os

    wanted = {**_first_environment, **changes}
    for name in {*os.environ, *wanted}:
        if (value := wanted.get(name)) is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _extend_path(before: "list[str]", after: "list[str]") -> None:
    import sys

    sys.path[:] = [*before, *(entry for entry in sys.path if entry not in before + after), *after]


def _set_style(changes: "dict[str, Any]") -> None:
    """They are from matplotlib's own settings."""
    library = _module("matplotlib")
    first = dict.items(library.rcParamsOrig)
    dict.update(library.rcParams, {name: value for name, value in first if name != "backend"})
    library.rcParams.update(changes)


def _differing(digests: "dict[str, int | None]") -> "list[str]":
    """Those variables that are not as they were in the session. `None` is one that cannot be."""

    def is_same(variable: str) -> bool:
        scope, name = _scope_of(variable)
        return name in scope and _digest(scope[name]) == digests[variable]

    return [name for name, digest in digests.items() if digest is None or not is_same(name)]


def _expect(cell: str, digests: "dict[str, int | None]") -> None:
    if names := _differing(digests):
        raise RuntimeError(
            f"{cell} left {', '.join(names)} in a state that this export cannot make again, and "
            "the value is too large, not data, or a secret. Later cells would give other results. "
            "Load it here from a file, or delete this line to go on anyway"
        )


def _expect_files(cell: str, digests: "dict[str, int | None]") -> None:
    for path, digest in digests.items():
        if _file_digest(path) != digest:
            raise RuntimeError(
                f"{path} is not as {cell} left it in the session, and that code does not run "
                "again. Later cells could read something else. Put the file back here, or delete "
                "this line to go on anyway"
            )
