"""Copies of the worker's process, for checkpoints."""
