"""`run` for both Python clients. `bridge.runs` loads on first use, since it needs pydantic."""

import threading

from bridge.callers.caller import Caller
from bridge.client.waiting import wait_bound
from bridge.model.options import AnyPath, Time
from bridge.model.tasks import RunResult


def run_task_file(
    caller: Caller,
    path: AnyPath,
    name: str | None,
    dry_run: bool,
    retry: bool,
    wait_for: Time | None,
    cancelled: threading.Event | None = None,
) -> RunResult:
    from bridge.runs.context import Watcher
    from bridge.runs.preflight import validated
    from bridge.runs.run import as_planned, run

    class Cancellable(Watcher):
        def wants_stop(self) -> bool:
            return cancelled is not None and cancelled.is_set()

    if dry_run:
        return as_planned(validated(caller, path, name))
    return run(caller, path, name, retry, wait_bound(wait_for), Cancellable())
