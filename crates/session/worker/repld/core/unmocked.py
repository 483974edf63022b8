"""Modules as they were at the start, for the work on which a session's life depends.

Tests of other code replace their functions, and a fake `os.write` would leave the session mute.
"""

import sys

__all__ = ["os", "select"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    import select
else:
    _Namespace = type(sys.implementation)
    os, select = (_Namespace(**vars(__import__(name))) for name in __all__)
