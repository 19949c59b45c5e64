"""Reads which tool calls a turn was denied, in its last try and in the tries that broke off."""

import os
from collections.abc import Iterator
from contextlib import suppress

from bridge.claude.outcome.denials import Cause, Denial, denials_of
from bridge.claude.outcome.result import Result, read_result
from bridge.claude.transcript.entries import Entry, find_transcript, subagent_transcripts
from bridge.claude.transcript.token_usage import entries_in
from bridge.invocation.missing_permission import with_decisions
from bridge.invocation.worktree_guards import main_checkout_of
from bridge.store import paging
from bridge.store.layout import invocation_files
from bridge.store.project import Project
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Invocation


def of_invocation(
    ledger: Reader, handle: Handle, invocation: Invocation, result: Result | None
) -> list[Denial]:
    denials = denials_of(result, _all_entries(invocation))
    denials = with_decisions(denials, ledger.requests_of(invocation)) if denials else []
    dated = [one._replace(at=one.at or invocation.started_at) for one in denials]
    return _with_guarded(ledger.project, handle, dated)


def of_earlier_tries(ledger: Reader, handle: Handle, invocation: Invocation) -> list[Denial]:
    """Return what was denied in the turn's tries since its last answer, of which nobody was told.

    The worker remembers such a denial, and need not make the call again before it answers.
    """
    if not (invocation.turn and ledger.turn(handle.id, invocation.turn).denied):
        return []
    denials: list[Denial] = []
    extent = paging.Extent(handle.name, invocation.turn)
    for earlier in paging.invocations(ledger, extent, newest_first=True):
        if earlier.outcome == "done":
            break
        if earlier.id < invocation.id:
            result = None
            with suppress(MemoryError, RecursionError, OSError):  # the transcript has the calls too
                result = read_result(invocation_files(ledger, earlier).stdout)
            denials[:0] = of_invocation(ledger, handle, earlier, result)
    return denials


def _all_entries(invocation: Invocation) -> Iterator[Entry]:
    """Yield what the invocation added to its session's transcript, and to its subagents'."""
    transcript = find_transcript(invocation.claude_home, invocation.session_id)
    yield from entries_in(transcript, invocation.transcript_from, None, invocation.own_since)
    for path in subagent_transcripts(transcript, invocation.started_at) if transcript else ():
        yield from entries_in(path, 0, None, invocation.started_at)


def _with_guarded(project: Project, handle: Handle, denials: list[Denial]) -> list[Denial]:
    """Mark each write to the main checkout as forbidden, so that no hint offers to allow it."""
    checkout = main_checkout_of(project, handle, os.environ) if denials else None
    return [
        one._replace(cause=Cause.FORBIDDEN)
        if checkout and checkout.forbids_call(one.call, handle.profile.cwd)
        else one
        for one in denials
    ]
