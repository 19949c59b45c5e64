"""Running a user's shell command within a time limit."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from bridge.util.formatting import duration

_SAID_BYTES = 1000
_POLL_S = 0.02


def run(
    command: str,
    cwd: str,
    env: Mapping[str, str],
    limit_s: float,
    given: bytes = b"",
    wanted: Callable[[], bool] = lambda: True,
) -> str | None:
    """Why it failed, or None if it did not. `given` is its standard input.

    It is ended early once it is no longer `wanted`.
    """
    # Files: a pipe would be held open by any server that the command leaves behind.
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as output:
        stdin.write(given)
        stdin.seek(0)
        try:
            process = subprocess.Popen(
                command,
                shell=True,
                cwd=cwd,
                env=env,
                start_new_session=True,
                stdin=stdin,
                stdout=output,
                stderr=output,
            )
        except OSError as error:
            return f"it could not be started: {error}"
        deadline = time.monotonic() + limit_s
        while process.poll() is None and time.monotonic() < deadline and wanted():
            time.sleep(_POLL_S)
        if (code := process.poll()) is None:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return f"it did not end within {duration(limit_s)}"
        output.seek(max(output.seek(0, os.SEEK_END) - _SAID_BYTES, 0))
        said = " ".join(output.read().decode(errors="replace").split())
    return f"it exited {code}: {said}".removesuffix(": ") if code else None
