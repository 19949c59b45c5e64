"""Accepts a turn: `spawn`, `resume` and `ask`.

Everything is checked before anything is stored. The turn is then committed, with its prompt on
disk, before a runner is started for it.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from bridge.api.turns import deduplicate
from bridge.api.turns.deliver import Collector
from bridge.api.turns.find import find_turn
from bridge.api.turns.request import Submission, Terms, Verb, check_prompt_size, read_submission
from bridge.callers import sessions
from bridge.callers.caller import Caller, refuse_workers
from bridge.claude.transcript.entries import size_of
from bridge.invocation import budget
from bridge.lifecycle import (
    accounts,
    dependencies,
    generations,
    handles,
    messages,
    moved_project,
    queueing,
    turns,
)
from bridge.lifecycle.reports import turn_result
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.effort import Effort, higher, resolve
from bridge.model.endings import TurnWarning
from bridge.model.errors import Refused
from bridge.model.hints import advise
from bridge.model.options import Options
from bridge.model.results import TurnResult
from bridge.profiles.compare import differing_options
from bridge.runner.liveness import needs_runner
from bridge.runner.open_ledger import create_ledger, open_ledger
from bridge.runner.start import refuse_sandbox, start_runner
from bridge.store.disk_full import check_room
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger, Transaction
from bridge.store.reader import Reader
from bridge.store.registry import register
from bridge.store.rows import Handle, Turn

if TYPE_CHECKING:
    from bridge.api.turns.spawn import Draft

_USUAL = Terms()


def submit(
    caller: Caller,
    verb: Verb,
    name: object,
    prompt: object,
    given: Mapping[str, object],
    terms: Terms = _USUAL,
) -> TurnResult:
    with submitted(caller, verb, name, prompt, given, terms) as (turn, _):
        return turn


@contextmanager
def submitted(
    caller: Caller,
    verb: Verb,
    name: object,
    prompt: object,
    given: Mapping[str, object],
    terms: Terms = _USUAL,
) -> Iterator[tuple[TurnResult, Collector]]:
    """Accept a turn, and yield it with a collector that can wait on the same open ledger.

    The ledger stays open because SQLite locks the file to clean up when its last connection closes,
    which would delay the runner.
    """
    asked = read_submission(caller, verb, name, prompt, given, terms)
    with open_ledger(caller.project, to_write=True) as ledger:
        refuse_workers(caller, ledger)
        refuse_sandbox(caller.env)
        check_room(caller.project)
        if "role" in asked.options:
            from bridge.phanes.referee import record_ended_turns

            # This comes first, so that the new turn isn't in flight when reports are read.
            record_ended_turns(ledger)
        yield accept(caller, ledger, asked), Collector(ledger, caller)


def accept(caller: Caller, ledger: Ledger, asked: Submission) -> TurnResult:
    """Store a checked submission's turn, and start its runner."""
    accepted = None
    while accepted is None:
        accepted = _try_to_accept(caller, ledger, asked)
    turn, wants_runner = accepted
    result, handle = turn_result(ledger, turn), ledger.handle(turn.handle_id)
    if wants_runner:
        start_runner(ledger, handle, caller.env)
    register(caller.project, caller.env)
    if turn.replaces:
        from bridge.invocation.stop import end_aborted  # this loads all that settles a turn

        end_aborted(ledger, [handle])
    return result


def _try_to_accept(caller: Caller, ledger: Ledger, asked: Submission) -> tuple[Turn, bool] | None:
    """Return the turn and whether it needs a runner, or None if its handle closed meanwhile."""
    before, draft = ledger.find_handle(asked.name), None
    is_new = asked.verb is not Verb.RESUME and (before is None or before.closed_at is not None)
    if is_new and not deduplicate.keyed_turn(ledger, asked):
        from bridge.api.turns.spawn import draft_handle

        _attached(ledger, asked)  # refuse an unknown --with before a ledger is created
        draft = draft_handle(caller, ledger, asked)
        if "role" not in asked.options:  # a role needs a batch, so its ledger must exist
            create_ledger(ledger)
    over_budget = None if asked.terms.past_budget else budget.refusal(ledger, asked.settings)
    try:
        with ledger.write() as tx:
            latest = tx.find_handle(asked.name)
            if asked.verb is not Verb.RESUME:
                sessions.check_name_is_free(caller, tx, asked.name)
            turn = _repeated(tx, asked) or _accept(tx, caller, asked, draft, over_budget)
            if turn is None:
                return None
            turn = sessions.claim(tx, caller, turn)
            if asked.terms.on_accept:
                asked.terms.on_accept(tx, turn)
            wants_runner = needs_runner(tx, turn.handle_id)
        # This follows the commit, since the id of a handle that was rolled back is reused.
        if asked.terms.on_spawn and (latest is None or turn.handle_id > latest.id):
            asked.terms.on_spawn(turn.handle_id)
        return turn, wants_runner
    finally:
        now = ledger.find_handle(asked.name) if draft else None
        if draft and draft.worktree and (now is None or now.worktree != draft.worktree.name):
            draft.discard(caller)


def _repeated(tx: Transaction, asked: Submission) -> Turn | None:
    """Return the earlier turn that this call repeats, if there is one."""
    turn, handle = deduplicate.keyed_turn(tx, asked), tx.find_handle(asked.name)
    if turn is None and handle:
        if handle.closed_at is None:
            _check_fits(asked, moved_project.update_paths(tx, handle))
        turn = deduplicate.joinable_turn(tx, handle, asked, _attached(tx, asked))
    if turn is None:
        return None
    deduplicate.check_same_call(tx, turn, asked)
    return tx.update(turn, strict=True) if asked.options.get("strict") else turn


