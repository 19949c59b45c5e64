"""Kills the first process that reaches `CRASH_AT`, which is `before:` or `after:` a point.

With `hold:` the process instead stops there until the file `released` appears in its home.
Each process first passes the point `CRASH_SKIP` times.
"""

import os
import pkgutil
import re
import signal
import time

from points import POINTS

when, point = os.environ["CRASH_AT"].split(":")
owner_name, name = re.fullmatch(r"(.*)[:.](\w+)", POINTS[point]).groups()
owner = pkgutil.resolve_name(owner_name)
original = getattr(owner, name)
home = os.environ["HOME"]
to_skip = iter(range(int(os.environ.get("CRASH_SKIP", 0)), 0, -1))


def is_first():
    try:
        os.close(os.open(f"{home}/crashed", os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    return True


def crashing(*args, **kwargs):
    if next(to_skip, 0) or not is_first():
        return original(*args, **kwargs)
    if when == "hold":
        while not os.path.exists(f"{home}/released"):
            time.sleep(0.01)
        return original(*args, **kwargs)
    if when == "after":
        original(*args, **kwargs)
    return os.kill(os.getpid(), signal.SIGKILL)


setattr(owner, name, crashing)
