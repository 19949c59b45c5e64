"""Starting a process that outlives its caller and the caller's whole process tree.

A shell tool kills its descendants by walking down from itself, which `setsid` alone doesn't escape.
So the new interpreter forks, and its parent half exits at once. The new process keeps none of the
caller's descriptors, because `$(...)` would wait for all of them to close.
"""

import os
import subprocess
from collections.abc import Mapping

from bridge.system.python_command import python_command
from bridge.util.git_variables import without_repository

_FORK_AND_RUN = (
    "import os, runpy; os.fork() and os._exit(0); "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__')"
)


def exec_detached(module: str, args: list[str], env: Mapping[str, str], log: str) -> None:
    """Run one of our modules in a detached interpreter. This is safe in a threaded program."""
    with open(log, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
        subprocess.run(
            [*python_command(_FORK_AND_RUN, isolated=False), module, *args],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd="/",
            env=without_repository(env),
            start_new_session=True,
        )
