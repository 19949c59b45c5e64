"""What in a project needs a person."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from bridge.diagnosis.assessment import Assessment, assess
from bridge.diagnosis.snapshot import Snapshot, take_snapshot
from bridge.invocation import budget
from bridge.rules.endings import RAISE_PROJECT_BUDGET
from bridge.rules.figures import plural
from bridge.rules.hints import Hint, advise, to_run
from bridge.rules.settings import Settings
from bridge.rules.states import Activity
from bridge.rules.values import plain
from bridge.store.ledger import Ledger

_KINDS = {
    Activity.AWAITING_APPROVAL: "approval",
    Activity.LOOPING: "looping",
    Activity.USAGE_LIMITED: "usage_limit",
    Activity.SUSPENDED: "stalled",
}


class Problem(NamedTuple):
    """The fields are the keys of its JSON."""

    project: str
    handle: str | None
    kind: str
    text: str
    hint: str

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


def problems(ledger: Ledger, settings: Settings, name: str | None = None) -> Iterator[Problem]:
    """Of that handle, or of the whole project."""
    project = ledger.project

    def problem(handle: str | None, kind: str, text: str, hint: Hint) -> Problem:
        return Problem(project.root, handle, kind, text, project.worded(hint))

    for handle in (one for one in ledger.handles() if name in (None, one.name)):
        snapshot = take_snapshot(ledger, handle.id)
        assessment = assess(ledger, snapshot)
        if kind := _kind_of(snapshot, assessment):
            text = f"{snapshot.ref} is {assessment.phrase}"
            yield problem(handle.name, kind, text, to_run("why", handle.name))
    for turn in ledger.uncollected_failures():
        handle = ledger.handle(turn.handle_id)
        if name in (None, handle.name) and turn.error:
            ref = f"{handle.name}#{turn.number}"
            yield problem(
                handle.name,
                "failed",
                f"{ref} {turn.error.ending(turn.state)}",
                to_run("result", ref),
            )
    if name is None and (message := budget.used_up(ledger, settings)):
        yield problem(None, "budget", message, Hint(RAISE_PROJECT_BUDGET))
    if name is None and (unsent := ledger.unsent()):
        text = f"the notify command has not had {plural(len(unsent), 'event')}"
        yield problem(
            None,
            "unsent",
            text,
            advise("run {}; the next turn's runner sends them", ["logs", "-n", "20"]),
        )


def _kind_of(snapshot: Snapshot, assessment: Assessment) -> str | None:
    if assessment.activity in _KINDS:
        return _KINDS[assessment.activity]
    too_quiet = (assessment.quiet_s or 0.0) >= snapshot.handle.settings.stall_after
    if too_quiet and (snapshot.invocation or assessment.needs_runner):
        return "stalled"
    return None
