"""A template: a process that has imported a command's libraries, and forks for each run of it.

It shares no state with a session. A run sees none of the libraries until it imports them, and gets
a preloaded one only if importing it then would have given the same.
"""
