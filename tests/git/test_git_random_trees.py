"""Seeded random trees and edits."""

import random

import pytest

from bridge.git.changes import patch
from bridge.git.errors import Conflict
from bridge.git.undo import undo
from tests.git.repos import Link, lines

pytestmark = pytest.mark.long

NAMES = ["a", "b c", "é", "*", "x\ny"]


def edit(folder, dice, count, names=NAMES):
    for _ in range(count):
        path = "/".join(dice.choices(names, k=dice.randint(1, 3)))
        existing = sorted(name for name in folder.files() if name.split("/")[0] in names)
        if existing and dice.random() < 0.5:
            path = dice.choice(existing)
        text = "".join(str(dice.random()) + dice.choice(["\n", "\r\n"]) for _ in range(3))
        content = dice.choice([text, text[:-1], dice.randbytes(30), Link(dice.random()), None])
        folder.write({path: content})
        if type(content) in (str, bytes):
            (folder.path / path).chmod(dice.choice([0o644, 0o755]))


def dirty_repository(repo, dice):
    edit(repo, dice, 10)
    repo.commit()
    edit(repo, dice, 3)
    repo.git("add", "-A")
    edit(repo, dice, 3)


@pytest.mark.parametrize("seed", range(6))
def test_undo_restores_every_byte_and_the_patch_redoes_the_turn(repo, seed):
    dice = random.Random(seed)
    dirty_repository(repo, dice)
    earlier, before = repo.files(), repo.snapshot()
    edit(repo, dice, 8)
    if dice.random() < 0.3:
        repo.commit()
    later, after = repo.files(), repo.snapshot()
    differing = {path for path in earlier | later if earlier.get(path) != later.get(path)}
    assert set(repo.changed(before, after)) == differing
    undo(repo.site, before, after)
    assert repo.files() == earlier
    repo.git("apply", stdin=patch(repo.site, before, after))
    assert repo.files() == later


@pytest.mark.parametrize("seed", range(6))
def test_a_merge_loses_nothing_from_either_side(repo, seed):
    dice = random.Random(seed)
    repo.write({"shared": lines()})
    dirty_repository(repo, dice)
    base, worker = repo.files(), repo.worktree("w")
    may_conflict = seed % 2 == 1
    edit(repo, dice, 4, NAMES if may_conflict else NAMES[:2])
    edit(worker, dice, 4, NAMES if may_conflict else NAMES[2:])
    repo.write({"shared": lines(l2="project")})
    worker.write({"shared": lines(l19="worker")})
    ours, theirs = repo.files(), worker.files()
    try:
        kept = repo.merge("w").kept
    except Conflict:
        assert may_conflict
        assert (repo.files(), worker.files()) == (ours, theirs)
        return
    merged = repo.files()
    assert (worker.files(), repo.unmerged("w")) == (merged, {})
    assert repo.read("shared") == lines(l2="project", l19="worker")
    for path in (base | ours | theirs | merged).keys() - {"shared"}:
        if path in kept:  # the worker deleted a file that was not committed
            assert (merged.get(path), theirs.get(path)) == (ours.get(path), None)
            continue
        side = theirs if ours.get(path) == base.get(path) else ours
        assert merged.get(path) == side.get(path)
        assert theirs.get(path) in (base.get(path), merged.get(path))
