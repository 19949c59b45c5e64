"""Finds the handle behind what `ps` shows: a pid, or a session's id."""

import re
from collections.abc import Iterator

from bridge.store.config import MARKER_VARIABLE
from bridge.store.reader import Reader
from bridge.system import identity

_SESSION_ID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"


def is_pid_or_session(text: str) -> bool:
    return bool(re.fullmatch(rf"[0-9]{{1,9}}|{_SESSION_ID}", text))


def handle_ids(ledger: Reader, pid_or_session: str) -> Iterator[int]:
    """Yield the handle of a session, or of a runner, a `claude` or a process that it started."""
    if not pid_or_session.isdecimal():
        if invocation := ledger.find_session(pid_or_session.lower()):
            yield invocation.handle_id
        return
    owners = [(one.identity, one.handle_id) for one in ledger.running_processes()]
    owners += [(one.runner, one.id) for one in ledger.handles() if one.runner]
    living = {owner.pid: handle_id for owner, handle_id in owners if identity.is_alive(owner)}
    for process in identity.ancestry(int(pid_or_session)):
        marker = identity.environment_of(process).get(MARKER_VARIABLE)
        origin = ledger.find_process(marker) if marker else None
        if handle_id := origin.handle_id if origin else living.get(process.pid):
            yield handle_id
            return
