"""One attempt to send one event to the `notify` command.

It runs as `python -m bridge.runner.notify_command ROOT EVENT HANDLE FAILED_SENDS`.
"""

import os
import sys
from contextlib import suppress

from bridge.lifecycle.publishing import known_secrets, notification_text
from bridge.model.results import LogEntry
from bridge.model.settings import Settings
from bridge.rules.masking import mask
from bridge.store.layout import sending_lock_path
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.store.rows import Event, Handle
from bridge.system import locks, shell
from bridge.util.formatting import duration, iso_utc
from bridge.util.json_output import json_line

MAX_TRIES = 3


def send(project: Project, event_id: int, sender_id: int, failed_before: int) -> None:
    """Send one event. Use the sending runner's settings, which may hold a fix to the command."""
    lock_file = sending_lock_path(project, event_id)
    if locks.acquire(lock_file) is None:
        return
    with Ledger(project) as ledger:
        event = ledger.event(event_id)
        if not event.unsent or event.failed_sends != failed_before:
            return  # another process has just tried
        handle, sender = ledger.handle(event.handle_id), ledger.handle(sender_id)
        settings = sender.settings if sender.settings.notify else handle.settings
        trouble = _run(ledger, settings, handle, event) if settings.notify else None
        failed = event.failed_sends + (trouble is not None)
        with ledger.write() as tx:
            again = trouble is not None and failed < MAX_TRIES
            tx.update(event, unsent=again, failed_sends=failed, trouble=trouble)
    if not again:
        with suppress(OSError):
            os.unlink(lock_file)


def _run(ledger: Ledger, settings: Settings, handle: Handle, event: Event) -> str | None:
    """Return why the command failed, or None. The event goes to its stdin, never into its text."""
    project, secrets = ledger.project, known_secrets(handle)
    text = notification_text(ledger, handle, event)
    entry = LogEntry(
        event.id, iso_utc(event.at), event.kind, project.root, handle.name, event.turn, text
    )
    given = b"".join(json_line(entry))
    command, limit = settings.notify or "", settings.notify_timeout
    try:
        exit_code, output = shell.capture(command, project.root, os.environ, given, limit)
    except TimeoutError:
        return f"it did not end within {duration(limit)}"
    except OSError as error:
        return f"it could not be started: {error}"
    return f"it {shell.describe_exit(exit_code, mask(output, secrets))}" if exit_code else None


if __name__ == "__main__":
    send(Project(sys.argv[1]), *map(int, sys.argv[2:]))
