"""Finds the temporary files of DuckDB, whose names a copy would go on using."""

from __future__ import annotations

import gc
import os
import sys
from typing import Any

PREFIX = "/duckdb_temp_"


def temporary_files() -> list[str]:
    """Once it has moved data there, one file stays, also while it has none open."""
    duckdb = sys.modules.get("duckdb")
    if not hasattr(duckdb, "DuckDBPyConnection"):
        return []
    folders = filter(os.path.isdir, {".tmp", *_chosen_folders(duckdb)})
    paths = (os.path.abspath(f"{each}/{name}") for each in folders for name in os.listdir(each))
    return [path for path in paths if f"{PREFIX}{os.getpid()}_" in path]


def _chosen_folders(duckdb: Any) -> list[str]:
    # The collector does not list connections, but it lists what holds them.
    held = gc.get_referents(*gc.get_objects())
    connections = {id(each): each for each in held if type(each) is duckdb.DuckDBPyConnection}
    folders = []
    # The module stands for its default connection.
    for connection in [duckdb, *connections.values()]:
        try:
            # A cursor leaves the connection's own result and transaction alone.
            with connection.cursor() as cursor:
                folders += cursor.execute("select current_setting('temp_directory')").fetchone()
        except duckdb.Error:
            # It has been closed.
            continue
    return folders
