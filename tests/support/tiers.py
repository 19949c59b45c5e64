"""The fast tier: every test that starts no `claude` and no runner. Select it with `-m fast`.

A test that starts either needs the `claude` fixture, as `bridge` does. All other tests are fast,
and a fast test fails if it starts one all the same.
"""

import os
import sys

import pytest

from tests.support.workspace import PROGRAM

_started = []


def pytest_configure(config):
    config.addinivalue_line("markers", "fast: starts no claude or runner (set by its fixtures)")
    sys.addaudithook(_note_slow_start)


def pytest_itemcollected(item):
    if "claude" not in item.fixturenames:
        item.add_marker("fast")


@pytest.fixture(autouse=True)
def _fast_tests_start_nothing_slow(request):
    _started.clear()
    yield
    if request.node.get_closest_marker("fast"):
        assert not _started, "a test that starts this needs the `bridge` or the `claude` fixture"


def _note_slow_start(event, args):
    if event == "subprocess.Popen":
        command = args[1]
        words = command if isinstance(command, list | tuple) else [command]
        _started.extend(filter(_is_slow, map(os.fsdecode, words)))


def _is_slow(word):
    """The installed program counts too, since a runner that it starts can't be seen from here."""
    return word == PROGRAM or word.endswith(("_bundled/claude", "bridge.runner"))
