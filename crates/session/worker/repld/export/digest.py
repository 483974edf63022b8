"""A checksum that a session and its export both compute. Exports get this very function."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _digest(value: object) -> "int | None":
    """A checksum of the data in `value`, from a sample if it is large. `None` if it has no data."""
    import collections
    import itertools
    import sys
    import types
    import zlib

    def of_library(module: str, *names: str) -> "Any":
        return tuple(getattr(sys.modules.get(module), name, ()) for name in names)

    numbers = (int, float, complex, type(None), of_library("numpy", "number"))
    array, tensor = of_library("numpy", "ndarray"), of_library("torch", "Tensor")
    frame, column = of_library("pandas", "DataFrame"), of_library("pandas", "Series", "Index")
    database = of_library("sqlite3", "Connection")

    def sample(items: "Any") -> "list[Any]":
        return list(itertools.islice(items, 0, None, len(items) // 200 + 1))

    def split(item: "Any") -> "tuple[object, list[Any]]":
        """Its own data, and the objects in it."""
        if isinstance(item, (str, bytes, bytearray)):
            # One byte of it, by which nobody can test guesses at a password.
            return (len(item), zlib.crc32(ascii(item[:: len(item) // 999 + 1]).encode()) % 256), []
        if isinstance(item, numbers):
            return hex(item) if isinstance(item, int) else repr(item), []
        if isinstance(item, (list, tuple, collections.deque)):
            return len(item), sample(item)
        if isinstance(item, dict):
            return len(item), sample(item.keys()) + sample(item.values())
        if isinstance(item, (set, frozenset)):
            return len(item), []
        if isinstance(item, database):
            return item.total_changes, []
        if isinstance(item, types.FunctionType):
            return None, [cell.cell_contents for cell in item.__closure__ or ()]
        if isinstance(item, frame):
            return item.shape, [item.index, item.columns, *(part for _, part in item.items())]
        if isinstance(item, of_library("pandas", "RangeIndex")):
            return (item.start, item.stop, item.step), []
        if isinstance(item, column):
            is_numeric = item.dtype.kind in "biufcmM"
            rows = item if is_numeric else item.take(range(0, len(item), len(item) // 100 + 1))
            return len(item), [rows.to_numpy()]
        if isinstance(item, tensor):
            return None, [item.detach().cpu().float().numpy()]
        if isinstance(item, array):
            most = 1000 if item.dtype.hasobject else 1 << 20
            step = item.size // most + 1
            flat = (item.ravel() if item.flags.c_contiguous else item.flat)[::step]
            content = flat.tolist() if item.dtype.hasobject else zlib.crc32(flat.tobytes())
            return item.shape, [content]
        is_foreign_class = isinstance(item, type) and item.__module__ != "__main__"
        if is_foreign_class or isinstance(item, types.ModuleType) or not type(item).__dictoffset__:
            return None, []
        return None, [part for name, part in vars(item).items() if not name.startswith("__")]

    # Of a library's object only the arrays count. The rest has caches, clocks and ids.
    plain_homes = ("__main__", "builtins", "collections", "types", "sqlite3")
    total = None
    entered: dict[int, object] = {}
    waiting = collections.deque([(value, True)])
    for _turn in range(5000):
        if not waiting:
            break
        item, counts = waiting.popleft()
        data, parts = split(item)
        is_array = isinstance(item, (array, tensor, frame, column))
        if data is not None and (counts or is_array):
            total = zlib.crc32(repr(data).encode(), total or 0)
        if parts and (isinstance(item, tuple) or id(item) not in entered):
            entered[id(item)] = item
            counts = is_array or (counts and type(item).__module__ in plain_homes)
            waiting.extend((part, counts) for part in parts)
    return total
