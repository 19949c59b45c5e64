"""Keeps apart the Claude Code sessions that call the bridge in one project.

A session is known by its `claude` process, so its claim on a handle ends when that process does.
A person's shell is no session: it claims nothing, and it reaches everything.
"""

from bridge.callers.caller import Caller
from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused
from bridge.model.processes import ProcessId
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn
from bridge.system import identity


def session_of(caller: Caller) -> ProcessId | None:
    """Return the `claude` process whose shell tool runs this command, if there is one."""
    pid = caller.env.get("CLAUDE_PID", "")
    return identity.identify(int(pid)) if pid.isdecimal() and len(pid) < 10 else None


def is_elsewhere(owner: ProcessId | None, caller: Caller) -> bool:
    """True if `owner` is a session that still runs, and the caller is not in it."""
    if owner is None or not identity.is_alive(owner):
        return False
    own = session_of(caller)
    return own is None or own.pid != owner.pid


def is_off_limits(owner: ProcessId | None, caller: Caller) -> bool:
    """True if the caller is one session, and `owner` is another that still runs."""
    return session_of(caller) is not None and is_elsewhere(owner, caller)


def asker_of(ledger: Reader, turn: Turn) -> ProcessId | None:
    """Return the session that expects the turn's answer."""
    if turn.asker and identity.is_alive(turn.asker):
        return turn.asker
    return ledger.handle(turn.handle_id).owner


def own_handles(caller: Caller, handles: list[Handle]) -> list[Handle]:
    """Return the handles that `--all` covers for this caller."""
    return [handle for handle in handles if not is_off_limits(handle.owner, caller)]


def own_turns(caller: Caller, ledger: Reader, turns: list[Turn]) -> list[Turn]:
    """Return the turns that a `wait` with no name covers for this caller."""
    if session_of(caller) is None:
        return turns
    return [turn for turn in turns if not is_elsewhere(asker_of(ledger, turn), caller)]


def check_name_is_free(caller: Caller, ledger: Reader, name: str) -> None:
    """Refuse the name of another session's handle that is open or has an uncollected answer."""
    handle = ledger.find_handle(name)
    if handle is None or handle.owner is None or not is_off_limits(handle.owner, caller):
        return
    if handle.closed_at is None or ledger.undelivered(handle.id):
        message = f"{name} works for another Claude Code session (pid {handle.owner.pid})"
        raise Refused(ErrorCode.NAME_IN_USE, message, "give your own worker another name")


def claim(tx: Transaction, caller: Caller, turn: Turn) -> Turn:
    """Give the caller's session a turn and its handle, unless another running session has them."""
    own, handle = session_of(caller), tx.handle(turn.handle_id)
    if own is None:
        return turn
    if not is_elsewhere(handle.owner, caller):
        tx.update(handle, owner=own)
    return turn if is_elsewhere(turn.asker, caller) else tx.update(turn, asker=own)
