"""Chooses the hint for a failed or stopped turn, and for a tool call that was denied."""

from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.hints import Hint, advise, to_run
from bridge.model.states import TurnState
from bridge.rules import ending_hints
from bridge.store.layout import HandleFiles
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn

_LEAVE_STOPPED = Hint("tell your user, and don't run this work again unless they ask for it")


def with_remedy(ledger: Reader, handle: Handle, turn: Turn, warning: TurnWarning) -> TurnWarning:
    """Add the `set` command that would allow a denied call to the warning about that call."""
    if warning.code != WarningCode.PERMISSION_DENIED or not turn.remedy:
        return warning
    hint = advise("to allow that, run {}", ["set", handle.name, *turn.remedy])
    return warning._replace(message=f"{warning.message}; {ledger.project.worded(hint)}")


def start_again(closed: Handle) -> Hint:
    """Return the hint for going on with a closed handle."""
    afresh = ["spawn", closed.name, "PROMPT"]
    if not closed.usage.output_tokens:  # it has never answered, so there is nothing to fork
        return advise("run {} to start it afresh", afresh)
    words = "run {} to keep its context, or {} to start it afresh"
    return advise(words, [*afresh, "--from", closed.name], afresh)


def hint_of(ledger: Reader, handle: Handle, turn: Turn) -> Hint | None:
    """Return the hint that helps now, which may differ from the one stored at the turn's end."""
    if not turn.error:
        return None
    name, last = handle.name, ledger.last_ended(handle.id)
    if turn.replaced_by:
        return to_run("wait", f"{name}#{turn.replaced_by}")
    if any(one.stopped_by_other for one in (turn, *_unmet(ledger, turn))):
        return _LEAVE_STOPPED
    if handle.closed_at is not None and ledger.named_handle(name).closed_at is not None:
        hint = start_again(handle)
        return hint._replace(words=f"it is closed; {hint.words}")
    overtaken = last is not None and last.id != turn.id and last.state is TurnState.DONE
    if handle.closed_at is not None or (overtaken and turn.launches):
        return advise("a later turn has followed it: run {}", ["result", name])
    is_busy = ledger.has_queue(handle.id)
    if is_busy and turn.state is TurnState.FAILED and turn.launches:
        return advise("a later turn follows it: run {}", ["wait", name])
    cause = ledger.turn(handle.id, turn.behind) if turn.behind else turn
    if unmet := _unmet(ledger, cause):
        return _hint_for_unmet(ledger, handle, cause, unmet)
    follower = ledger.first_stopped_behind(handle.id, cause.number)
    if follower and cause.state is TurnState.STOPPED:
        skip, first = ["retry", f"{name}#{follower.number}"], f"{name}#{cause.number}"
        words = f"run {{}} to go on without {first}, or {{}} to finish that first"
        return advise(words, skip, ["retry", first])
    if cause is not turn and cause.error:
        return hint_of(ledger, handle, cause)
    taken_out = turn.state is TurnState.STOPPED and is_busy
    is_earlier = last is not None and turn.number not in (last.number, last.behind)
    if overtaken or taken_out or is_earlier:
        return to_run("retry", f"{name}#{turn.number}")
    # A turn of format 1 has no stored commands, so it gets its code's default hint.
    return turn.hint or ending_hints.hint(ErrorCode(turn.error.code), handle.name, turn.timeout)


def _unmet(ledger: Reader, turn: Turn) -> list[Turn]:
    """Return the failed and stopped turns that a turn waits for, even indirectly, oldest first."""
    found: dict[int, Turn] = {}
    left = list(turn.awaited) if turn.blocked else []
    while left:
        one = ledger.turn_by_id(left.pop())
        if one.state.ended and one.error and one.id not in found:
            found[one.id] = one
            left += one.awaited
            if one.behind:
                left.append(ledger.turn(one.handle_id, one.behind).id)
    return sorted(found.values(), key=lambda one: one.id)


def _hint_for_unmet(ledger: Reader, handle: Handle, turn: Turn, unmet: list[Turn]) -> Hint:
    references = []
    for one in unmet:
        owner = ledger.handle(one.handle_id)
        ref = f"{owner.name}#{one.number}"
        if owner.closed_at is not None or one.replaced_by:
            prompt = HandleFiles(ledger.project, handle).prompt(turn.number)
            words = f"{ref} will never answer; to go on without it, run {{}}"
            return advise(words, ["resume", handle.name, "-f", prompt])
        references.append(ref)
    return to_run("retry", *references, f"{handle.name}#{turn.number}")
