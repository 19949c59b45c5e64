"""The time and memory that one command takes."""

import json
import sys
from typing import NamedTuple

from benchmarks.rig import PROGRAM, Rig

# A child's peak starts at its parent's size, so the parent is a bare interpreter.
_METER = """
import json, os, sys, time
output = (os.POSIX_SPAWN_OPEN, 1, sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
actions = [output, (os.POSIX_SPAWN_DUP2, 1, 2)]
started = time.perf_counter()
pid = os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ, file_actions=actions)
_, status, used = os.wait4(pid, 0)
wall = time.perf_counter() - started
code = os.waitstatus_to_exitcode(status)
print(json.dumps([code, wall, used.ru_utime + used.ru_stime, used.ru_maxrss]))
"""
_PEAK_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


class Used(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    printed: bytes


def metered(rig: Rig, *args: str, at: str = "project", code: int = 0) -> Used:
    """Run a command of the bridge, which must exit with `code`."""
    output = rig.folder / "printed"
    report = rig.run(sys.executable, "-S", "-c", _METER, str(output), PROGRAM, *args, at=at)
    exited, wall_s, cpu_s, peak = json.loads(report)
    printed = output.read_bytes()
    if exited != code:
        raise RuntimeError(f"{args} exited {exited}: {printed[-2000:]!r}")
    return Used(wall_s, cpu_s, peak * _PEAK_UNIT_BYTES / 1e6, printed)
