"""Gives each test its client, and ends the run with a score."""

import pytest

from .exceptions import EXCEPTIONS, UNSTEADY


@pytest.fixture
def agent(request):
    with request.param() as client:
        yield client
        assert not client.model.strays, "a conversation was started that no one asked for"


def pytest_configure(config):
    config.addinivalue_line("markers", "quick: part of scripts/test")
    config.addinivalue_line("markers", "clients(*kinds): the clients that the test is run in")


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("clients"):
        names = [kind.name for kind in marker.args[0]]
        metafunc.parametrize("agent", marker.args[0], ids=names, indirect=True)


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := EXCEPTIONS.get(item.name):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
        if reason := UNSTEADY.get(item.name):
            item.add_marker(pytest.mark.xfail(reason=reason))


def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed = len(stats.get("passed", []))
    others = sum(len(stats.get(kind, [])) for kind in ("failed", "error", "xfailed"))
    print(f"score: {passed}/{passed + others} checks in real agent clients and SDKs")
