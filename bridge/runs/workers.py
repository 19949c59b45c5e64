"""Gives a task's worker its turns: the first, a further one, and one for a failed landing."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from bridge.api.handles.retry import retry_with
from bridge.api.turns.request import Submission, Terms, Verb
from bridge.api.turns.submit import accept
from bridge.lifecycle import turns
from bridge.model.checks import Failure
from bridge.model.endings import Attempts, Fault
from bridge.model.hints import advise
from bridge.model.options import Options
from bridge.model.tasks import TaskRecord
from bridge.prompts import built_in, fill
from bridge.runs import edited_options
from bridge.runs.context import Context
from bridge.runs.task_file import Task
from bridge.store.ledger import Transaction
from bridge.store.rows import Handle, Run, Turn


def checksum(prompt: str) -> str:
    return hashlib.sha256(json.dumps(prompt).encode()).hexdigest()


def _as_json(options: Options) -> str:
    return json.dumps(options, sort_keys=True)


def start(context: Context, run: Run, task: Task, tip: str) -> None:
    """Spawn the task's worker in a worktree of `tip`."""

    def make_it_a_task(tx: Transaction, turn: Turn) -> None:
        record = TaskRecord(checksum(task.prompt), _as_json(task.options))
        tx.update(tx.handle(turn.handle_id), run_id=run.id, task=record)

    terms = Terms(past_budget=True, commit=tip, on_accept=make_it_a_task)
    asked = Submission(Verb.SPAWN, task.handle, task.prompt, task.options, context.settings, terms)
    accept(context.caller, context.ledger, asked)


def go_on(context: Context, task: Task, handle: Handle) -> None:
    """Give an open task that has not succeeded another turn, or the rest of its last one."""
    handle = with_edited_options(context, task, handle)
    last = context.ledger.last_ended(handle.id)
    assert handle.task
    assert last

    def note_prompt(tx: Transaction, turn: Turn) -> None:
        update_record(tx, handle, prompt=checksum(task.prompt))

    if handle.task.prompt != checksum(task.prompt):
        _resume(context, handle, fill(built_in("task-edited"), prompt=task.prompt), note_prompt)
    elif last.error:
        retry_with(context.caller, context.ledger, context.settings, [handle.name])
    elif handle.is_unchanged_after(last):
        _resume(context, handle, fill(built_in("task-unchanged"), prompt=task.prompt))
    else:
        _resume(context, handle, task.prompt)


def send_back(context: Context, handle: Handle, failure: Failure) -> None:
    """Give the worker the failure of its landing, as a turn that counts as a rework.

    With no rework left, that turn fails before it starts. The failure then shows wherever any
    other does, and `retry` sends it to the worker after all.
    """
    last = context.ledger.last_ended(handle.id)
    assert handle.task
    assert last
    used = last.attempts.reworks if last.number == handle.task.sent_back else 0

    def count_or_fail(tx: Transaction, turn: Turn) -> None:
        update_record(tx, handle, sent_back=turn.number)
        if failure.request and used < handle.profile.reworks:
            tx.update(turn, reworks=1, attempts=Attempts(reworks=used + 1))
            return
        hint = advise("run {} to have the worker fix that", [*context.again, "--retry"])
        turns.end(tx, turn, Fault(failure.code, failure.message, hint=failure.hint or hint))

    request = failure.request or fill(built_in("task-not-landed"), reason=failure.message)
    _resume(context, handle, request, count_or_fail)


def with_edited_options(context: Context, task: Task, handle: Handle) -> Handle:
    """Give the handle the task's options, if the file has changed them since they were set."""
    assert handle.task
    if handle.task.options == _as_json(task.options):
        return handle
    edited_options.apply(context, handle, json.loads(handle.task.options), task.options)
    with context.ledger.write() as tx:
        return update_record(tx, handle, options=_as_json(task.options))


def update_record(tx: Transaction, handle: Handle, **changes: Any) -> Handle:
    handle = tx.fresh(handle)
    assert handle.task
    return tx.update(handle, task=handle.task._replace(**changes))


def _resume(
    context: Context,
    handle: Handle,
    prompt: str,
    on_accept: Callable[[Transaction, Turn], None] | None = None,
) -> None:
    terms = Terms(past_budget=True, on_accept=on_accept)
    asked = Submission(Verb.RESUME, handle.name, prompt, {}, context.settings, terms)
    accept(context.caller, context.ledger, asked)
