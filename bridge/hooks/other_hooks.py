"""Notices that another `PermissionRequest` hook has decided the call that ours asks about.

`claude` runs all such hooks at once and obeys the first answer, but tells the others nothing. Two
things show that it has gone on: the call's result in the transcript, and a shell that runs it.
"""

import re
import time
from collections.abc import Sequence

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
        self,
        invocation: Invocation,
        claude: ProcessId,
        call: Call,
        in_subagent: bool,
        asked_before: Sequence[Call],
    ) -> None:
        self._invocation, self._claude, self._in_subagent = invocation, claude, in_subagent
        self._tool, self._subject = call.tool, _subject_of(call)
        self._equal_before = sum(
            (one.tool, _subject_of(one)) == (self._tool, self._subject) for one in asked_before
        )
        self._caught_up_at = time.monotonic() + _TRANSCRIPT_LAG_S
        self._seen_unfinished: set[str] = set()
        self._sizes: list[int] = []
        self._calls: list[RecentCall] = []

    def has_gone_ahead(self) -> bool:
        """True if the call has a result, or is running. If that is not certain, it is False.

        A result may be that of an earlier call, so at first the transcript gets time to catch up.
        """
        while True:
            is_caught_up, calls = time.monotonic() > self._caught_up_at, self._candidates()
            if any(one.result is None for one in calls):
                return self._is_running(calls)
            if is_caught_up:
                return bool(calls)
            time.sleep(_POLL_S)

    def _candidates(self) -> list[RecentCall]:
        """Return the transcript's calls that may be this one, or none if it is not there yet."""
        calls = self._read()
        if equal := [one for one in calls if one.subject == self._subject]:
            return equal if len(equal) > self._equal_before else []
        # A `PreToolUse` hook may have rewritten the call, and then none is equal.
        self._seen_unfinished |= {one.id for one in calls if one.result is None}
        return [one for one in calls if one.id in self._seen_unfinished]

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


def _subject_of(call: Call) -> str:
    return entries.tool_subject({"input": call.input})


def _unquoted(command: str) -> str:
    """Drop what `claude` adds when it wraps a command: quoting, and a redirection of its input."""
    return re.sub(r"""['"\\\s]""", "", command).replace("</dev/null", "")
