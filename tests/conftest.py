import gc
import os
import shutil
import signal
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from bridge.testing import ScriptedAPI, bundled_claude
from scripts.bootstrap import OLDER_SDKS, older_claude
from tests.support import runner_server, seams
from tests.support.in_process import InProcessProject
from tests.support.scripted_model import ScriptedModel
from tests.support.workspace import Workspace

pytest_plugins = ["tests.support.tiers"]


def _can_hold_the_tests(folder):
    """In a container, it is often small, and runs no programs."""
    if not os.access(folder, os.W_OK):
        return False
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize > 2**31 and not disk.f_flag & os.ST_NOEXEC


SCRATCH = "/dev/shm" if _can_hold_the_tests("/dev/shm") else "/tmp"
"""Where temporary folders go: in memory if possible, since a test makes and syncs many small files.

The path is short, since claude makes sockets below it.
"""

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Hypothesis would also draw the constants of whichever of our modules a worker has loaded so far.
# The examples would then differ from run to run.
providers.is_local_module_file = lambda path: False


def pytest_configure(config):
    config.addinivalue_line("markers", "commands_in_process: see tests/support/workspace.py")
    # A background job has Ctrl-C ignored, and `nohup` a hang-up. Our programs would inherit that.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", SCRATCH)


def pytest_collection_finish():
    gc.freeze()  # The collector need not go through all the modules again and again.
    gc.set_threshold(20_000)


def pytest_addoption(parser):
    parser.addoption("--claude", type=Path, help="the only binary for the contract tests")
    parser.addoption("--older-claudes", action="store_true", help="test older releases too")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("contract"):
        if given := metafunc.config.getoption("claude"):
            versions = {"given": given.absolute()}
        else:
            versions = {"2.1.358": bundled_claude()}
            if metafunc.config.getoption("older_claudes"):
                versions |= {version: older_claude(version) for version in OLDER_SDKS}
        metafunc.parametrize("claude", versions.values(), ids=list(versions))


@pytest.fixture
def claude():
    return bundled_claude()


@pytest.fixture
def oldest_claude(request):
    if not request.config.getoption("older_claudes"):
        pytest.skip("`python3 scripts/check.py --all` runs this")
    return older_claude("2.1.220")


@pytest.fixture
def api():
    with ScriptedAPI() as scripted:
        yield scripted


@pytest.fixture
def gate():
    """Holds a scripted reply back until it is set."""
    return threading.Event()


@pytest.fixture(scope="session")
def _start_runner():
    with runner_server.serving() as start:
        yield start


@pytest.fixture
def scratch():
    """The folder in which `bridge` makes its own."""
    return SCRATCH


@pytest.fixture
def bridge(request, api, claude, scratch):
    assert claude.exists(), "run `python3 scripts/check.py`, which installs it"
    folder = Path(tempfile.mkdtemp(prefix="pb", dir=scratch)).resolve()
    workspace = Workspace(folder, api, claude)
    with ExitStack() as stack:
        if request.node.get_closest_marker("commands_in_process"):
            workspace.commands_in_process = True
            start = request.getfixturevalue("_start_runner")
            stack.enter_context(seams.runners_started_by(start, workspace.served_runners))
        yield workspace
        workspace.close()
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def model():
    """Says how the turns of `project` end."""
    return ScriptedModel()


@pytest.fixture
def project(model):
    """A project with no runner and no claude. tests/support/in_process.py shows how to use it."""
    with (
        tempfile.TemporaryDirectory(prefix="p", dir=SCRATCH) as folder,
        InProcessProject(Path(folder).resolve(), model).opened() as opened,
    ):
        yield opened
