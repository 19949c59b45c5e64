"""Running a user's shell command, with its output in a capped log."""

import math
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import IO

from bridge.system.capped_log import MAX_LOG_BYTES, cap_log
from bridge.system.python_command import python_command
from bridge.util.atomic_write import write_whole

_POLL_S = 0.05
_QUOTED_CHARS = 1000


def run(
    command: str,
    log: str,
    cwd: str | None = None,
    env: Mapping[str, str] | None = None,
    stdin: IO[bytes] | int = subprocess.DEVNULL,
    limit_s: float = math.inf,
) -> int:
    """Run the command, append all its output to `log`, and return its exit code.

    After `limit_s` seconds, this kills the command's process group and raises TimeoutError.
    """
    with subprocess.Popen(
        command,
        shell=True,
        cwd=cwd,
        env=env,
        start_new_session=True,
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as shell:
        try:
            for output in _output_of(shell, time.monotonic() + limit_s):
                # A full disk loses output, but must not break the command's pipe.
                with suppress(OSError):
                    with open(log, "ab") as file:
                        file.write(output)
                    cap_log(log)
        finally:
            if shell.poll() is None:
                os.killpg(shell.pid, signal.SIGKILL)
    return shell.returncode


def _output_of(shell: subprocess.Popen[bytes], deadline: float) -> Iterator[bytes]:
    """Yield output until the shell exits. A server that it leaves may keep the pipe open."""
    assert shell.stdout
    pipe = shell.stdout.fileno()
    while time.monotonic() < deadline:
        has_exited = shell.poll() is not None
        if select.select([pipe], [], [], 0 if has_exited else _POLL_S)[0]:
            if output := os.read(pipe, MAX_LOG_BYTES):
                yield output
            else:
                with suppress(subprocess.TimeoutExpired):
                    shell.wait(_POLL_S)
        if has_exited:
            return
    raise TimeoutError


def capture(
    command: str, cwd: str, env: Mapping[str, str], given: bytes = b"", limit_s: float = math.inf
) -> tuple[int, str]:
    """Run the command with `given` as its input. Return its exit code and its newest output."""
    import tempfile

    with (
        tempfile.TemporaryFile() as stdin,
        tempfile.NamedTemporaryFile("r", errors="replace") as log,
    ):
        stdin.write(given)
        stdin.seek(0)
        exit_code = run(command, log.name, cwd, env, stdin, limit_s)
        return exit_code, log.read()


def describe_exit(exit_code: int, output: str) -> str:
    """Say in one line how a command ended. Mask `output` first, because this cuts it."""
    return f"exited {exit_code}: {' '.join(output.split())[-_QUOTED_CHARS:]}".removesuffix(": ")


def monitor_command(log: str, exit_code_file: str) -> list[str]:
    """Return a program that runs the shell command on its standard input, and saves its exit code.

    Only a parent learns an exit code, and a runner may die. So a supervised command gets this
    small parent of its own, which also keeps its log capped while there is no runner.
    """
    code = "from bridge.system.shell import monitor; monitor()"
    return [*python_command(code, isolated=True), log, exit_code_file]


def monitor() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # whoever ends us also ends the command, gently
    cwd, folder = os.getcwd(), os.path.dirname(sys.argv[1])
    log, exit_code_file = (os.path.relpath(path, folder) for path in sys.argv[1:])
    os.chdir(folder)  # relative paths stay right if the project is renamed meanwhile
    exit_code = run(os.fsdecode(sys.stdin.buffer.read()), log, cwd)
    write_whole(os.path.join(os.curdir, exit_code_file), str(exit_code).encode(), durable=False)
    os._exit(0)  # Python's own exit would take every module apart, while the turn waits.
