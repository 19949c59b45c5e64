"""Finds the problems in a project that need a person, such as a stalled or failed turn."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from bridge.diagnosis import shared_failures
from bridge.diagnosis.activity import Assessment, assess
from bridge.diagnosis.handle_view import HandleView, read_handle_view
from bridge.invocation import budget
from bridge.model.hints import Hint, advise, to_run
from bridge.model.settings import Settings
from bridge.model.states import Activity
from bridge.rules.ending_hints import RAISE_PROJECT_BUDGET
from bridge.rules.masking import mask
from bridge.store.layout import sending_lock_path
from bridge.store.ledger import Ledger
from bridge.system import locks
from bridge.util.formatting import duration, plural
from bridge.util.values import plain

_ALARMING = {
    Activity.AWAITING_APPROVAL: "approval",
    Activity.LOOPING: "looping",
    Activity.USAGE_LIMITED: "usage_limit",
    Activity.SUSPENDED: "stalled",
}
"""The activities that need a person, each with its kind of problem."""


class Problem(NamedTuple):
    """Something that needs a person. The fields are the keys of its JSON."""

    project: str
    handle: str | None
    kind: str
    text: str
    hint: str
    handles: tuple[str, ...] = ()
    """The handles that share the problem, if there are several. `handle` is the first."""

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


def problems(ledger: Ledger, settings: Settings, name: str | None = None) -> Iterator[Problem]:
    """Yield the problems of the named handle, or of the whole project if `name` is None."""
    project = ledger.project

    def problem(handle: str | None, kind: str, text: str, hint: Hint) -> Problem:
        return Problem(project.root, handle, kind, text, project.worded(hint))

    limited = []
    for handle in (one for one in ledger.handles() if name in (None, one.name)):
        view = read_handle_view(ledger, handle.id)
        assessment = assess(ledger, view)
        if kind := trouble_of(view, assessment):
            text = f"{view.ref} is {assessment.phrase}"
            if assessment.activity not in _ALARMING:
                text += f"; it has been quiet for {duration(assessment.quiet_s or 0)}"
            found = problem(handle.name, kind, text, to_run("why", handle.name))
            if assessment.activity is Activity.USAGE_LIMITED:
                limited.append(found)
            else:
                yield found
    if len(limited) > 1:
        text = f"{limited[0].text}, with {plural(len(limited) - 1, 'other handle')}"
        yield limited[0]._replace(text=text, handles=tuple(one.handle or "" for one in limited))
    else:
        yield from limited
    failures = ledger.uncollected_failures()
    owners = {turn.id: ledger.handle(turn.handle_id).name for turn in failures}
    for group in shared_failures.by_cause([t for t in failures if name in (None, owners[t.id])]):
        turn, names = group[0], tuple(dict.fromkeys(owners[one.id] for one in group))
        if len(group) > 1:
            shared = problem(names[0], "failed", *shared_failures.summary(group, names))
            yield shared._replace(handles=names)
        elif turn.error:
            ref = f"{names[0]}#{turn.number}"
            secrets = ledger.handle(turn.handle_id).secrets(os.environ)
            text = f"{ref} {mask(turn.error.ending(turn.state), secrets)}"
            yield problem(names[0], "failed", text, to_run("result", ref))
    if name is None and (message := budget.used_up(ledger, settings)):
        yield problem(None, "budget", message, Hint(RAISE_PROJECT_BUDGET))
    if name is None and (unsent := _count_unsent(ledger)):
        text = f"the notify command has not received {plural(unsent, 'event')}"
        hint = advise("run {}; the next turn's runner sends them", ["logs", "-n", "20"])
        yield problem(None, "unsent", text, hint)


def _count_unsent(ledger: Ledger) -> int:
    """Count the events that `notify` has not received, except those being sent right now."""
    paths = (sending_lock_path(ledger.project, event.id) for event in ledger.unsent())
    return sum(not locks.is_held(path) for path in paths)


def trouble_of(view: HandleView, assessment: Assessment) -> str | None:
    """Return the kind of problem that a busy handle has, if it needs a person."""
    if assessment.activity in _ALARMING:
        return _ALARMING[assessment.activity]
    too_quiet = (assessment.quiet_s or 0.0) >= view.handle.settings.stall_after
    is_checking = assessment.activity is Activity.CHECKING
    if too_quiet and (view.invocation or is_checking or assessment.needs_runner):
        return "stalled"
    return None
