"""The `batch` commands. Each is one transaction: it is recorded whole, or refused whole."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from bridge.caller import Caller
from bridge.invocation.stopping import end_aborted
from bridge.lifecycle.handles import close_all
from bridge.phanes.batch import chains, closing, elevation, journal, selffix, sizing
from bridge.phanes.batch.events import Began, Disposition, Ended, Opened, Role, SelfFixed
from bridge.phanes.batch.journal import Journal
from bridge.phanes.batch.plan import MAX_STEPS, first_phase
from bridge.phanes.batch.plan_file import read_plan
from bridge.phanes.batch.report_file import read_report
from bridge.phanes.batch.view import diffs_folder, sha256_of, view
from bridge.phanes.roles import names_of
from bridge.prompts import fill
from bridge.rules import parsing
from bridge.rules.digest import MAX_CHARS, MAX_LINES
from bridge.rules.effort import Effort, declared_baseline
from bridge.rules.endings import TurnWarning
from bridge.rules.errors import InvalidInput, Refused, did_you_mean
from bridge.rules.masking import mask, secrets_of
from bridge.rules.text import one_line
from bridge.runner.recovery import open_ledger
from bridge.store.config import load_settings
from bridge.store.files import publish, read_end, read_input, read_text, set_aside
from bridge.store.ledger import Ledger
from bridge.store.templates import template

View = dict[str, Any]


def open_batch(caller: Caller, plan_file: str, size: int, baseline: str | None) -> View:
    settings = load_settings(caller.project, caller.env)
    path = os.path.abspath(os.path.join(caller.cwd, _words("--file", plan_file)))
    text = read_input(path, "the plan", "bad_plan")
    plan = read_plan(text, plan_file, caller.project.root)
    flag = parsing.checked("--baseline", baseline, parsing.level) if baseline is not None else None
    declared = declared_baseline(flag, settings.baseline, caller.env.get("CLAUDE_EFFORT"))
    if size > MAX_STEPS:
        message = f"a batch is 1 to {MAX_STEPS} steps, not {size}"
        raise Refused("batch_size", message, f"open it with --size {MAX_STEPS}")
    opened = Opened(
        plan=plan,
        size=min(size, len(first_phase(plan))),
        baseline=declared or Effort.MEDIUM,
        declared=declared is not None,
        max_reflect_loops=settings.max_reflect_loops,
        max_resumes=settings.max_resumes,
        plan_path=path,
        plan_sha256=sha256_of(text),
        reports_folder=caller.project.reports(settings.reports_dir),
    )
    with open_ledger(caller.project, to_write=True) as ledger:
        ledger.create()
        with ledger.write() as tx:
            journal.begin(tx, opened)
        return view(journal.current(ledger))


def status(caller: Caller) -> View:
    """The open batch, or else the last one with its record."""
    with open_ledger(caller.project) as ledger, ledger.frozen():
        return view(journal.current(ledger, closed_too=True))


def open_batch_now(ledger: Ledger) -> View | None:
    """The open batch, with the turns that have ended in it, whether or not they are recorded."""
    with ledger.frozen():
        return view(journal.current(ledger)) if ledger.open_batch() else None


def record_ended_turns(ledger: Ledger) -> None:
    if ledger.open_batch() and journal.current(ledger).unsaved:
        with ledger.write() as tx:
            if tx.open_batch():
                journal.current(tx).save(tx)


def resize(caller: Caller, size: int, by: str, reason: str, context_heavy: bool) -> View:
    by, reason = _words("--by", by), _words("--reason", reason)

    def change(batch: Journal) -> TurnWarning | None:
        resized = sizing.renegotiate(batch.state, size, by, reason, batch.busy(), context_heavy)
        batch.add(resized)
        return TurnWarning("clamped", f"the size stays: {resized.clamp}") if resized.clamp else None

    return _change(caller, change)


def trigger(caller: Caller, step: str, letter: str, agent: str | None, reason: str | None) -> View:
    letter = parsing.checked("the trigger", letter, parsing.one_of(elevation.TRIGGERS))

    def change(batch: Journal) -> TurnWarning | None:
        if agent is None:
            disposed = elevation.decline(batch.state, step, letter, _words("--decline", reason))
        else:
            name = _words("--elevate", agent).lower()
            disposed = elevation.elevate(
                batch.state, step, letter, name, _is_still_high(batch, name)
            )
        if not {disposed, replace(disposed, spends=True)} & set(batch.state.dispositions):
            batch.add(disposed)
        if disposed.disposition is Disposition.REFUSED:
            return TurnWarning("refused", f"both elevations are spent, so {agent} is not elevated")
        known = {*Role, *(name for one in batch.ledger.handles() for name in names_of(one))}
        if disposed.spends and disposed.agent not in known:
            said = f"{agent} is no role, open handle or agent of one{did_you_mean(name, known)}"
            return TurnWarning("unknown_agent", said)
        return None

    return _change(caller, change)


def record_turn(
    caller: Caller, role: str, steps: str | None, agent: str | None, file: str | None
) -> View:
    """A turn that ran inside the orchestrator's own session."""
    part = parsing.checked("the role", role, parsing.one_of(Role))
    ids = parsing.checked("--steps", steps, parsing.step_ids) if steps is not None else ()
    worker = _words("--agent", agent).lower() if agent is not None else None
    path = os.path.abspath(os.path.join(caller.cwd, file)) if file is not None else None
    text = read_input(path, "the report", "bad_report") if path else ""

    def change(batch: Journal) -> TurnWarning | None:
        ordered = chains.check_turn(batch.state, part, ids, worker)
        if part is Role.SECURITY and not path:
            message = "a step has one security review, so it is not recorded without its report"
            raise InvalidInput("bad_report", message, "add -f REPORT")
        report = read_report(text, part, ordered)
        if report.faults:
            hint = "correct the report, and record it again"
            raise InvalidInput("bad_report", f"the report {file}: {report.faults[0]}", hint)
        effort = batch.state.opened.baseline
        if elevation.covers(batch.state, {worker or part, part}, ordered):
            effort = elevation.elevated_level(batch.state)
        batch.add(began := Began(part, ordered, worker, effort))
        batch.end_turn(began, Ended(None, report_path=path), report)
        limit = batch.state.opened.max_resumes
        if not worker or closing.own_session_resumes(batch.state, worker) < limit:
            return None
        notice = fill(
            template(caller.project, "digest-request"), max_lines=MAX_LINES, max_chars=MAX_CHARS
        )
        said = f"{worker} has had {limit} resumes and must retire. Send it this notice: {notice}"
        return TurnWarning("retire_notice", said)

    return _change(caller, change)


