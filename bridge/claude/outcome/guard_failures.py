"""Recognises, in a transcript, a guard hook that broke and so let a call or a prompt through."""

import re

from bridge.claude.config.settings_files import GUARD_EVENTS
from bridge.claude.transcript.entries import Entry, field
from bridge.util.text import one_line

# Any other exit code may be the hook's own way to give a notice without blocking.
_NOT_STARTED = (126, 127)
_CRASHED = r"while executing hook command|Traceback \(most recent call|Cannot find module"


def guard_failure(attachment: Entry) -> str | None:
    """Return in words how a guard broke, or None if this attachment tells of no such thing."""
    kind, event = field(attachment, str, "type"), field(attachment, str, "hookEvent")
    stderr = field(attachment, str, "stderr").strip()
    if event not in GUARD_EVENTS:
        return None
    if kind == "hook_cancelled" and attachment.get("timedOut"):
        how = "timed out"
    elif kind == "hook_non_blocking_error" and (
        attachment.get("exitCode") in _NOT_STARTED or re.search(_CRASHED, stderr)
    ):
        last = stderr.rpartition("\n")[2].removeprefix("Failed with non-blocking status code: ")
        how = f"failed ({one_line(last, 200)})"
    else:
        return None
    command = one_line(field(attachment, str, "command"), 120)
    return f"the {event} hook `{command}` {how}, and claude went on without it"
