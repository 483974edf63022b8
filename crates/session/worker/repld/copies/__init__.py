"""Copies of the worker's process: checkpoints, rollbacks, forks and scratch cells.

The copier, a library that the daemon hands over, keeps the threads and separates the descriptors.
These modules see to what only Python knows of.
"""
