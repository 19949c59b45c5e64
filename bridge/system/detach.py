"""Starting a process that outlives its caller, and the caller's whole process tree.

A shell tool kills its descendants by walking down from itself, which `setsid` alone doesn't escape.
So there are two forks, and the process in between exits at once. A start returns only when it
has, and the new process keeps none of the caller's descriptors: `$(...)` waits for them all.
"""

import fcntl
import os
import subprocess
import sys
from collections.abc import Mapping

PACKAGE_HOME = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
"""The folder from which a new interpreter can import this package."""

_BOOTSTRAP = """\
import os, runpy, sys
if os.fork(): os._exit(0)
_, home, module, *sys.argv[1:] = sys.argv
if home not in sys.path: sys.path.insert(0, home)
runpy.run_module(module, run_name="__main__")
"""


def exec_detached(module: str, args: list[str], env: Mapping[str, str], log: str) -> None:
    """Run a module of this package in a new interpreter. Safe in a threaded program."""
    with open(log, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
        subprocess.run(
            [sys.executable, "-P", "-c", _BOOTSTRAP, PACKAGE_HOME, module, *args],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd="/",
            env=env,
            start_new_session=True,
        )


def replace_descriptors(*wanted: int) -> None:
    """Make these descriptors 0, 1, 2 and so on, and close every other."""
    # Copied out of the way first: one of them may already have another's number.
    copies = [fcntl.fcntl(fd, fcntl.F_DUPFD, len(wanted)) for fd in wanted]
    for number, copy in enumerate(copies):
        os.dup2(copy, number)
    os.closerange(len(wanted), max(map(int, os.listdir("/dev/fd"))) + 1)
