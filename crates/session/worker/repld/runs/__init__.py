"""A template: a process that has imported a command's libraries, and forks for each run of it.

It shares no state with a session. A run sees none of the libraries until it imports them, and gets
a preloaded one only if importing it then would have given the same. What a library does to others
cannot all be hidden, so a run must import every one of them, and early: see `prologue`.
"""
