"""Running a call, and turning every failure into two lines and an exit code."""

from contextlib import suppress

from bridge.cli.context import given
from bridge.cli.render import output
from bridge.model.codes import ErrorCode
from bridge.model.errors import BridgeError
from bridge.model.hints import advise
from bridge.system.support import require_supported

_INTERRUPTED = 130


def run_command(args: list[str]) -> int:
    try:
        require_supported()
        from bridge.cli import command_group

        return command_group.run(args)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BridgeError as failure:
        error = failure
    except BrokenPipeError:
        raise
    except OSError as fault:
        from bridge.store.faults import file_fault

        error = file_fault(fault)
    except Exception as bug:
        message = f"internal error: {type(bug).__name__}: {bug}"
        error = BridgeError(
            ErrorCode.INTERNAL, message, advise("run {}, and report this", ["doctor"])
        )
    as_json = "--json" in args[: args.index("--") if "--" in args else None]
    try:
        output.error(error, as_json, given.project)
    except OSError:  # the output itself is what failed
        with suppress(OSError):
            output.error(error, False, given.project)
    return error.exit_code
