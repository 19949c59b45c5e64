"""A child that waits before `exec` until its parent has recorded who it is."""

import fcntl
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, NoReturn

from bridge.model.processes import ProcessId
from bridge.system.identity import identify

NOT_LAUNCHED = "phanes-bridge: not launched: "
"""Opens the child's stderr when the program never ran."""

_GATE_FD = 3
_HANDED_DOWN = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE, signal.SIGXFSZ)


class Streams(NamedTuple):
    """Files, never pipes, so that the program finishes even if nobody is there to read."""

    stdin: str
    stdout: str
    stderr: str


class HeldProcess:
    """It runs its program after `release`, and exits instead if we die first.

    For as long as it lives, `locks.is_held` is true of its standard output.
    """

    def __init__(self, process: ProcessId, gate: int) -> None:
        self.process = process
        self._gate = gate

    def release(self) -> None:
        with suppress(BrokenPipeError):  # it was killed meanwhile, and is settled like any other
            os.write(self._gate, b"!")
        os.close(self._gate)


def hold(argv: Sequence[str], env: Mapping[str, str], cwd: str, streams: Streams) -> HeldProcess:
    with (
        open(streams.stdin, "rb") as stdin,
        open(streams.stdout, "ab") as stdout,
        open(streams.stderr, "ab") as stderr,
    ):
        # The program keeps this lock, which shows that it lives to those who can't see its pid.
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