def _accept(
    tx: Transaction,
    caller: Caller,
    asked: Submission,
    draft: "Draft | None",
    over_budget: Refused | None,
) -> Turn | None:
    options, attached = asked.options, _attached(tx, asked)
    earlier = (
        tx.named_handle(asked.name) if asked.verb is Verb.RESUME else tx.find_handle(asked.name)
    )
    if over_budget:
        raise over_budget
    warnings = list(deduplicate.repeat_warnings(tx, earlier, asked)) if earlier else []
    if earlier and (earlier.closed_at is None or asked.verb is Verb.RESUME):
        handle, draft = handles.give_work(tx, earlier, asked.settings), None
        handle = accounts.check(tx, handle, caller.env)
        if fault := budget.unmeasurable(tx, handle):
            raise fault.as_refusal()
        check_persists(tx, handle, options)
        messages.carry_over(tx, handle)
        wanted = resolve(options.get("effort", handle.effort), handle.profile.baseline)
        if wanted.rung < handle.effort.rung and not generations.effort_to_keep(tx, handle):
            handle = tx.update(handle, effort=wanted)
    elif draft:
        handle, wanted = draft.insert(tx, asked, earlier), draft.new.effort
        warnings += draft.new.warnings
    else:
        return None

    turn = queueing.new_turn(tx, handle, higher(wanted, handle.effort), options.get("timeout"))
    warnings += _warnings(handle, options, wanted, generations.effort_to_keep(tx, handle))
    if options.get("interrupt"):
        turn = handles.interrupt(tx, handle, turn)
    source_id = tx.latest_generation(handle.id).source_id
    first = dependencies.first_answer_of(tx, tx.handle(source_id)) if source_id else None
    turn = turn._replace(
        warnings=tuple(warnings),
        key=options.get("key"),
        asked=deduplicate.checksums(handle, options),
        strict=options.get("strict", False),
        no_check=options.get("no_check", False),
        once=options.get("once", turn.once),
        attached=attached,
        awaited=(*attached, first.id) if first else attached,
        blocked=bool(attached or source_id),
    )
    turn, postscript = _give_effort_and_role(tx, handle, tx.insert(turn), options, draft)
    return queueing.enqueue(tx, handle, turn, asked.prompt, postscript)


def _attached(ledger: Reader, asked: Submission) -> tuple[int, ...]:
    """Return the ids of the turns that `--with` names. A handle's name means its newest turn."""
    found = [find_turn(ledger, one) for one in asked.options.get("with_", ())]
    sizes = {}
    for turn in found:
        if (author := ledger.handle(turn.handle_id)).pruned:
            message = f"`gc` has removed the files of {author.name}#{turn.number}"
            raise Refused(ErrorCode.PRUNED, message, "drop --with, and give its report with -f")
        sizes[turn.id] = size_of(HandleFiles(ledger.project, author).answer(turn.number))
    size = len(asked.prompt.encode()) + sum(sizes.values())
    check_prompt_size(size, "with the attached answers, the prompt")
    return tuple(sizes)


def _give_effort_and_role(
    tx: Transaction, handle: Handle, turn: Turn, options: Options, draft: "Draft | None"
) -> tuple[Turn, str]:
    """Apply the turn's effort and role. Returns the turn, and text to add to its prompt."""
    if "role" in options:
        from bridge.phanes.roles import give_role

        new = draft.new if draft else None
        return give_role(tx, handle, turn, options["role"], options.get("steps", ()), new)
    if turn.effort != handle.effort:
        if tx.open_batch():
            from bridge.phanes.roles import check_own_effort

            check_own_effort(tx, handle, turn.effort)
        tx.update(handle, effort=turn.effort)
    return turn, ""


def check_persists(ledger: Reader, handle: Handle, options: Options) -> None:
    """Refuse a further turn for a handle that will close after a turn it already has."""
    closes = any(turns.closes_after(handle, turn) for turn in ledger.unfinished(handle.id))
    if closes and not options.get("interrupt"):
        hint = advise("run {}, then spawn it afresh", ["wait", handle.name])
        raise Refused(ErrorCode.ONE_TURN, f"{handle.name} closes after its one turn", hint)


def _check_fits(asked: Submission, handle: Handle) -> None:
    """Refuse a `spawn` of an open handle, or an `ask` whose launch options differ from it."""
    name = handle.name
    if asked.verb is Verb.SPAWN:
        hint = advise("run {}, or {} first", ["resume", name, "PROMPT"], ["close", name])
        raise Refused(ErrorCode.NAME_IN_USE, f"{name} is already open", hint)
    if differing := differing_options(asked.options, handle.profile):
        words = "leave them out; see {} to change them, or run {} first"
        change = ["set", "--help"]
        if preset := asked.options.get("preset"):
            words = "leave them out; if the preset was edited, run {}; or run {} first"
            change = ["set", name, "--preset", preset]
        raise Refused(
            ErrorCode.LAUNCH_DIFFERS,
            f"{name} was spawned with other values for {', '.join(differing)}",
            advise(words, change, ["close", name]),
        )


def _warnings(
    handle: Handle, options: Options, wanted: Effort, kept: Effort | None
) -> Iterator[TurnWarning]:
    if "effort" in options and kept and wanted.rung < kept.rung:
        message = f"asked for effort {wanted}, but its session keeps {kept} until it is recycled"
        yield TurnWarning(WarningCode.EFFORT_KEPT, message)
    if handle.batch_id and "role" not in options:
        yield TurnWarning(
            WarningCode.NO_ROLE, "it has no --role, so the batch does not count this turn"
        )
