"""Starting a process that outlives its caller, and the caller's whole process tree.

A shell tool kills its descendants by walking down from itself, which `setsid` alone doesn't escape.
So there are two forks, and the process in between exits at once. A start returns only when it
has, and the new process keeps none of the caller's descriptors: `$(...)` waits for them all.
"""

import fcntl
import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NoReturn

# macOS system libraries, SQLite's among them, are not safe after a fork with no exec.
CAN_FORK = sys.platform == "linux"
PACKAGE_HOME = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
"""The folder from which a new interpreter can import this package."""

_BOOTSTRAP = """\
import os, runpy, sys
if os.fork(): os._exit(0)
_, home, module, *sys.argv[1:] = sys.argv
if home not in sys.path: sys.path.insert(0, home)
runpy.run_module(module, run_name="__main__")
"""


Main = Callable[[list[str]], None]


class Standby:
    """A detached copy of this process, which loads its code while we go on, and awaits its start.

    This process must have one thread and no open database. The copy leaves if we exit first.
    """

    def __init__(self, load: Callable[[], Main]) -> None:
        reader, self._orders = os.pipe()
        self._middle = os.fork()
        if self._middle == 0:
            _stand_by(load, reader)
        os.close(reader)

    def start(self, args: list[str], log: str) -> bool:
        """False if it has died."""
        try:
            os.write(self._orders, json.dumps([log, *args]).encode())
        except BrokenPipeError:
            return False
        finally:
            self.leave()
        return True

    def leave(self) -> None:
        """It exits, unless it has been started."""
        os.close(self._orders)
        with suppress(ChildProcessError):  # the caller ignores SIGCHLD
            os.waitpid(self._middle, 0)


def _stand_by(load: Callable[[], Main], orders_fd: int) -> NoReturn:
    try:
        os.setsid()
        if os.fork() == 0:
            os.chdir("/")
            nowhere = os.open(os.devnull, os.O_WRONLY)
            replace_descriptors(orders_fd, nowhere, nowhere)
            main = load()
            with open(0, "rb", closefd=False) as pipe:
                orders = pipe.read()
            if orders:
                log, *args = json.loads(orders)
                log_fd = _open_log(log)
                replace_descriptors(os.open(os.devnull, os.O_RDONLY), log_fd, log_fd)
                main(args)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(0)  # never back into the caller's code


def exec_detached(module: str, args: list[str], env: Mapping[str, str], log: str) -> None:
    """Run a module of this package in a new interpreter. Safe in a threaded program."""
    with open(_open_log(log), "ab") as output:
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


def _open_log(path: str) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
