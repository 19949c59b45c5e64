"""A child process that waits before `exec`, until its parent has recorded its identity."""

import fcntl
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, NoReturn

from bridge.model.processes import ProcessId
from bridge.system.identity import identify

NOT_LAUNCHED = "phanes-bridge: not launched: "
"""The start of the child's stderr if its program never ran."""

_GATE_FD = 3
_HANDED_DOWN = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE, signal.SIGXFSZ)


class Streams(NamedTuple):
    """The paths of a program's streams. With files, it can finish even if nobody is reading."""

    stdin: str
    stdout: str
    stderr: str


class HeldProcess:
    """A child that runs its program after `release`, and exits instead if we die first.

    While the child lives, it holds a lock on the file of its standard output.
    """

    def __init__(self, process: ProcessId, gate: int) -> None:
        self.process = process
        self._gate = gate

    def release(self) -> None:
        with suppress(BrokenPipeError):  # the child was killed, and is settled as usual
            os.write(self._gate, b"!")
        os.close(self._gate)


def hold(argv: Sequence[str], env: Mapping[str, str], cwd: str, streams: Streams) -> HeldProcess:
    with (
        open(streams.stdin, "rb") as stdin,
        open(streams.stdout, "ab") as stdout,
        open(streams.stderr, "ab") as stderr,
    ):
        # This lock shows that the program lives, to processes that can't see its pid.
        with suppress(OSError):
            fcntl.flock(stdout, fcntl.LOCK_EX | fcntl.LOCK_NB)
        reader, writer = os.pipe()
        if (pid := os.fork()) == 0:
            files = stdin.fileno(), stdout.fileno(), stderr.fileno()
            _wait_then_exec(argv, env, cwd, (*files, reader))
    os.close(reader)
    if (process := identify(pid)) is None:
        os.close(writer)
        raise ChildProcessError("the new process died at once")
    return HeldProcess(process, writer)


def reap() -> None:
    """Collect the children that have exited, so that none lingers as a zombie."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _wait_then_exec(
    argv: Sequence[str], env: Mapping[str, str], cwd: str, descriptors: tuple[int, ...]
) -> NoReturn:
    try:
        # This also closes our copies of the runner's lock and of the gate's other end.
        _replace_descriptors(*descriptors)
        os.setsid()
        # An ignored or blocked signal survives `exec`, and would make the worker deaf to `stop`.
        for number in _HANDED_DOWN:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        if not os.read(_GATE_FD, 1):
            raise ChildProcessError("its runner died first")
        os.close(_GATE_FD)
        os.chdir(cwd)
        os.execve(argv[0], list(argv), env)
    except OSError as error:
        os.write(2, f"{NOT_LAUNCHED}{error}\n".encode(errors="replace"))
    finally:
        os._exit(127)


def _replace_descriptors(*wanted: int) -> None:
    """Make these descriptors 0, 1, 2 and so on, and close every other."""
    # Copy them out of the way first, since one of them may already have another's number.
    copies = [fcntl.fcntl(fd, fcntl.F_DUPFD, len(wanted)) for fd in wanted]
    for number, copy in enumerate(copies):
        os.dup2(copy, number)
    os.closerange(len(wanted), max(map(int, os.listdir("/dev/fd"))) + 1)
