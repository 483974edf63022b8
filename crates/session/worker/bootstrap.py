"""Serves the `repld` package from memory, so that nothing is installed in the user's environment.

The daemon provides the global `bundle`. This file must parse on any Python 3, to refuse an old one
clearly.
"""

import builtins
import marshal
import sys
from io import FileIO

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType
    from typing import Any

# Warnings and tracebacks pass over importlib's frames. These modules run among those, and so take
# the same file name.
PART_OF_IMPORTING = (
    "repld.core.imports",
    "repld.core.finding",
    "repld.core.project",
    "repld.current.loading",
    "repld.api.gists",
)
# These call the user's code, or stand between it and a library. A warning's `stacklevel` counts no
# frame whose file name has both "importlib" and "_bootstrap" in it.
UNSEEN_BY_WARNINGS = (
    "repld.adapters.blank_figures",
    "repld.adapters.plain_asyncio",
    "repld.api.background",
    "repld.api.tools",
    "repld.api.trigger",
    "repld.core.cells",
    "repld.core.event_loop",
    "repld.core.orders",
    "repld.core.sharing",
    "repld.core.side_threads",
    "repld.core.tasks",
    "repld.core.worker",
    "repld.current.requests",
)


def file_name(module: str) -> str:
    if module in PART_OF_IMPORTING:
        return "<frozen importlib._bootstrap>"
    return "<" + module + (", as importlib._bootstrap>" if module in UNSEEN_BY_WARNINGS else ">")


class Package:
    def __init__(self, sources: "dict[str, bytes]", cache: str) -> None:
        self.sources = sources
        self.cache = cache
        # Tests of other code replace these, and a reload would then take their text for a file's.
        self.functions = {
            name: value
            for name, value in vars(builtins).items()
            if type(value) is type(len) and not name.startswith("_")
        }

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> "ModuleSpec | None":
        if name not in self.sources:
            return None
        spec_class: Any = sys.modules["_frozen_importlib"].ModuleSpec
        is_package = name.count(".") < 2
        spec: ModuleSpec = spec_class(name, self, is_package=is_package)
        return spec

    def create_module(self, spec: "ModuleSpec") -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        vars(module).update(self.functions)
        exec(self.code_of(module.__name__), vars(module))

    def code_of(self, name: str) -> "CodeType":
        origin = (self.sources[name], file_name(name))
        if not self.cache:
            return compile(*origin, "exec")
        machinery: Any = sys.modules["_frozen_importlib_external"]
        python = machinery.MAGIC_NUMBER.hex() + "O" * sys.flags.optimize
        path = self.cache + "/" + name + "." + python
        code: CodeType
        try:
            with FileIO(path) as file:
                cached_origin, code = marshal.loads(file.readall())
            if cached_origin == origin:
                return code
        except (OSError, EOFError, ValueError, TypeError):
            # It is missing or damaged.
            pass
        code = compile(*origin, "exec")
        try:  # noqa: SIM105
            machinery._write_atomic(path, marshal.dumps((origin, code)))
        except OSError:
            # The next start is only slower.
            pass
        return code


def start(entry: bytes, settings: bytes, cache: bytes, *modules: bytes) -> None:
    if sys.implementation.name != "cpython":
        sys.exit(
            "repld needs CPython; this is "
            + sys.implementation.name
            + ". Choose another with --python, or run this one as a terminal program: "
            + "repld start NAME -- "
            + sys.executable
        )
    if sys.version_info[:2] < (3, 9):  # noqa: UP036
        sys.exit(
            "repld needs Python 3.9 or newer; this is "
            + sys.version.split()[0]
            + ". Choose one with --python."
        )
    # `-c` puts the current folder first, where a project's json.py would shadow the standard
    # library.
    if sys.path[0] == "":
        del sys.path[0]
    names = map(bytes.decode, modules[::2])
    sources = dict(zip(names, modules[1::2]))
    cache_folder = cache.decode(sys.getfilesystemencoding(), "surrogateescape")
    sys.meta_path.insert(0, Package(sources, cache_folder))
    __import__(entry.decode(), fromlist=["main"]).main(settings.decode())


start(*globals().pop("bundle"))
