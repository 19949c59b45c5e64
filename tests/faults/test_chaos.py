import os

from tests.support.chaos import Chaos


def test_the_promises_hold_while_processes_are_killed_at_random(bridge):
    turns = int(os.environ.get("CHAOS_TURNS", 60))
    chaos = Chaos(bridge, seed=int(os.environ.get("CHAOS_SEED", 1)))
    chaos.run(turns)
    counts = chaos.audit()
    print(counts)
    assert sum(counts["turns"].values()) == turns
    assert counts["recycles"]
    assert counts["kills"]
