import pytest

from tests.support.batches import Delegator, Orchestrator


@pytest.fixture
def batch(tmp_path):
    return Orchestrator(tmp_path.resolve())


@pytest.fixture
def delegator(project):
    return Delegator(project)
