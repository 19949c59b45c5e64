"""A death at any step of a handoff loses none of it.

A step that a kill cuts short is a transaction that never commits. So these tests end each of the
queue's transactions in turn just before its commit, and let the queue go on from what was stored.
tests/faults/test_crash_windows.py kills real runners, with the real `claude`, at those steps.
"""

from contextlib import contextmanager
from itertools import count

import pytest

from bridge.store.ledger import Ledger
from bridge.testing import Reply
from tests.support import seams
from tests.support.scripted_model import Died


class Killed(BaseException):
    pass


@pytest.mark.parametrize("mishap", [None, Reply(status=529), Died(), "too long\n" * 50])
def test_each_step_can_be_cut_short_and_repeated(project, model, monkeypatch, gate, mishap):
    real_write, real_step, attempts, in_step = Ledger.write, seams.Queue.step, count(), []

    @contextmanager
    def write(ledger):
        with real_write(ledger) as tx:
            changes = ledger.query("SELECT total_changes()")
            yield tx
            wrote = ledger.query("SELECT total_changes()") != changes
            if in_step and wrote and next(attempts) % 2 == 0:
                raise Killed

    def step(queue):
        in_step.append(queue)
        try:
            return real_step(queue)
        except Killed:
            model.drop_unstarted()
            return True
        finally:
            in_step.clear()

    model.queue(Reply("<the options>", hold=gate), *filter(None, [mishap]), "<the digest>")
    project.run("spawn", "builder", "<the rule>", "--max-resumes", "0")
    project.run("resume", "builder", "<next>", "--once")
    monkeypatch.setattr(Ledger, "write", write)
    monkeypatch.setattr(seams.Queue, "step", step)
    gate.set()
    turns = project.wait()

    assert next(attempts) >= 10
    assert [(turn["generation"], turn["warnings"]) for turn in turns] == [(1, []), (2, [])]
    assert len(model.requests) == (4 if mishap else 3)
    for part in ("<the rule>", "<the options>", "<the digest>", "<next>"):
        assert model.requests[-1].prompt.count(part) == 1
