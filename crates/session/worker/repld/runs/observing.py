"""Watches libraries as the template imports them, and makes a record of each."""

from __future__ import annotations

import builtins
import io
import os
import sys
import warnings

from repld.runs import attributes, importing, records, rewriting
from repld.runs.importing import machinery
from repld.runs.patches import Patches
from repld.runs.records import MISSING, Record, Step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

NEEDS_ANOTHER = "needs another that is left out"
_EVERY_WARNING = ("always", None, Warning, None, 0)
_NOT_FILES = ("/proc/", "/sys/", "/dev/")
# A test runner changes these all the time, in ways that do not concern what is imported.
_RESTLESS = {"sys", "warnings", "builtins", "__main__"}
# What these draw as they load is drawn again for each run, or has no bearing on its outcome.
_MAY_DRAW = ("numpy.random.", "multiprocessing.process", "random", "scipy.stats.", "torch.")


class Unfit(BaseException):
    """Importing it once cannot stand for importing it in each run."""


class _Spy:
    """Stands in for a function. It is none itself, so that a class does not bind it."""

    def __init__(self, original: Any, notice: Callable[..., object]) -> None:
        self.original = original
        self.notice: Callable[..., object] | None = notice

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)

    def __call__(*arguments: Any, **options: Any) -> Any:
        self, *rest = arguments
        if self.notice:
            self.notice(*rest, **options)
        return self.original(*rest, **options)


