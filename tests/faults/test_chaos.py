import os
from contextlib import nullcontext

from tests.support.chaos import Chaos
from tests.support.disk import small_disk
from tests.support.workspace import can_unshare


def test_the_promises_hold_while_processes_are_killed_at_random(bridge):
    turns = int(os.environ.get("CHAOS_TURNS", 18))
    with small_disk(bridge, 16 + turns // 10) if can_unshare() else nullcontext(bridge) as project:
        seed = int(os.environ.get("CHAOS_SEED", 1))
        chaos = Chaos(project, seed, max_resumes=3 if turns >= 60 else 1)
        chaos.run(turns)
        counts = chaos.audit()
    print(counts)
    assert sum(counts["turns"].values()) == turns
    assert counts["recycles"]
    assert counts["kills"]
    assert counts["checks"]
