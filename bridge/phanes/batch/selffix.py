"""The bounds on what a reviewer may fix by itself in one review pass."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.errors import Refused
from bridge.phanes.batch.chains import in_batch
from bridge.phanes.batch.diff_file import Diff
from bridge.phanes.batch.events import REVIEWERS, Edited, Role, SelfFixed
from bridge.phanes.batch.state import State, chain

QUIET_LINES, MAX_LINES = 10, 20
TO_PRODUCER = "undo the fix, and give the verdict fix_required instead"


class Fixes(NamedTuple):
    """All that a reviewer changed in one pass."""

    seen: list[Edited]
    attached: list[SelfFixed]

    @property
    def lines(self) -> int:
        """A change that the bridge saw, and that is attached too, counts once."""
        seen: Counter[str] = Counter()
        for edited in self.seen:
            seen.update(edited.files)
        attached: Counter[str] = Counter()
        for fix in self.attached:
            for path, lines in fix.files.items():
                attached[_seen_as(path, seen) or path] += lines
        return sum(max(seen[path], attached[path]) for path in {*seen, *attached})

    @property
    def breach(self) -> str | None:
        """The bound that they are beyond, if any."""
        for edited in self.seen:
            if edited.beyond_editing:
                return f"a self-fix edits existing files only, and this one {edited.beyond_editing}"
        if self.lines > MAX_LINES:
            bound = f"a review pass's self-fixes change at most {MAX_LINES} lines"
            return f"{bound}, and this one's change {self.lines}"
        return None

    @property
    def warnings(self) -> list[TurnWarning]:
        if self.lines <= QUIET_LINES:
            return []
        size = f"this review pass's self-fixes change {self.lines} lines"
        return [
            TurnWarning(
                WarningCode.SELF_FIX_LARGE, f"{size}, and trivia takes {QUIET_LINES} at most"
            )
        ]


def next_review(state: State, role: Role) -> int:
    """The number of that role's pass that is under way, or comes next."""
    return sum(began.role is role for began, _ in state.turns)


def fixes_of(state: State, role: Role, review: int) -> Fixes:
    return Fixes(
        [one for one in state.edits.values() if (one.role, one.review) == (role, review)],
        [one for one in state.self_fixes if (one.role, one.review) == (role, review)],
    )


def unattached(state: State) -> list[Edited]:
    """The reviewers' own edits that are within the bounds, and that no diff shows."""
    found = []
    for edited in state.edits.values():
        fixes = fixes_of(state, edited.role, edited.review)
        shown = {_seen_as(path, edited.files) for fix in fixes.attached for path in fix.files}
        if not fixes.breach and not shown.issuperset(edited.files):
            found.append(edited)
    return found


def attach(state: State, role: Role, step: str, diff: Diff, path: str) -> SelfFixed:
    """The diff as a fix of its review pass. Raises Refused if it is out of bounds."""
    (progress,) = in_batch(state, [step])
    if role not in REVIEWERS or role not in chain(progress.step):
        message = f"only a reviewer of step {step} may fix it by itself, and {role} is none"
        raise Refused(ErrorCode.SELF_FIX, message, TO_PRODUCER)
    if diff.beyond_editing:
        message = f"a self-fix edits existing files only, and this one {diff.beyond_editing}"
        raise Refused(ErrorCode.SELF_FIX, message, TO_PRODUCER)
    review = review_of(state, role, step, diff)
    fix = SelfFixed(role, step, diff.lines, path, review, diff.files)
    earlier = fixes_of(state, role, review)
    if breach := Fixes(earlier.seen, [*earlier.attached, fix]).breach:
        raise Refused(ErrorCode.SELF_FIX, breach, TO_PRODUCER)
    return fix


def review_of(state: State, role: Role, step: str, diff: Diff) -> int:
    """The pass that a diff belongs to. It may be attached before the pass is recorded, or after."""
    passes = [began for began, _ in state.turns if began.role is role]
    over_step = [number for number, began in enumerate(passes) if step in began.steps]
    if not over_step or any(began.role is role for began in state.in_flight.values()):
        return len(passes)
    last = over_step[-1]
    if role not in state.progress[step].ready:
        return last
    # On a T1 step the critic is due again at once, so only the files can tell whose fix it is.
    for edited in unattached(state):
        is_shown = any(_seen_as(path, edited.files) for path in diff.files)
        if is_shown and (edited.role, edited.review) == (role, last):
            return last
    return len(passes)


def _seen_as(path: str, seen: Collection[str]) -> str | None:
    """A diff may put `b/`, and the project's folder in the repository, before a file's path."""
    while path and path not in seen:
        path = path.partition("/")[2]
    return path or None
