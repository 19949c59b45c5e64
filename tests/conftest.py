import shutil
import tempfile
import threading
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from bridge.testing import ScriptedAPI, bundled_claude
from scripts.bootstrap import OLD_CLAUDE
from tests.support.workspace import Workspace

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("contract"):
        versions = [bundled_claude(), OLD_CLAUDE]
        metafunc.parametrize("claude", versions, ids=["2.1.358", "2.1.220"])


@pytest.fixture
def claude():
    return bundled_claude()


@pytest.fixture
def api():
    with ScriptedAPI() as scripted:
        yield scripted


@pytest.fixture
def gate():
    """Holds a scripted reply back until it is set."""
    return threading.Event()


@pytest.fixture
def bridge(api, claude):
    assert claude.exists(), "run `python3 scripts/check.py`, which installs it"
    # Short, since claude makes sockets in it.
    folder = Path(tempfile.mkdtemp(prefix="pb", dir="/tmp")).resolve()
    workspace = Workspace(folder, api, claude)
    yield workspace
    workspace.close()
    shutil.rmtree(folder, ignore_errors=True)
