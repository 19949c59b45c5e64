"""Kills the first process that reaches `CRASH_AT`, which is `before:` or `after:` a function.

With `hold:` the process instead stops there until the file `released` appears in its home.
"""

import importlib
import os
import signal
import time

when, module_name, name = os.environ["CRASH_AT"].split(":")
module = importlib.import_module(module_name)
original = getattr(module, name)
home = os.environ["HOME"]


def is_first():
    try:
        os.close(os.open(f"{home}/crashed", os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    return True


def crashing(*args, **kwargs):
    if not is_first():
        return original(*args, **kwargs)
    if when == "hold":
        while not os.path.exists(f"{home}/released"):
            time.sleep(0.01)
        return original(*args, **kwargs)
    if when == "after":
        original(*args, **kwargs)
    return os.kill(os.getpid(), signal.SIGKILL)


setattr(module, name, crashing)
