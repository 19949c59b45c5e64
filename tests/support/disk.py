"""A project on a small disk, in a mount namespace that ends with the test."""

import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.workspace import until


@contextmanager
def small_disk(bridge, megabytes=4):
    """The project as commands in that namespace see it. `outside` is its path for the test."""
    mount = f'mount -t tmpfs -o size={megabytes}m disk "$0" && echo && read -r _'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        ["unshare", "--mount", "sh", "-c", mount, bridge.root], **pipes
    ) as holder:
        assert holder.stdout.readline()
        project = bridge.at(bridge.root)
        enter = ["nsenter", f"--target={holder.pid}", "--mount", "env", f"--chdir={bridge.root}"]
        project.program = [*enter, *bridge.program]
        project.outside = Path(f"/proc/{holder.pid}/root{bridge.root}")
        try:
            yield project
        finally:
            (project.outside / "filler").unlink(missing_ok=True)
            project.close()


@contextmanager
def runner_suspended(bridge, handle):
    """A runner keeps replacing a file, which frees room and upsets a walk of the project."""
    runner = psutil.Process(bridge.status(handle)["runner_pid"])
    runner.suspend()
    try:
        until(lambda: runner.status() == psutil.STATUS_STOPPED)
        yield
    finally:
        runner.resume()


def fill(project):
    with suppress(OSError), open(project.outside / "filler", "ab", buffering=0) as filler:
        while True:
            filler.write(b"x" * 65536)
