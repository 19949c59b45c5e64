"""The entry point."""

import gc
import os
import sys
from contextlib import suppress
from typing import NoReturn


def main() -> NoReturn:
    gc.disable()  # a tenth of the start-up would go on collecting while the imports allocate
    from bridge.cli.dispatch import run_command

    try:
        code = run_command(sys.argv[1:])
    except BrokenPipeError:
        code = 1
    with suppress(OSError, AttributeError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code)  # nothing is left open, and an interpreter takes 10 ms to tidy up
