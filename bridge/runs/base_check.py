"""Runs the check on a run's base, so that no worker is blamed for what failed before it began.

The check needs a worktree, its set-up and supervision, as a task's does. So it gets a handle of its
own, whose one turn begins at its check and never reaches `claude`.
"""

from bridge.api.handles.close import close_now
from bridge.api.turns.request import Submission, Terms, Verb
from bridge.api.turns.submit import accept
from bridge.model.checks import Stage
from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused
from bridge.model.hints import advise
from bridge.runs.context import Context
from bridge.runs.task_file import BASE_CHECK
from bridge.store.files import write_new
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Transaction
from bridge.store.rows import Handle, Turn


def handle_name(context: Context) -> str:
    return f"{context.file.name}.{BASE_CHECK}"


def begin(context: Context, commit: str) -> None:
    """Start the check, unless an earlier call has started the same one and it hasn't failed."""
    ledger, defaults = context.ledger, context.file.defaults
    key = f"{commit} {defaults['check']}"
    if earlier := _open_handle(context):
        turn = ledger.newest_turn(earlier.id)
        if turn.key == key and not turn.error:
            return
        clear(context)

    def skip_the_worker(tx: Transaction, turn: Turn) -> None:
        write_new(HandleFiles(tx.project, tx.handle(turn.handle_id)).answer(turn.number), b"")
        tx.update(turn, stage=Stage.CHECK, key=key, delivered=True)

    options = {"check": defaults["check"], "cwd": defaults["cwd"], "worktree": True, "reworks": 0}
    terms = Terms(past_budget=True, commit=commit, on_accept=skip_the_worker)
    prompt = f"Run the check on the base, {commit[:7]}"
    asked = Submission(Verb.SPAWN, handle_name(context), prompt, options, context.settings, terms)
    accept(context.caller, ledger, asked)


def require_pass(context: Context, commit: str) -> None:
    """Close the handle of the ended check, and refuse the run unless the check has passed."""
    ledger = context.ledger
    error = ledger.newest_turn(ledger.named_handle(handle_name(context)).id).error
    if error is None:
        return
    clear(context)
    words = "correct that, then run {}"
    if error.code == ErrorCode.CHECK_FAILED:
        words = "commit a fix, or add `allow_failing_base = true` to the file; then run {}"
    message = f"no task can start, since on the base ({commit[:7]}) {error.message}"
    raise Refused(error.code, message, advise(words, context.again))


def clear(context: Context) -> None:
    """Close the check's handle and remove its worktree, if it is open."""
    if handle := _open_handle(context):
        for saved in close_now(context.caller, context.ledger, [handle], force=True).saved:
            context.tell_saved(handle.name, saved)


def _open_handle(context: Context) -> Handle | None:
    handle = context.ledger.find_handle(handle_name(context))
    return handle if handle and handle.closed_at is None else None
