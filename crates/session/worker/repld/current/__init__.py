"""Keeps the project's loaded modules up to date with their files.

`modules`, `import_calls` and `watching` load with the first such module, and the rest at the first
edit. All the state is in this process, so a copy of it catches up by itself.
"""
