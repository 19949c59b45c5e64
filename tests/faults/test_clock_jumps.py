"""The clock is set forward or back during a turn."""

import pytest

JUMPING_CLOCK = """
import os, time
real = time.time
time.time = lambda: real() + (SECONDS if os.path.exists(os.environ["HOME"] + "/jump") else 0)
"""


@pytest.mark.parametrize("seconds", [7200, -7200])
def test_only_the_time_that_a_turn_ran_counts(bridge, seconds):
    site = bridge.write("site/sitecustomize.py", JUMPING_CLOCK.replace("SECONDS", str(seconds)))
    bridge.env["PYTHONPATH"] = str(site.parent)
    bridge.fake("open(home + '/jump', 'w'); time.sleep(0.5); result()")
    assert bridge.ask("critic", "review")["duration_s"] < 3600
