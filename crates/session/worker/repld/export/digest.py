"""Checksums that a session and its export both compute. Exports get these very functions."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _is_own(module: str) -> bool:
    """Whether that module is the cells' or the project's."""
    import os
    import sys

    file = getattr(sys.modules.get(module), "__file__", None) or os.__file__
    is_installed = "-packages/" in file or file.startswith(os.path.dirname(os.__file__))
    return module == "__main__" or not is_installed


def _split_array(item: "Any") -> "tuple[object, list[Any]] | None":
    """As `_split`, if it is of NumPy, pandas or torch."""
    import sys
    import zlib

    def is_of(module: str, *names: str) -> bool:
        library = sys.modules.get(module)
        return isinstance(item, tuple(getattr(library, name, ()) for name in names))

    if is_of("numpy", "generic"):
        return repr(item), []
    if is_of("numpy", "ndarray"):
        if item.nbytes > 1 << 20 and item.shape[:1] > (1,):
            return item.shape, [item[: len(item) // 2], item[len(item) // 2 :]]
        if item.dtype.hasobject:
            return item.shape, item.ravel().tolist()
        return (item.shape, str(item.dtype), zlib.crc32(item.tobytes())), []
    if is_of("pandas", "RangeIndex"):
        return (item.start, item.stop, item.step), [item.name]
    if is_of("pandas", "DataFrame"):
        columns = [part for _, column in item.items() for part in (column.dtype.name, column.array)]
        return item.shape, [item.index, item.columns, *columns]
    if is_of("pandas", "Series"):
        return item.dtype.name, [item.name, item.index, item.array]
    if is_of("pandas", "Index") or is_of("pandas.api.extensions", "ExtensionArray"):
        rows = item.to_numpy("M8[ns]" if item.dtype.kind == "M" else None)
        return str(item.dtype), [getattr(item, "name", None), rows]
    if is_of("torch", "Tensor"):
        flat = item.detach().cpu().contiguous().reshape(-1)
        return (item.shape, item.dtype), [flat.view(sys.modules["torch"].uint8).numpy()]
    return None


def _split(item: "Any") -> "tuple[object, list[Any]]":
    """Its own data, if any, and the objects in it. It raises if the object does not tell."""
    import types

    # Their objects are connections, pools and the like, with clocks and ids in place of data.
    machinery = (
        "_abc _asyncio _socket _ssl _thread aiohttp asyncio concurrent http httpcore httpx logging "
        "multiprocessing os re repld requests socket sqlalchemy ssl subprocess threading tqdm "
        "typing urllib3 weakref"
    )
    kind = type(item)
    home = kind.__module__.partition(".")[0]
    if kind in (list, tuple):
        return len(item), list(item)
    if kind is dict:
        return len(item), [*item.keys(), *item.values()]
    if isinstance(item, (set, frozenset)):
        return len(item), sorted(item, key=repr)
    if home in ("datetime", "decimal"):
        return repr(item), []
    if home == "sqlite3" and hasattr(item, "total_changes"):
        return item.total_changes, []
    if kind is types.MethodType:
        return None, [item.__self__] if _is_own(item.__module__) else []
    if kind is types.FunctionType and item.__closure__ and _is_own(item.__globals__["__name__"]):
        return None, [cell.cell_contents for cell in item.__closure__]
    if isinstance(item, type):
        is_plain = _is_own(item.__module__) and home != "enum"
        fields = [part for name, part in vars(item).items() if is_plain and name[:2] != "__"]
        return None, [part for part in fields if not hasattr(type(part), "__get__")]
    code = (types.FunctionType, types.BuiltinFunctionType, types.CodeType, types.ModuleType)
    if isinstance(item, code):
        return None, []
    if f" {home} " in f" {machinery} ":
        # Events and queues have this much.
        state = getattr(item, "__dict__", {})
        return None, [state[name] for name in ("_flag", "_value", "_queue") if name in state]
    if of_array := _split_array(item):
        return of_array
    if home == "builtins" and hasattr(kind, "__get__"):
        return None, []
    # What a pickle of it would have.
    recipe = item.__reduce_ex__(4)
    if isinstance(recipe, str):
        return None, []
    _, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
    return "", [*arguments, state, *(items or ()), *(pairs or ())]


def _digest(value: object, deadline: float = float("inf")) -> "int | None":
    """A checksum of all the data in `value`, or `None` if it has none."""
    import marshal
    import time
    import zlib

    atoms = {type(None), bool, int, float, complex, str, bytes}
    total = of_texts = size = turns = 0
    has_data = False
    entered: dict[int, tuple[int, object]] = {}
    waiting: list[Any] = [value]
    while waiting:
        turns += 1
        if turns % 64 == 0 and time.thread_time() > deadline:
            raise TimeoutError
        item = waiting.pop()
        data: object
        parts: list[Any] = []
        if type(item) in (str, bytes):
            of_texts = zlib.crc32(marshal.dumps(item, 2), of_texts)
            data, size = len(item), size + len(item)
        elif type(item) in atoms:
            data = marshal.dumps(item, 2)
        elif id(item) in entered:
            total = zlib.crc32(b"again %d" % entered[id(item)][0], total)
            continue
        else:
            data, parts = _split(item)
        has_data = has_data or data is not None
        name = getattr(item, "__name__", None) if data is None else None
        total = zlib.crc32(repr((type(item).__name__, name, data)).encode(), total)
        size += len(parts)
        if size > 1 << 16 and atoms.issuperset(map(type, parts)):
            total = zlib.crc32(marshal.dumps(parts, 2), total)
        else:
            waiting += parts
        # Whether two equal tuples are one object is up to the compiler.
        if parts and type(item) is not tuple:
            entered[id(item)] = len(entered), item
    # Of a small value's texts one byte counts, by which nobody can test guesses at a password.
    of_texts %= 1 << (32 if size > 1 << 16 else 8)
    return zlib.crc32(b"%d" % of_texts, total) if has_data else None


def _file_digest(path: str) -> "int | None":
    """Of a folder's names, or a file's content. A large file must not have been written since."""
    import os
    import zlib

    if os.path.isdir(path):
        return zlib.crc32(ascii(sorted(os.listdir(path))).encode())
    if not os.path.isfile(path):
        return None
    status = os.stat(path)
    if status.st_size > 16 << 20:
        return zlib.crc32(b"%d %d" % (status.st_size, status.st_mtime_ns))
    with open(path, "rb") as file:
        return zlib.crc32(file.read())
