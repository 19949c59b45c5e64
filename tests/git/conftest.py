import os

import pytest

from tests.git.repos import new_repository


@pytest.fixture
def repo(tmp_path):
    earlier = os.umask(0o022)
    yield new_repository(tmp_path.resolve())
    os.umask(earlier)
