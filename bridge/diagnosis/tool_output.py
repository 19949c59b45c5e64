"""Finds the end of what a worker's tool has printed, while it runs or after it has failed."""

from collections.abc import Sequence
from contextlib import suppress

from bridge.claude.transcript import entries
from bridge.claude.transcript.recent_calls import recent_calls
from bridge.store.files import read_end
from bridge.store.reader import Reader
from bridge.store.rows import Invocation
from bridge.system.measuring import ProcessFacts, open_files

_END_CHARS = 8000
# What `claude` gives the model in place of a result, when a stop or a time limit ends the call.
_CUT_SHORT = "The user doesn't want to proceed with this tool use."


def of_running_tool(processes: Sequence[ProcessFacts]) -> str:
    """Return the end of what a running command has printed, or "" if that can't be found.

    `claude` sends the output to a file in a folder `tasks`, which the command's shell has open.
    """
    for process in processes:
        for path in open_files(process.pid):
            if path.endswith(".output") and "/tasks/" in path:
                with suppress(OSError):
                    return read_end(path, _END_CHARS)
    return ""


def of_failed_tool(ledger: Reader, invocation: Invocation, subagent: str | None = None) -> str:
    """Return the end of the last call's error, or "" if that call did not fail.

    `subagent` is the transcript to read in place of the worker's own.
    """
    if subagent:
        last = next(recent_calls(subagent, 0), None)
    elif own := entries.find_transcript(invocation.claude_home, invocation.session_id):
        end = invocation.transcript_end(ledger.next_invocation(invocation))
        last = next(recent_calls(own, invocation.transcript_from, end), None)
    else:
        return ""
    failed = last and last.result and last.result.get("is_error") and last.result
    text = entries.result_text(failed) if failed else ""
    return "" if text.startswith(_CUT_SHORT) else text[-_END_CHARS:]
