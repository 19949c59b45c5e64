"""The entry point."""

import gc
import os
import sys
from contextlib import suppress
from typing import NoReturn

from bridge.system.detach import CAN_FORK

_ASKING_FOR_A_TURN = {"ask", "spawn", "resume"}


def main() -> NoReturn:
    gc.disable()  # a tenth of the start-up would go on collecting while the imports allocate
    if CAN_FORK and _ASKING_FOR_A_TURN & set(sys.argv[1:4]):
        from bridge.api.submit import expect_submission

        expect_submission()  # before click is imported, which the runner has no use for
    from bridge.cli.program import run_command

    try:
        code = run_command(sys.argv[1:])
    except BrokenPipeError:
        code = 1
    with suppress(OSError, AttributeError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code)  # nothing is left open, and an interpreter takes 10 ms to tidy up