def self_fix(caller: Caller, role: str, step: str, diff_file: str, check: str) -> View:
    part = parsing.checked("the role", role, parsing.one_of(Role))
    check = parsing.checked("--check", check, parsing.words)
    text = read_input(os.path.join(caller.cwd, diff_file), "the diff", "bad_diff")
    diff = selffix.read_diff(text)

    def within_bounds(batch: Journal) -> TurnWarning | None:
        warning = selffix.check_self_fix(batch.state, part, step, diff)
        return TurnWarning("self_fix_large", warning) if warning else None

    def attach(batch: Journal) -> TurnWarning | None:
        warning = within_bounds(batch)
        earlier = [f.diff_path for f in batch.state.self_fixes if (f.role, f.step) == (part, step)]
        if any(os.path.isfile(path) and read_text(path) == text for path in earlier):
            return warning  # the call is repeated
        path = f"{diffs_folder(batch)}/self-fix-{len(batch.state.self_fixes) + 1}.diff"
        set_aside(path)
        publish(path, text.encode())
        batch.add(SelfFixed(part, step, diff.lines, path))
        return warning

    _change(caller, within_bounds)
    _check_files_exist(caller, diff.paths)
    _run_check(caller, check)  # between the transactions: it may take minutes
    return _change(caller, attach)


def close_batch(caller: Caller, early: bool, summary: str | None) -> View:
    summary = _words("--summary", summary) if summary is not None else None
    with open_ledger(caller.project, to_write=True) as ledger:
        with ledger.write() as tx, journal.editing(tx) as batch:
            own, flagged = batch.handles(), view(batch)["warnings"]
            batch.add(closing.close(batch.state, early, summary, batch.busy()))
            close_all(tx, own, force=False)
            tx.update(batch.batch, closed_at=time.time())
        end_aborted(ledger, own)
        return view(batch, *flagged)


def _change(caller: Caller, change: Callable[[Journal], TurnWarning | None]) -> View:
    with open_ledger(caller.project, to_write=True) as ledger:
        with ledger.write() as tx, journal.editing(tx) as batch:
            warning = change(batch)
        return view(batch, warning) if warning else view(batch)


def _words(what: str, value: str | None) -> str:
    return one_line(parsing.checked(what, value, parsing.words), 4096)


def _is_still_high(batch: Journal, agent: str) -> bool:
    """Whether a handle of that name, agent or role still has a session at the higher level."""
    state = batch.state
    in_role = {began.handle_id for began, _ in state.turns if began.role == agent}
    for handle in batch.ledger.handles():
        if handle.id in in_role or agent in names_of(handle):
            generation = batch.ledger.latest_generation(handle.id)
            high_enough = generation.effort.rung >= elevation.elevated_level(state).rung
            if generation.resumable and not generation.retired and high_enough:
                return True
    return False


def _check_files_exist(caller: Caller, paths: list[str]) -> None:
    for path in paths:
        # With git's `b/` in front, or without.
        names, folders = (path, path.partition("/")[2]), (caller.project.root, caller.cwd)
        if not any(os.path.isfile(os.path.join(at, name)) for at in folders for name in names):
            message = f"a self-fix edits existing files only, and there is no {path}"
            raise Refused("self_fix", message, selffix.TO_PRODUCER)


def _run_check(caller: Caller, command: str) -> None:
    # Into a file: a pipe would be held open by any server that the check leaves behind.
    with tempfile.NamedTemporaryFile() as log:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        code = subprocess.call(command, shell=True, cwd=caller.cwd, env=caller.env, **streams)
        said = " ".join(mask(read_end(log.name), secrets_of(caller.env)).split())[-300:]
    if code:
        message = f"a self-fix needs a check that passes, and this one exited {code}: {said}"
        raise Refused("self_fix", message.removesuffix(": "), selffix.TO_PRODUCER)
