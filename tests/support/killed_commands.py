"""Run a command of an in-process project in a forked child, and kill that child in mid-command."""

import itertools
import os
import re
import sys
import traceback
from contextlib import suppress

from tests.support import seams

_CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir")
_UNIMPORTANT = re.compile(r"/git/(scratch|staging|snapshots)\b|/git(/objects)?$")


def run_killed(project, args, step, how):
    """Send the signal `how` before that change to the disk or that printed line, counted from 0.

    Return whether the child was killed, and what it had printed by then.
    """
    printed = project.home / "printed"
    printed.write_text("")
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, -how), printed.read_text()
        return code != 0, printed.read_text()
    steps = itertools.count()

    def take_step():
        if next(steps) == step:
            streams = (sys.stdout, sys.stderr)
            printed.write_bytes(b"".join(os.pread(one.fileno(), 2**20, 0) for one in streams))
            os.kill(os.getpid(), how)

    def audit(event, arguments):
        if event in _CHANGES and _matters(event, *arguments):
            take_step()

    try:
        sys.addaudithook(audit)
        with seams.before_each_line(take_step):
            done = seams.run_command_line(args, project.env, project.root)
        printed.write_text(done.stdout + done.stderr)
        os._exit(0)
    except BaseException:
        with suppress(OSError):
            printed.write_text(traceback.format_exc())
    finally:
        os._exit(1)


def _matters(event, path, *others):
    """False for work on temporary files, which would take up most of the steps."""
    path = os.fsdecode(others[0] if event == "os.rename" else path)
    is_idle = event == "os.mkdir" and os.path.isdir(path)
    return "/project/" in path and not is_idle and not _UNIMPORTANT.search(path)
