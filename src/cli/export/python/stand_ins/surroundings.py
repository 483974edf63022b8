"""The session's folders, its `repld` module, and its settings of libraries."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _remark(text: object) -> None:
    import sys

    print(text, file=sys.stderr)


def notify(content: object, **meta: object) -> None:
    _remark(content)


def display(*values: object, **options: object) -> None:
    for value in values:
        print(value if isinstance(value, str) else repr(value))


def _near(path: str) -> str:
    """A path from this file's folder."""
    import os

    here = os.path.dirname(globals().get("__file__", ""))
    home = globals().setdefault("_home", os.path.abspath(here))
    return os.path.normpath(os.path.join(home, path))


def _import_from(folder: str) -> None:
    import sys

    installed = [index for index, entry in enumerate(sys.path) if entry.endswith("-packages")]
    sys.path.insert(installed[0] if installed else len(sys.path), folder)


def _work_in(folder: str) -> None:
    import os

    if os.path.isdir(folder):
        os.chdir(folder)


def _offer_as_repld(**members: object) -> None:
    import sys
    import types

    sys.modules["repld"] = types.ModuleType("repld")
    vars(sys.modules["repld"]).update(members)


def tool(function: "Any" = None, **options: object) -> "Any":
    return function if callable(function) else lambda function: function


class _Trigger:
    """Only a session calls a trigger's function."""

    def __call__(self, *source: object, **options: object) -> "Any":
        import functools

        def decorate(function: "Any") -> "Any":
            handle = functools.wraps(function)(lambda *args, **named: function(*args, **named))
            vars(handle).update(cancel=self.cancel_all, url="")
            return handle

        return decorate

    def list(self) -> "Any":
        return []

    def cancel_all(self) -> None:
        pass


every = _Trigger()


watch = _Trigger()


webhook = _Trigger()


def _fork_by_default() -> None:
    """As in a session. Another kind of process would run this whole file again."""
    import multiprocessing
    import sys

    if sys.platform == "linux":
        multiprocessing.context._default_context._default_context = multiprocessing.get_context(
            "fork"
        )


def _widen_pandas() -> None:
    """The session printed frames with up to 100 columns."""
    import pandas

    pandas.set_option("display.max_columns", 100)
    pandas.set_option("display.expand_frame_repr", False)


def _widen_polars() -> None:
    """The session printed frames with up to 100 columns."""
    import polars

    polars.Config(tbl_cols=100, tbl_width_chars=60_000)
