"""Kills the first process that reaches `CRASH_AT`, which is `before:` or `after:` a point.

With `hold:` the process instead stops there until the file `released` appears in its home.
Several points, with commas between them, take effect one after another. The first leaves the file
`crashed` in the home, the second `crashed-1`, and so on.
"""

import os
import pkgutil
import re
import signal
import time

from points import POINTS

home = os.environ["HOME"]


def mark(number):
    return f"{home}/crashed-{number}" if number else f"{home}/crashed"


def claim(number):
    """True for the one process that first reaches the point after the one before it was reached."""
    if number and not os.path.exists(mark(number - 1)):
        return False
    try:
        os.close(os.open(mark(number), os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    return True


def plant(number, when, point):
    owner_name, name = re.fullmatch(r"(.*)[:.](\w+)", POINTS[point]).groups()
    owner = pkgutil.resolve_name(owner_name)
    original = getattr(owner, name)

    def crashing(*args, **kwargs):
        if not claim(number):
            return original(*args, **kwargs)
        if when == "hold":
            while not os.path.exists(f"{home}/released"):
                time.sleep(0.01)
            return original(*args, **kwargs)
        if when == "after":
            original(*args, **kwargs)
        return os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, name, crashing)


for number, point in enumerate(os.environ["CRASH_AT"].split(",")):
    plant(number, *point.split(":"))