class Observer:
    def __init__(self, banned: set[str], rewritten: set[str]) -> None:
        self.banned = banned
        self.records: dict[str, Record] = {}
        self.stamps: dict[str, tuple[int, ...] | None] = {}
        self.patches = Patches()
        # The generators that took their seeds from the system.
        self.generators: list[Any] = []
        # The modules that were loading when one of them proved unfit.
        self.unfit: set[str] = set()
        # The first that did, and what it does.
        self.culprit: tuple[str, str] | None = None
        self.step = Step()
        self.at_start = dict(sys.modules)
        # Held here, it would outlast the builtins at exit, which its objects may need as they go.
        del self.at_start["__main__"]
        self._rewritten = rewritten
        self._loading: list[Record] = []
        self._known = set(sys.modules)
        self._effects = 0
        self._undoing: list[tuple[Any, str, object]] = []
        self._spies: list[_Spy] = []
        self._lists: dict[str, list[Any]] = {}
        self._variables: dict[bytes, bytes] = {}
        self._loggers = 0
        # The latest code to import anything, and the attributes that it reads.
        self._attributes: tuple[object, set[str]] = (None, set())

    def begin(self) -> None:
        for name, module in self.at_start.items():
            self.patches.note_loaded(name, module)
        self._wrap_importing()
        self._wrap_environment()
        self._spy(builtins, "open", self._on_open)
        self._spy(io, "open", self._on_open)
        self._spy(os.path, "exists", self._on_look)
        self._spy(os.path, "isfile", self._on_look)
        self._spy(os, "mkdir", self._on_mkdir)
        self._spy(os, "urandom", self._on_draw)
        self._spy(os, "getcwd", lambda: self._on_question("cwd"))
        for stream in (sys.stdin, sys.stdout, sys.stderr):
            self._spy(stream, "isatty", lambda: self._on_question("isatty"))
        self._replace(warnings, "showwarning", self._on_warning)
        warnings.filters.insert(0, _EVERY_WARNING)  # type: ignore[attr-defined]

    def end(self) -> None:
        """Also takes our stand-ins back from the modules that imported them."""
        for owner, name, original in reversed(self._undoing):
            if original is MISSING:
                delattr(owner, name)
            else:
                setattr(owner, name, original)
        for spy in self._spies:
            spy.notice = None
        for module in list(sys.modules.values()):
            namespace = importing.namespace_of(module)
            for name in [name for name, value in namespace.items() if type(value) is _Spy]:
                namespace[name] = namespace[name].original

    def begin_step(self) -> None:
        self.step = Step()
        self._note_effects()

    def _replace(self, owner: Any, name: str, value: object) -> None:
        self._undoing.append((owner, name, vars(owner).get(name, MISSING)))
        setattr(owner, name, value)

    def _spy(self, owner: Any, name: str, notice: Callable[..., object]) -> None:
        def notice_if_loading(*arguments: Any, **options: Any) -> None:
            if self._loading:
                notice(*arguments, **options)

        self._spies.append(_Spy(getattr(owner, name), notice_if_loading))
        self._replace(owner, name, self._spies[-1])

    def _refuse(self, reason: str) -> None:
        running = [record.name for record in self._loading if record.name in sys.modules]
        self.culprit = self.culprit or ((running or [self._loading[0].name])[-1], reason)
        self.unfit.update(record.name for record in self._loading)
        raise Unfit

    def _add_effect(self, *effect: object) -> None:
        if self._loading:
            self._effects += 1
            self._loading[-1].effects.append((self._effects, effect))

    def _wrap_importing(self) -> None:
        import_, load, find_spec = __import__, machinery._find_and_load, machinery._find_spec

        def watched_import(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            module = import_(name, globals, locals, fromlist, level)
            if self._loading:
                if level:
                    package = globals.get("__package__") or globals["__name__"]
                    name = machinery._resolve_name(name, package, level)
                self._note_import(name, fromlist or (), sys._getframe(1))
            return module

        def watched_load(name: str, *arguments: Any, **options: Any) -> Any:
            if self._loading:
                self._loading[-1].needs.add(name)
            if name in sys.modules:
                return load(name, *arguments, **options)
            self._enter(name)
            try:
                return load(name, *arguments, **options)
            finally:
                self._leave()

        def watched_search(name: str, path: Any, target: Any = None) -> Any:
            spec = find_spec(name, path, target)
            if self._loading:
                self._note_search(name, spec, importing.is_for_import())
            return spec

        self._replace(builtins, "__import__", watched_import)
        self._replace(machinery, "_find_and_load", watched_load)
        self._replace(machinery, "_find_spec", watched_search)

    def _record(self, name: str) -> Record:
        if name not in self.records:
            self.records[name] = Record(name, self.step)
        return self.records[name]

    def _enter(self, name: str) -> None:
        self._note_effects()
        self._known.add(name)
        record = self._record(name)
        if "." in name:
            record.needs.add(name.rpartition(".")[0])
        self._loading.append(record)

    def _leave(self) -> None:
        try:
            self._note_effects()
        finally:
            name = self._loading.pop().name
        if name in sys.modules:
            self.patches.note_loaded(name, sys.modules[name])
            if name == "random":
                self._wrap_seeding(sys.modules[name])
        else:
            self._known.discard(name)

    def _note_search(self, name: str, spec: Any, will_load: bool) -> None:
        if spec is None:
            self._record(name)
            self._loading[-1].needs.add(name)
        elif not importing.is_of_library(spec):
            self._refuse(f"imports the project's {name}")
        elif will_load and name in self.banned:
            self._refuse(NEEDS_ANOTHER)
        elif will_load:
            if spec.has_location:
                self.stamps[spec.origin] = importing.stamp(spec.origin)
            self._record(name).is_extension = str(spec.origin).endswith(".so")
            if name in self._rewritten:
                rewriting.apply_to(spec)

    def _note_import(self, name: str, fromlist: Any, importer: FrameType) -> None:
        record = self._loading[-1]
        if "*" in fromlist:
            fromlist = importing.namespace_of(sys.modules.get(name)).get("__all__", ())
        parts = name.split(".")
        names = [".".join(parts[:count]) for count in range(1, len(parts) + 1)]
        names += [f"{name}.{item}" for item in fromlist if f"{name}.{item}" in sys.modules]
        record.needs.update(names)
        if importer.f_code.co_name != "<module>":
            return
        if self._attributes[0] is not importer.f_code:
            read, stored = attributes.used_by(importer.f_code)
            self._attributes = (importer.f_code, read)
            record.sets |= stored
        for each in set(names) - _RESTLESS:
            namespace = importing.namespace_of(sys.modules.get(each))
            found = namespace.keys() & self._attributes[1]
            record.reads.setdefault(each, {}).update(dict.fromkeys(found))

    def _note_effects(self) -> None:
        """Puts all that has changed since the last call down to the module that is loading."""
        logging = sys.modules.get("logging")
        for name, items in records.shared_lists(warnings, logging).items():
            earlier = self._lists.get(name, [])
            if items != earlier:
                self._lists[name] = list(items)
                self._add_effect("list", name, earlier, list(items))
        encoded: Any = os.environ
        if encoded._data != self._variables:
            for key in {key for key, _ in encoded._data.items() ^ self._variables.items()}:
                value = encoded._data.get(key)
                self._add_effect("variable", os.fsdecode(key), value and os.fsdecode(value))
            self._variables = dict(encoded._data)
        loggers = getattr(
            getattr(getattr(logging, "Logger", None), "manager", None), "loggerDict", {}
        )
        if len(loggers) != self._loggers:
            self._add_effect("loggers", list(loggers)[self._loggers :])
            self._loggers = len(loggers)
        if self._loading and len(sys.modules) + 1 > len(self._known):
            self._note_aliases()

    def _note_aliases(self) -> None:
        """A module may put others in `sys.modules` itself."""
        if len(sys.modules) == len(self._known):
            return
        record = self._loading[-1]
        for name in sys.modules.keys() - self._known:
            self._known.add(name)
            self._record(name).needs.add(record.name)
            record.needs.add(name)

    def _wrap_environment(self) -> None:
        kind: Any = type(os.environ)
        get, iterate = kind.__getitem__, kind.__iter__

        def watched_get(environment: Any, key: Any) -> Any:
            if self._loading and isinstance(key, (str, bytes)):
                value = environment._data.get(os.fsencode(key))
                text = None if value is None else os.fsdecode(value)
                self._loading[-1].variables.setdefault(os.fsdecode(key), text)
            return get(environment, key)

        def watched_iterate(environment: Any) -> Any:
            if self._loading:
                self._loading[-1].lists_variables = True
            return iterate(environment)

        self._replace(kind, "__getitem__", watched_get)
        self._replace(kind, "__iter__", watched_iterate)
        notice = self._on_question

        class Arguments(list):  # type: ignore[type-arg]
            def __getitem__(self, index: Any) -> Any:
                if index != 0:
                    notice("argv")
                return list.__getitem__(self, index)

            def __contains__(self, item: object) -> bool:
                notice("argv")
                return list.__contains__(self, item)

            def __iter__(self) -> Any:
                notice("argv")
                return list.__iter__(self)

        self._replace(sys, "argv", Arguments(sys.argv))

    def _wrap_seeding(self, random: Any) -> None:
        seed = random.Random.seed

        def watched_seed(generator: Any, a: object = None, *rest: Any, **options: Any) -> None:
            if a is None:
                self.generators.append(generator)
            else:
                self.generators[:] = [each for each in self.generators if each is not generator]
            seed(generator, a, *rest, **options)

        self._replace(random.Random, "seed", watched_seed)

    def _on_question(self, question: str) -> None:
        # While the answer is worked out, no module is asking.
        loading, self._loading = self._loading, []
        if loading:
            loading[-1].answers.setdefault(question, records.answer(question))
        self._loading = loading

    def _on_open(self, file: Any, mode: str = "r", *rest: object, **options: object) -> None:
        if isinstance(file, int) or os.fsdecode(file).startswith(_NOT_FILES):
            return
        if not set(mode).isdisjoint("wax+"):
            self._refuse("writes a file")
        self._on_look(file)

    def _on_look(self, path: Any = None, **options: object) -> None:
        if not isinstance(path, (str, bytes, os.PathLike)):
            return
        text = os.fsdecode(path)
        # A folder's stamp changes with each file that is made in it.
        if not text.startswith(_NOT_FILES) and not os.path.isdir(text):
            self.stamps.setdefault(text, importing.stamp(text))

    def _on_mkdir(self, path: Any, *rest: object, **options: object) -> None:
        self._add_effect("folder", os.fspath(path))

    def _on_draw(self, size: int) -> None:
        if not self._loading[-1].name.startswith(_MAY_DRAW):
            self._refuse("draws random numbers")

    def _on_warning(
        self, message: Any, category: Any, filename: str, line: int, *rest: object
    ) -> None:
        # One that is meant for the importer would have named the run's own code.
        if not (filename.startswith("/") and importing.is_library(filename)):
            self._refuse("warns its importer")
        self._add_effect("warning", message, category, filename, line)
