"""Runs one suite, and writes a line of JSON for each test as it ends.

A script and a cell both import this file and make the same call.
"""

import importlib
import json
import unittest
from typing import Any


def _write(path: str, test: str, outcome: str, detail: str = "") -> None:
    with open(path, "a", encoding="utf-8") as file:
        file.write(json.dumps([test, outcome, detail]) + "\n")


def cpython(module: str, more_tests: str, path: str) -> None:
    importlib.import_module("test").__path__.append(more_tests)
    support: Any = importlib.import_module("test.support")
    # Tests that need the network, a screen or much time are skipped on both sides.
    support.use_resources = []
    support.verbose = 0

    class Result(unittest.TestResult):
        def _problems(self) -> list[Any]:
            return self.failures + self.errors

        def startTest(self, test: unittest.TestCase) -> None:
            super().startTest(test)
            for seen in (self.failures, self.errors, self.skipped):
                seen.clear()

        def stopTest(self, test: unittest.TestCase) -> None:
            super().stopTest(test)
            if problems := self._problems():
                _write(path, test.id(), "failed", problems[0][1])
            else:
                _write(path, test.id(), "skipped" if self.skipped else "passed")

    tests = unittest.TestLoader().loadTestsFromModule(importlib.import_module(f"test.{module}"))
    tests.run(Result())
    _write(path, f"{module}.(end)", "passed")


def package(arguments: str, path: str) -> None:
    import pytest

    class Plugin:
        def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
            if report.when == "call" or not report.passed:
                _write(path, report.nodeid, report.outcome, report.longreprtext)

    options = ["-q", "-p", "no:cacheprovider", "-o", "addopts=", *arguments.split()]
    status = pytest.main(options, plugins=[Plugin()])
    has_run = status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
    _write(path, "(end)", "passed" if has_run else "failed")
