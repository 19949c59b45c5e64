"""Fails a turn that answered without the permission to write a file that it tried to write.

Such a worker often says that it is done. A call that was forbidden on purpose only warns, and so
does any other tool: a reviewer that could not run the tests has still reviewed.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from bridge.claude.launch.permissions import remedy
from bridge.claude.outcome.denials import Cause, Denial
from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.model.hints import advise
from bridge.model.states import RequestState
from bridge.model.tool_calls import identity_of, written_file
from bridge.store.rows import Handle, Request
from bridge.util.text import one_line

_ASK_FIRST = ("--approvals",)


def with_decisions(denials: Sequence[Denial], requests: Sequence[Request]) -> list[Denial]:
    """Correct the cause of each call that asked for approval. Only the caller's `deny` forbids."""
    causes = {
        one.identity: Cause.FORBIDDEN if one.state is RequestState.DENIED else Cause.NOT_ALLOWED
        for one in requests
    }
    return [one._replace(cause=causes.get(identity_of(one.call), one.cause)) for one in denials]


def options_to_allow(denials: Sequence[Denial]) -> tuple[str, ...]:
    """Return the options of `set` that let the worker make the calls that were not forbidden."""
    if any(one.cause is Cause.NOT_APPROVED for one in denials):
        return _ASK_FIRST
    return remedy([one.call for one in denials if one.cause is Cause.NOT_ALLOWED])


def permission_fault(handle: Handle, denials: Sequence[Denial], started_at: float) -> Fault | None:
    """Return a fault if a file tool lacked a permission, and nothing has written its file since."""
    cwd = handle.profile.cwd
    unwritten = {
        path: denial
        for denial in denials
        if denial.cause is not Cause.FORBIDDEN and (file := written_file(denial.call))
        if not _changed_since(path := os.path.join(cwd, file), denial.at or started_at)
    }
    if not unwritten:
        return None
    options = options_to_allow(denials)
    if options == _ASK_FIRST:  # there is no short list of rules for all that was denied
        options = options_to_allow(list(unwritten.values()))
    # In a worktree the mode risks nothing of the caller's, and a rule would name a passing path.
    if (handle.worktree or options == _ASK_FIRST) and _are_plain_edits(unwritten, cwd):
        options = ("--permission-mode", "acceptEdits")
    files = one_line(", ".join(path.removeprefix(cwd + os.sep) for path in unwritten), 200)
    allow, retry = ["set", handle.name, *options], ["retry", handle.name]
    return Fault(
        ErrorCode.PERMISSION_MISSING,
        f"the worker lacked the permission to write {files}",
        hint=advise("to allow that, run {}, then {}", allow, retry),
    )


def _changed_since(path: str, moment: float) -> bool:
    try:
        return os.stat(path).st_ctime >= moment  # unlike the mtime, this also follows a `mv`
    except (OSError, ValueError):
        return False


def _are_plain_edits(unwritten: dict[str, Denial], cwd: str) -> bool:
    """True if the mode `acceptEdits` would allow all these writes."""
    return all(
        denial.cause is Cause.NOT_ALLOWED and Path(os.path.normpath(path)).is_relative_to(cwd)
        for path, denial in unwritten.items()
    )
