"""A turn's row and files, put together as its caller sees it, and published as its report."""

import json
import os

from bridge.model import endings
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.hints import Hint, advise, to_run
from bridge.model.results import TurnResult
from bridge.model.settings import Settings
from bridge.model.states import TurnState
from bridge.store.faults import file_fault
from bridge.store.files import publish, read_text, write_new
from bridge.store.layout import HandleFiles
from bridge.store.project import Project
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn
from bridge.util.json_output import json_line

_IGNORE = b"""\
# Reports of phanes-bridge. Empty or delete this file to commit them.
/.gitignore
/*-[0-9]*.json
/*-handoff-[0-9]*.md
/*.[0-9]*.bak
/batch-[0-9]*/
"""


def turn_result(ledger: Reader, turn: Turn) -> TurnResult:
    handle = ledger.handle(turn.handle_id)
    files = HandleFiles(ledger.project, handle)
    answer = data = None
    warnings = [_with_remedy(ledger, handle, turn, one) for one in turn.warnings]
    if turn.state is TurnState.DONE:
        try:
            answer = read_text(files.answer(turn.number))
            if os.path.exists(files.data(turn.number)):
                data = json.loads(read_text(files.data(turn.number)))
        except FileNotFoundError:
            who = "`gc`" if handle.pruned else "someone"
            warnings.append(
                TurnWarning(WarningCode.PRUNED, f"{who} has removed the answer; see its report")
            )
        except (OSError, MemoryError, ValueError) as error:
            message = f"can't read {files.answer(turn.number)}: {error!r}"
            warnings.append(TurnWarning(WarningCode.ANSWER_UNREADABLE, message))
    error_now = None
    if turn.state.ended and turn.error and (hint := hint_of(ledger, handle, turn)):
        error_now = turn.error._replace(hint=ledger.project.worded(hint))
    return TurnResult(
        handle=handle.name,
        turn=turn.number,
        state=turn.state,
        generation=turn.generation,
        session_id=turn.session_id,
        effort=turn.effort,
        effort_observed=turn.effort_observed,
        result=answer,
        error=error_now,
        warnings=warnings,
        usage=turn.usage,
        cost_usd=turn.cost_usd,
        report_path=files.as_published(turn.report_path, files.report(turn.number)),
        duration_s=round(turn.run_s, 3),
        tokens=turn.meter.tokens,
        max_tokens=handle.profile.max_tokens,
        resumes=turn.meter.resumes,
        max_resumes=handle.profile.max_resumes,
        retired=turn.retired,
        role=turn.role,
        steps=list(turn.steps),
        effort_applied=turn.effort_applied,
        requests=[],
        data=data,
        strict=turn.strict,
        changes=list(turn.changes) if turn.state.ended and turn.changes is not None else None,
        cost_partial=turn.cost_partial or turn.cost_usd is None,
        denied=list(turn.denied),
    )


def _with_remedy(ledger: Reader, handle: Handle, turn: Turn, warning: TurnWarning) -> TurnWarning:
    if warning.code != WarningCode.PERMISSION_DENIED or not turn.remedy:
        return warning
    hint = advise("to allow that, run {}", ["set", handle.name, *turn.remedy])
    return warning._replace(message=f"{warning.message}; {ledger.project.worded(hint)}")


def hint_of(ledger: Reader, handle: Handle, turn: Turn) -> Hint | None:
    """What helps now, which may no longer be what helped when the turn ended."""
    if not turn.error:
        return None
    name, last = handle.name, ledger.last_ended(handle.id)
    if turn.replaced_by:
        return to_run("wait", f"{name}#{turn.replaced_by}")
    if handle.closed_at is not None and ledger.named_handle(name).closed_at is not None:
        return advise("it is closed; run {} to start it afresh", ["spawn", name, "PROMPT"])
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
    # Format 1 kept a hint's words alone.
    return turn.hint or endings.hint(ErrorCode(turn.error.code), handle.name, turn.timeout)


def _unmet(ledger: Reader, turn: Turn) -> list[Turn]:
    """The failed and stopped turns that it waits for, however indirectly, oldest first."""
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


def publish_report(ledger: Reader, handle: Handle, turn: Turn) -> str | None:
    """Why it could not be published, if it could not."""
    assert turn.report_path
    try:
        prepare_reports_folder(ledger.project, handle.settings.reports_dir)
        publish(turn.report_path, json_line(turn_result(ledger, turn)))
    except OSError as error:
        return file_fault(error).message
    except MemoryError:
        return "the report is too large for this machine's memory"
    return None


def prepare_reports_folder(project: Project, reports_dir: str) -> None:
    """Have git ignore the reports: once, so that the user can choose otherwise.

    A folder that the user made for them is left as it is.
    """
    folder, offered = project.reports(reports_dir), os.path.join(project.state, "reports-ignored")
    is_ours = reports_dir == Settings().reports_dir and not os.path.exists(offered)
    if is_ours or not os.path.isdir(folder):
        if not os.path.exists(ignore := os.path.join(folder, ".gitignore")):
            publish(ignore, _IGNORE)
        write_new(offered, b"")
