"""Running a call, and turning every failure into two lines and an exit code."""

import os
from contextlib import suppress

from bridge.cli.call import given
from bridge.cli.render import output
from bridge.model.codes import ErrorCode
from bridge.model.errors import BridgeError
from bridge.model.hints import advise
from bridge.system.support import require_supported

_ASKING_FOR_A_TURN = {"ask", "spawn", "resume"}
_INTERRUPTED = 130


def run_command(args: list[str]) -> int:
    try:
        require_supported()
        return _run(args)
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


def _run(args: list[str]) -> int:
    asks_for_a_turn = _ASKING_FOR_A_TURN & set(args[:3])  # `--project DIR` may come first
    if asks_for_a_turn and not os.environ.get("_PHANES_BRIDGE_COMPLETE"):
        from bridge.api.turns.submit import expect_submission

        expect_submission()
        from bridge.cli import shortcut

        if (code := shortcut.run(args)) is not None:
            return code
    from bridge.cli import program

    return program.run(args)
