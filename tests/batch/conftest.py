import pytest

from tests.support import batches


class Orchestrator(batches.Orchestrator):
    def record(self, role, steps, failing=(), report=None, agent=None):
        """An executor gives no verdicts."""
        if role == "executor" and report is None and not failing:
            report = {"failed_step": "none"}
        return super().record(role, steps, failing, report, agent)


class Delegator(Orchestrator, batches.Delegator):
    pass


@pytest.fixture
def batch(tmp_path):
    return Orchestrator(tmp_path.resolve())


@pytest.fixture
def delegator(bridge):
    return Delegator(bridge)
