"""Notices that another `PermissionRequest` hook has decided the call that ours asks about.

`claude` runs all such hooks at once and obeys the first answer, but tells the others nothing. Two
things show that it has gone on: the call's result in the transcript, and a shell that runs it.
"""

import re
import time

from bridge.claude.transcript import entries
from bridge.claude.transcript.recent_calls import RecentCall, recent_calls
from bridge.model.processes import ProcessId
from bridge.model.tool_calls import Call
from bridge.store.rows import Invocation
from bridge.system import identity

_TRANSCRIPT_LAG_S = 1.0
_POLL_S = 0.03


class AskedCall:
    """The call that a hook was asked about. The question has no id, so it is found by its text."""

    def __init__(
        self, invocation: Invocation, claude: ProcessId, call: Call, in_subagent: bool
    ) -> None:
        self._invocation, self._claude, self._in_subagent = invocation, claude, in_subagent
        self._tool, self._subject = call.tool, entries.tool_subject({"input": call.input})
        self._caught_up_at = time.monotonic() + _TRANSCRIPT_LAG_S
        self._ids: set[str] = set()
        self._sizes: list[int] = []
        self._calls: list[RecentCall] = []

    def still_waits(self) -> bool:
        """Find the call in the transcript. Returns False if it has been decided already.

        An equal call with a result may be an earlier one, so the transcript gets time to catch up.
        """
        while True:
            is_caught_up, calls = time.monotonic() > self._caught_up_at, self._read()
            equal = [one for one in calls if one.subject == self._subject]
            # A `PreToolUse` hook may have rewritten the call, and then none is equal.
            if ids := {one.id for one in equal or calls if one.result is None}:
                self._ids = ids
                return not self._is_running(calls)
            if is_caught_up:
                return not equal
            time.sleep(_POLL_S)

    def has_gone_ahead(self) -> bool:
        """True if the call has a result, or is running. If that is not certain, it is False."""
        calls = self._read()
        if self._ids and self._ids <= {one.id for one in calls if one.result is not None}:
            return time.monotonic() > self._caught_up_at or not self.still_waits()
        return self._is_running(calls)

    def _is_running(self, calls: list[RecentCall]) -> bool:
        equal = [one for one in calls if one.subject == self._subject and one.result is None]
        if self._tool != "Bash" or len(equal) != 1:  # a shell may be that of an equal call
            return False
        wanted = _unquoted(f"eval {self._subject} && pwd")
        return any(wanted in _unquoted(one) for one in identity.later_commands(self._claude))

    def _read(self) -> list[RecentCall]:
        """Return the recent calls of this tool. A transcript is read again only if it has grown."""
        invocation = self._invocation
        own = entries.find_transcript(invocation.claude_home, invocation.session_id)
        starts = {own: invocation.transcript_from} if own else {}
        if own and self._in_subagent:
            starts = dict.fromkeys(entries.subagent_transcripts(own, invocation.started_at), 0)
        if (sizes := list(map(entries.size_of, starts))) != self._sizes:
            calls = (one for path, start in starts.items() for one in recent_calls(path, start))
            self._sizes, self._calls = sizes, [one for one in calls if one.tool == self._tool]
        return self._calls


def _unquoted(command: str) -> str:
    """Drop what `claude` adds when it wraps a command: quoting, and a redirection of its input."""
    return re.sub(r"""['"\\\s]""", "", command).replace("</dev/null", "")
