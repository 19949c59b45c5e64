"""The entry point of the `phanes-bridge` program."""

import signal
import sys
from contextlib import suppress

from bridge.cli.render import output
from bridge.model.errors import BridgeError
from bridge.system.support import require_supported


def main() -> None:
    try:
        require_supported()
    except BridgeError as error:
        output.error(error, as_json="--json" in sys.argv, project=None)
        sys.exit(error.exit_code)
    try:
        # The commands import fcntl, which Windows lacks, so they load only after that check.
        from bridge.cli.command_group import cli

        cli.main()
    except KeyboardInterrupt:  # during the import; `cli` handles any later one
        sys.exit(128 + signal.SIGINT)
    finally:
        # A failed write has been reported already. Python would try it again as it exits, and
        # would replace the exit code.
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:
                with suppress(OSError):
                    stream.close()
