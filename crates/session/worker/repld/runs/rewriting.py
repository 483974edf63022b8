"""Loads a pytest plugin with its asserts rewritten, as pytest did in the run."""

from __future__ import annotations

import _ast
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def apply_to(spec: Any) -> None:
    loader = spec.loader
    rewrite = sys.modules.get("_pytest.assertion.rewrite")
    if rewrite is None or not hasattr(loader, "get_data"):
        return
    text = loader.get_data(spec.origin)
    if b"assert " not in text and b"assert(" not in text:
        return

    def get_code(name: str) -> Any:
        del loader.get_code
        tree: Any = compile(text, spec.origin, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
        rewrite.rewrite_asserts(tree, text, spec.origin)
        return compile(tree, spec.origin, "exec", dont_inherit=True)

    loader.get_code = get_code
