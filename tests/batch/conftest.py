import pytest

from tests.support.batches import Orchestrator


@pytest.fixture
def batch(tmp_path):
    return Orchestrator(tmp_path.resolve())
