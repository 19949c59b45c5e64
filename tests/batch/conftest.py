import pytest

from tests.support import seams
from tests.support.batches import Delegator, Orchestrator


@pytest.fixture
def batch(tmp_path):
    with seams.cheap_ledgers():
        yield Orchestrator(tmp_path.resolve())


@pytest.fixture
def delegator(project):
    return Delegator(project)
