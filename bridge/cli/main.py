"""The entry point of the `phanes-bridge` program."""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

_OBJECTS_PER_COLLECTION = 100_000
"""More than the imports make. They leave no garbage, so a collection among them is wasted."""


def main() -> NoReturn:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    exit_code = run()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):  # a failed write has been reported already
            stream.flush()
    # Python's own exit would take every module apart first. It would also try a failed write
    # again, and replace the exit code.
    os._exit(exit_code)


def run() -> int:
    """Run the command that `sys.argv` names, and return its exit code."""
    try:
        from bridge.cli.render import output
        from bridge.model.errors import BridgeError
        from bridge.system.support import require_supported

        try:
            require_supported()
        except BridgeError as error:
            output.error(error, as_json="--json" in sys.argv, project=None)
            return error.exit_code
        # The commands import fcntl, which Windows lacks, so they load only after that check.
        from bridge.cli.command_group import cli

        cli.main()
    except KeyboardInterrupt:  # during an import; `cli` handles any later one
        return 128 + signal.SIGINT
    except SystemExit as ending:
        return int(ending.code or 0)
