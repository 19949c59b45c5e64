"""`batch open`."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bridge.callers.caller import Caller
from bridge.model import parsing
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.effort import Effort, declared_baseline
from bridge.model.endings import TurnWarning
from bridge.model.errors import InvalidInput, Refused
from bridge.model.hints import advise, to_run
from bridge.phanes.batch.events import Opened
from bridge.phanes.batch.journal import Journal, events_in
from bridge.phanes.batch.plan import MAX_STEPS, first_phase
from bridge.phanes.batch.plan_file import read_plan
from bridge.phanes.batch.replay import replay
from bridge.phanes.batch.view import View, sha256_of, size_warnings, view
from bridge.phanes.config import Config, read_config
from bridge.runner.open_ledger import open_ledger
from bridge.store.config import load_settings
from bridge.store.files import publish, read_input
from bridge.store.project import Project
from bridge.store.reader import Reader
from bridge.store.rows import Batch
from bridge.util.text import one_line


def open_batch(
    caller: Caller,
    plan_file: str | os.PathLike[str] | Mapping[str, Any],
    size: int,
    baseline: str | None,
    strict: bool = False,
    continuing: bool = False,
) -> View:
    if isinstance(plan_file, Mapping):
        plan_file = _as_file(caller, plan_file)
    name = parsing.checked("--file", plan_file, parsing.words)
    size = parsing.checked("--size", size, parsing.whole_number(1))
    flag = parsing.checked("--baseline", baseline, parsing.level) if baseline is not None else None
    opened, warnings = _read(caller, name, flag)
    if size > MAX_STEPS:
        again = ["batch", "open", "-f", name, "--size", str(MAX_STEPS)]
        again += ["--baseline", flag] if flag else []
        again += ["--strict"] if strict else []
        again += ["--continue"] if continuing else []
        message = f"a batch is 1 to {MAX_STEPS} steps, not {size}"
        raise Refused(ErrorCode.BATCH_SIZE, message, to_run(*again))

    with open_ledger(caller.project, to_write=True) as ledger:
        ledger.create()
        with ledger.frozen():
            _check_none_open(ledger)
            done = _completed_earlier(ledger, opened)
        plan = [step for step in opened.plan if not (continuing and step.id in done)]
        if not plan:
            hint = advise("write a new plan, or run {} for the last record", ["batch", "status"])
            raise Refused(
                ErrorCode.PLAN_DONE, f"earlier batches have completed all of {name}", hint
            )
        if done and not continuing:
            ids = ", ".join(step.id for step in plan if step.id in done)
            message = f"earlier batches completed {ids} of this plan; --continue leaves them out"
            warnings.append(TurnWarning(WarningCode.ALREADY_COMPLETED, message))
        opened = replace(opened, plan=plan, size=min(size, len(first_phase(plan))), strict=strict)
        with ledger.write() as tx:
            _check_none_open(tx)
            batch = Journal(tx, tx.insert(Batch(opened.baseline)))
            batch.add(opened)
            batch.save(tx)
        return view(batch, *warnings, *size_warnings(batch.state))


def _as_file(caller: Caller, plan: Mapping[str, Any]) -> str:
    """Save a plan that was given as data. The same plan gets the same path, for `--continue`."""
    try:
        text = json.dumps(dict(plan), sort_keys=True, default=os.fspath)
    except (TypeError, ValueError, RecursionError) as error:
        message = f"the plan is not JSON data: {error}"
        raise InvalidInput(ErrorCode.BAD_PLAN, message, "correct the plan") from None
    read_plan(text, "given", caller.project.root)  # so that a bad plan leaves no file
    path = os.path.join(caller.project.state, "plans", f"{sha256_of(text)[:16]}.json")
    with open_ledger(caller.project, to_write=True) as ledger:
        ledger.create()
    publish(path, text.encode())
    return path


def _read(caller: Caller, name: str, flag: Effort | None) -> tuple[Opened, list[TurnWarning]]:
    """A batch of one step, as the plan, the settings and the project's Phanes make it."""
    settings = load_settings(caller.project, caller.env)
    path = os.path.abspath(os.path.join(caller.cwd, name))
    text = read_input(path, "the plan", ErrorCode.BAD_PLAN)
    config, warnings = _config(caller.project)
    default, inherited = Effort.MEDIUM, caller.env.get("CLAUDE_EFFORT")
    if not config.has_effort_classes:
        default, inherited = Effort.HIGH, None
        message = f"this project has Phanes {config.version}, but the batch keeps the 3.3.1 rules"
        warnings.append(TurnWarning(WarningCode.PHANES_VERSION, message))
    declared = declared_baseline(flag, settings.baseline, inherited)
    plan = read_plan(text, name, caller.project.root)
    if plan.ignored:
        warnings.append(
            TurnWarning(WarningCode.PLAN_IGNORED, one_line("; ".join(plan.ignored), 600))
        )
    opened = Opened(
        plan=plan.steps,
        size=1,
        baseline=declared or default,
        declared=declared is not None,
        max_reflect_loops=settings.max_reflect_loops,
        max_resumes=settings.max_resumes,
        plan_path=path,
        plan_sha256=sha256_of(text),
        reports_folder=caller.project.reports(settings.reports_dir),
        in_phanes_project=bool(config.version),
    )
    return opened, warnings


def _config(project: Project) -> tuple[Config, list[TurnWarning]]:
    """A batch can do without it, so one that can't be read only warns."""
    unknown = Config(version="", slug="")
    try:
        return read_config(project) or unknown, []
    except InvalidInput as fault:
        return unknown, [TurnWarning(WarningCode.PHANES_CONFIG, fault.message)]


def _check_none_open(ledger: Reader) -> None:
    if ledger.open_batch():
        message = "a batch is open already, and there is one at a time"
        raise Refused(ErrorCode.BATCH_OPEN, message, to_run("batch", "status"))


def _completed_earlier(ledger: Reader, opened: Opened) -> set[str]:
    """The steps that batches on this very plan have completed, and that none has failed since."""
    done: set[str] = set()
    last, path = ledger.last_batch(), os.path.realpath(opened.plan_path)
    if last is None:
        return done
    for batch_id in range(1, last.id + 1):
        rows = ledger.batch_events(batch_id)
        if not rows or rows[0].data["plan_sha256"] != opened.plan_sha256:
            continue
        state = replay(events_in(ledger.project, rows))
        if os.path.realpath(state.opened.plan_path) == path:
            done -= {progress.step.id for progress in state.steps if progress.executed}
            done |= set(state.completed)
    return done
