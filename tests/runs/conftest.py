import pytest

from tests.support.task_files import in_process_worker, make_repository


@pytest.fixture
def night(project, model):
    """An in-process project with a repository, whose workers do what their prompts say."""
    make_repository(project)
    model.script = in_process_worker
    return project
