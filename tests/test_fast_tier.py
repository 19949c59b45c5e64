"""The fast tier follows from a test's fixtures, and a test can't start something slow unnoticed."""

import subprocess
import sys

from tests.support.workspace import ROOT

SAMPLE = """
import subprocess, sys
import pytest

@pytest.fixture
def claude(): ...

@pytest.fixture
def outside(claude): ...

def test_slow(outside): ...

@pytest.mark.long
def test_long(): ...

def test_quick(): ...

def test_stray():
    subprocess.run(["true", "bridge.runner"])
"""


def test_a_test_without_claude_is_fast_and_fails_if_it_starts_a_runner(tmp_path):
    (tmp_path / "test_sample.py").write_text(SAMPLE)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.support.tiers", "-m", "fast"]
    env = {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    fast = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert "ERROR test_sample.py::test_stray" in fast.stdout
    assert "2 passed, 2 deselected, 1 error" in fast.stdout
