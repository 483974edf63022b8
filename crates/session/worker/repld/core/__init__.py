"""Runs cells as tasks, and talks to the daemon."""
