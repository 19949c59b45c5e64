"""What a check wrote in a worktree is put back, whatever it did to the ignore rules."""

import pytest

from bridge.git.put_back import put_back, snapshot_worktree
from tests.git.repos import contents

pytestmark = pytest.mark.long


def test_a_new_ignore_rule_hides_nothing_that_a_check_wrote(repo):
    repo.commit({".gitignore": "*.log\n"})
    worker, told = repo.worktree("w"), []
    worker.write({"edited": "worker", "same": "worker"})
    earlier, before = worker.files(), snapshot_worktree(repo.site, repo.place("w"))
    written = {".gitignore": "edited\nsame\nnew\n*.log\n", "edited": "check", "new": "check"}
    worker.write(written | {"a.log": "check"})
    put_back(repo.site, repo.place("w"), before, lambda one: told.append(one) or True)
    assert worker.files() == earlier | {"a.log": (0o644, b"check")}
    assert (told[-1].put_back, told[-1].kept) == (sorted(written), [])
    assert contents(f"{told[-1].saved_in}/files").keys() == written.keys()
