"""Starting the `notify` command for the events that are due.

Each event gets a short process of its own, so that a slow command delays nothing.
"""

import os
from contextlib import suppress

from bridge.store.config import MARKER_VARIABLE
from bridge.store.layout import HandleFiles, sending_lock_path
from bridge.store.ledger import Ledger
from bridge.system import detach, locks


class Notifier:
    """Starts one attempt for each unsent event of the project, whichever runner left it."""

    def __init__(self, ledger: Ledger, handle_id: int) -> None:
        self._ledger, self._handle_id = ledger, handle_id
        self._tried: set[int] = set()

    def send_due(self) -> None:
        project = self._ledger.project
        for event in self._ledger.unsent():
            if event.id in self._tried or locks.is_held(sending_lock_path(project, event.id)):
                continue
            self._tried.add(event.id)
            log = HandleFiles(project, self._ledger.handle(self._handle_id)).runner_log
            env = {**os.environ, MARKER_VARIABLE: "notify"}
            args = [project.root, str(event.id), str(self._handle_id), str(event.failed_sends)]
            with suppress(OSError):
                detach.exec_detached("bridge.runner.notify_command", args, env, log)
