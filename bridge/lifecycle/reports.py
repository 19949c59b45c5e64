"""Builds a turn's result from its row and its files, and publishes the result as a report."""

import json
import os
from contextlib import suppress
from pathlib import Path

from bridge.lifecycle.publishing import known_secrets, publish_result
from bridge.lifecycle.turn_hints import hint_of, with_remedy
from bridge.model.checks import CheckResult, CheckRun, Stage
from bridge.model.codes import ErrorCode
from bridge.model.endings import TurnError
from bridge.model.results import TurnResult
from bridge.model.settings import Settings
from bridge.model.states import ProcessKind, TurnState
from bridge.store.faults import file_fault
from bridge.store.files import publish, read_text, write_new
from bridge.store.layout import HandleFiles
from bridge.store.project import Project
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn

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
    answer = data = error_now = None
    report_path = files.as_published(turn.report_path, files.report(turn.number))
    warnings = [with_remedy(ledger, handle, turn, one) for one in turn.warnings]
    if _has_answer(turn):
        try:
            answer = read_text(files.answer(turn.number))
            if os.path.exists(files.data(turn.number)):
                data = json.loads(read_text(files.data(turn.number)))
        except FileNotFoundError:
            who = "`gc`" if handle.pruned else "someone"
            error_now = _lost(ErrorCode.PRUNED, f"{who} has removed the answer", report_path)
        except (OSError, MemoryError, ValueError) as error:
            message = f"can't read {files.answer(turn.number)}: {error!r}"
            error_now = _lost(ErrorCode.STORAGE, message, report_path)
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
        report_path=report_path,
        duration_s=round(turn.run_s, 3),
        tokens=turn.meter.tokens,
        max_tokens=handle.profile.max_tokens,
        resumes=turn.meter.resumes,
        max_resumes=handle.profile.max_resumes,
        retired=turn.retired,
        recycled=turn.recycled,
        role=turn.role,
        steps=list(turn.steps),
        effort_applied=turn.effort_applied,
        requests=[],
        data=data,
        strict=turn.strict,
        changes=list(turn.changes) if turn.state.ended and turn.changes is not None else None,
        cost_partial=turn.cost_partial or turn.cost_usd is None,
        denied=list(turn.denied),
        checks=[_check_result(files, run) for run in turn.checks],
        reworks=turn.reworks,
    )


def _lost(code: ErrorCode, message: str, report_path: str | None) -> TurnError:
    """Return the error of a turn that is done, but whose answer can't be given."""
    has_report = report_path and os.path.isfile(report_path)
    return TurnError(
        code, message, f"read its report, {report_path}" if has_report else "ask again"
    )


def _has_answer(turn: Turn) -> bool:
    if turn.state.ended and turn.stage is not Stage.WORK:
        return True
    if turn.state is TurnState.FAILED and turn.error:
        return turn.error.code in (ErrorCode.PERMISSION_MISSING, ErrorCode.WORKER_BLOCKED)
    return turn.state is TurnState.DONE


def _check_result(files: HandleFiles, run: CheckRun) -> CheckResult:
    log_path = files.process(ProcessKind.CHECK, run.folder).stdout
    return CheckResult(run.passed, run.exit_code, run.duration_s, log_path)


def publish_report(ledger: Reader, handle: Handle, turn: Turn) -> str | None:
    """Write the turn's report. Returns the reason if that fails, or else None."""
    assert turn.report_path
    try:
        prepare_reports_folder(ledger.project, handle.settings.reports_dir)
        publish_result(turn.report_path, turn_result(ledger, turn), known_secrets(handle))
    except OSError as error:
        return file_fault(error).message
    except MemoryError:
        return "the report is too large for this machine's memory"
    return None


def prepare_reports_folder(project: Project, reports_dir: str) -> None:
    """Make git ignore the reports. This is done only once, so that the user can undo it.

    A reports folder that the user made is left as it is.
    """
    folder, offered = project.reports(reports_dir), os.path.join(project.state, "reports-ignored")
    is_ours = reports_dir == Settings().reports_dir and not os.path.exists(offered)
    if is_ours or not os.path.isdir(folder):
        if not os.path.exists(ignore := os.path.join(folder, ".gitignore")):
            publish(ignore, _IGNORE)
        write_new(offered, b"")


def ignore_report(path: str) -> None:
    """Add a run's report to the files that git ignores, if the bridge's own list is still there."""
    folder, name = os.path.split(path)
    with suppress(FileNotFoundError):
        rules = Path(folder, ".gitignore").read_bytes()
        if (
            rules.splitlines()[:1] == _IGNORE.splitlines()[:1]
            and f"/{name}".encode() not in rules.splitlines()
        ):
            publish(os.path.join(folder, ".gitignore"), rules.rstrip() + f"\n/{name}\n".encode())
