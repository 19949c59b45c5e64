"""Decides which tests are `fast`, and so are run by `scripts/check.py --fast`.

A test that starts `claude` or a runner needs the `claude` fixture, as `bridge` does. Any other test
fails if it starts one, and is fast unless it is marked `long`.

Mark a test or a file `long` if it tells stories of many git steps, or runs on large or many random
inputs, so that a case takes about a quarter of a second or more.
"""

import os
import subprocess

import pytest

from tests.support.workspace import PROGRAM


def pytest_configure(config):
    config.addinivalue_line("markers", "fast: starts no claude or runner, and is not long")
    config.addinivalue_line("markers", "long: has many git steps, or large or many random inputs")


def pytest_itemcollected(item):
    if "claude" not in item.fixturenames and not item.get_closest_marker("long"):
        item.add_marker("fast")


@pytest.fixture(autouse=True)
def _only_tests_from_outside_start_anything_slow(request):
    started, real_init = [], subprocess.Popen.__init__

    def init(process, args, *more, **options):
        words = args if isinstance(args, list | tuple) else [args]
        started.extend(filter(_is_slow, map(os.fsdecode, words)))
        real_init(process, args, *more, **options)

    with pytest.MonkeyPatch.context() as patch:
        if "claude" not in request.fixturenames:
            patch.setattr(subprocess.Popen, "__init__", init)
        yield
    assert not started, "a test that starts this needs the `bridge` or the `claude` fixture"


def _is_slow(word):
    """The installed program counts too, since a runner that it starts can't be seen from here."""
    return word == PROGRAM or word.endswith(("_bundled/claude", "bridge.runner"))
