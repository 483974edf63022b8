"""About how much memory a value takes, found quickly and without running the user's code."""

from __future__ import annotations

import gc
import io
import itertools
import sys
from _collections import deque  # type: ignore[import-not-found]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_MOST_DEPTH = 16
# A larger container is judged by a sample, and one inside that by a smaller sample.
_FIRST_SAMPLE = 64
_LEAST_SAMPLE = 4
_CONTAINERS = (list, tuple, set, frozenset, deque)
# Classes, modules, functions and frames. This module serves every session, so it imports little.
_NOT_DATA = (type, type(sys), type(lambda: None), type(sys._getframe()))
# A library's module and class, and how to ask for the bytes that Python does not see.
_NATIVE: tuple[tuple[str, str, Callable[[Any], float]], ...] = (
    ("torch", "Tensor", lambda tensor: tensor.untyped_storage().nbytes()),
    ("polars", "DataFrame", lambda frame: frame.estimated_size()),
    ("polars", "Series", lambda series: series.estimated_size()),
    ("pyarrow", "Array", lambda array: array.get_total_buffer_size()),
    ("pyarrow", "ChunkedArray", lambda array: array.get_total_buffer_size()),
    ("pyarrow", "Table", lambda table: table.get_total_buffer_size()),
    ("pyarrow", "RecordBatch", lambda batch: batch.get_total_buffer_size()),
    ("PIL.Image", "Image", lambda image: image.width * image.height * _pixel_size(image.mode)),
)


def _pixel_size(mode: str) -> int:
    return 1 if mode in ("1", "L", "P") else 4


def library_class(module: str, name: str) -> Any:
    """That class if its library is loaded, and otherwise one that nothing is an instance of."""
    return getattr(sys.modules.get(module), "__dict__", {}).get(name) or ()


class Scale:
    """Weighs values. What several of them share counts once, towards the first."""

    def __init__(self, whole_buffers: bool = False) -> None:
        # A slice of an array shows a part, but keeps the whole alive.
        self._whole_buffers = whole_buffers
        self._seen: dict[int, object] = {}
        self._objects_left = 0
        self._array = library_class("numpy", "ndarray")
        self._native = [
            (kind, size) for module, name, size in _NATIVE if (kind := library_class(module, name))
        ]

    def weigh(self, value: object, most_objects: int = 3000) -> int:
        self._objects_left = most_objects
        return int(self._weigh(value, 0, _FIRST_SAMPLE))

    def _weigh(self, value: Any, depth: int, sample: int) -> float:
        kind = type(value)
        if id(value) in self._seen or issubclass(kind, _NOT_DATA):
            return 0
        self._seen[id(value)] = value
        self._objects_left -= 1
        try:
            if issubclass(kind, self._array):
                return self._weigh_array(value, depth, sample)
            for native, size in self._native:
                if issubclass(kind, native) and kind.__module__ != "__main__":
                    return float(size(value))
            own = _own_size(value)
            if depth > _MOST_DEPTH or self._objects_left < 0:
                return own
            parts = self._weigh_parts(value, depth, sample)
            # Its own size includes its buffer, unless it shares that.
            return max(own, parts) if issubclass(kind, io.BytesIO) else own + parts
        except Exception:
            # Another thread has changed it, or it is half made.
            return 0

    def _weigh_parts(self, value: Any, depth: int, sample: int) -> float:
        kind = type(value)
        if issubclass(kind, dict):
            count = dict.__len__(value)
            keys = self._weigh_some(dict.keys(value), count, depth, sample)
            return keys + self._weigh_some(dict.values(value), count, depth, sample)
        container: Any
        for container in _CONTAINERS:
            if issubclass(kind, container):
                count = container.__len__(value)
                if container in (list, tuple) and count > sample:
                    spread = container.__getitem__(value, slice(None, None, count // sample))
                    return self._weigh_some(spread, count, depth, sample)
                return self._weigh_some(container.__iter__(value), count, depth, sample)
        parts = gc.get_referents(value)
        return self._weigh_some(parts, len(parts), depth, sample)

    def _weigh_some(self, items: Any, count: int, depth: int, sample: int) -> float:
        # The few fields of an object are unlike each other, so none can stand for the rest.
        if count <= _FIRST_SAMPLE and self._objects_left > count:
            return sum(self._weigh(item, depth + 1, sample) for item in list(items))
        chosen = list(itertools.islice(items, sample))
        inner = max(_LEAST_SAMPLE, sample // 8)
        weights = []
        for item in chosen:
            weights.append(self._weigh(item, depth + 1, inner))
            if self._objects_left < 0:
                break
        repeats_one_object = len(set(map(id, chosen))) * 2 <= len(chosen)
        return sum(weights) * (1 if repeats_one_object else count / max(1, len(weights)))

    def _weigh_array(self, value: Any, depth: int, sample: int) -> float:
        array = self._array
        base = array.base.__get__(value)
        if self._whole_buffers and base is not None:
            return self._weigh(base, depth + 1, sample)
        size: float = array.nbytes.__get__(value)
        if array.dtype.__get__(value).kind == "O":
            count = array.size.__get__(value)
            spread = array.flat.__get__(value)[:: max(1, count // sample)]
            size += self._weigh_some(array.tolist(spread), count, depth, sample)
        return size


def class_attributes(kind: type, name: str) -> Iterator[Any]:
    """Each that the class and its bases have by that name. No metaclass is asked."""
    for base in vars(type)["__mro__"].__get__(kind):
        attributes = vars(type)["__dict__"].__get__(base)
        if name in attributes:
            yield attributes[name]


def _own_size(value: object) -> int:
    """As `sys.getsizeof`, but never through a `__sizeof__` that is written in Python."""
    for method in class_attributes(type(value), "__sizeof__"):
        if type(method) is type(object.__sizeof__):
            return int(method(value))
    return 0
