"""The tiers of the tests: `fast` ones, `thorough` ones, and those in between.

A test that starts `claude` or a runner needs the `claude` fixture, as `bridge` does. All other
tests are fast, and a fast test fails if it starts one all the same.

Only `scripts/check.py --all` runs the thorough tests, so that the rest take under ten minutes. They
are the long stories that carry the mark, and each case but the first of a test that is not fast.
"""

import os
import sys

import pytest

from tests.support.workspace import PROGRAM

_started, _collected = [], set()


def pytest_configure(config):
    config.addinivalue_line("markers", "fast: starts no claude or runner (set by its fixtures)")
    config.addinivalue_line("markers", "thorough: is left out unless check.py has --all")
    sys.addaudithook(_note_slow_start)


def pytest_itemcollected(item):
    if "claude" not in item.fixturenames:
        item.add_marker("fast")
    elif (test := (item.path, item.originalname)) in _collected:
        item.add_marker("thorough")
    else:
        _collected.add(test)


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
