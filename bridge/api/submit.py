"""Accepting a turn: `spawn`, `resume` and `ask`.

Everything is checked before anything is stored. The turn is then committed, with its prompt on
disk, before a runner is started for it.
"""

import os
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from typing import NamedTuple

from bridge.api.options import LaunchOptions, Options, parse_options
from bridge.api.profiles import differences, new_profile
from bridge.callers.caller import Caller, refuse_workers
from bridge.claude.command import replayed_flags
from bridge.invocation import budget
from bridge.invocation.stopping import end_aborted
from bridge.lifecycle import generations, handles, moves, queueing
from bridge.rules import parsing
from bridge.rules.effort import Effort, higher, resolve
from bridge.rules.endings import TurnWarning
from bridge.rules.errors import InvalidInput, Refused
from bridge.rules.hints import advise
from bridge.rules.profile import NewProfile
from bridge.rules.results import TurnResult
from bridge.rules.settings import Settings
from bridge.rules.text import is_encodable
from bridge.runner.presence import needs_runner
from bridge.runner.recovery import create_ledger, open_ledger
from bridge.runner.start import refuse_sandbox, start_runner
from bridge.store.config import load_settings
from bridge.store.files import MAX_INPUT_BYTES, read_text
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger, Transaction
from bridge.store.reader import Reader
from bridge.store.registry import register
from bridge.store.reports import turn_result
from bridge.store.rows import Handle, Turn
from bridge.store.schema import FORMAT
from bridge.store.space import check_room


class Verb(Enum):
    SPAWN = auto()
    RESUME = auto()
    ASK = auto()


class Submission(NamedTuple):
    verb: Verb
    name: str
    prompt: str
    options: Options
    settings: Settings


def submit(
    caller: Caller,
    verb: Verb,
    name: str,
    prompt: str,
    given: Mapping[str, object],
    approvals: bool = False,
) -> TurnResult:
    """`approvals` stands in for the setting of that name."""
    name = parsing.handle_name(name)
    check_prompt(prompt)
    settings = load_settings(caller.project, caller.env)
    settings = settings._replace(approvals=settings.approvals or approvals)
    asked = Submission(verb, name, prompt, parse_options(caller, given, LaunchOptions), settings)
    with open_ledger(caller.project, to_write=True) as ledger:
        refuse_workers(caller, ledger)
        refuse_sandbox(caller.env)
        check_room(caller.project)
        if "role" in asked.options:
            from bridge.phanes.referee import record_ended_turns

            # First, since the new turn must not count as in flight when a report is taken.
            record_ended_turns(ledger)
        turn, wants_runner = None, False
        while turn is None:
            new = _profile_if_needed(caller, ledger, asked)
            with ledger.write() as tx:
                turn = _accept(tx, asked, new)
                wants_runner = turn is not None and needs_runner(tx, turn.handle_id)
        result, handle = turn_result(ledger, turn), ledger.handle(turn.handle_id)
        if wants_runner:
            start_runner(ledger, handle, caller.env, caller.may_fork)
        register(caller.project, caller.env)
        if turn.replaces:
            end_aborted(ledger, [handle])
    return result


def check_prompt(prompt: str) -> None:
    def refuse(cause: str, hint: str) -> InvalidInput:
        return InvalidInput("bad_prompt", f"the prompt {cause}", hint)

    if not isinstance(prompt, str) or "\0" in prompt or not is_encodable(prompt):
        raise refuse("is not valid UTF-8 text", "convert it to UTF-8")
    if not prompt.strip():
        raise refuse("is empty", "give it as an argument, with -f FILE, or on standard input")
    if len(prompt.encode()) > MAX_INPUT_BYTES:
        raise refuse("is over 8 MiB", "put the bulk in a file, and tell the worker to read it")


def _profile_if_needed(caller: Caller, ledger: Ledger, asked: Submission) -> NewProfile | None:
    """Before the transaction, since it walks folders and may run `claude`."""
    handle = ledger.find_handle(asked.name)
    if asked.verb is Verb.RESUME or (handle and handle.closed_at is None):
        return None
    batch = ledger.open_batch()
    new = new_profile(caller, asked.settings, asked.options, batch.baseline if batch else None)
    if "role" not in asked.options:  # with no ledger there is no batch, and so a refusal
        create_ledger(ledger)
    return new


def _accept(tx: Transaction, asked: Submission, new: NewProfile | None) -> Turn | None:
    """None if it needs a new profile after all: the handle has closed since the last look."""
    verb, name, _, options, settings = asked
    handle = tx.named_handle(name) if verb is Verb.RESUME else tx.find_handle(name)
    is_open = handle is not None and handle.closed_at is None
    if handle and is_open:
        handle = moves.follow(tx, handle)
        _check_fits(verb, handle, options)
    joinable = verb is Verb.ASK and handle and (is_open or handle.one_turn)
    if handle and joinable and (same := _same_turn(tx, handle, asked)):
        return same

    budget.check(tx, settings)
    if handle and (is_open or verb is Verb.RESUME):
        handle, new = handles.give_work(tx, handle, settings), None
        if not options.get("interrupt"):
            _check_persists(tx, handle)
        wanted = resolve(options.get("effort", handle.effort), handle.profile.baseline)
    elif new:
        handle, wanted = _spawn(tx, asked, new, handle), new.effort
    else:
        return None

    effort = higher(wanted, handle.effort)
    turn = queueing.new_turn(tx, handle, effort, options.get("timeout"))
    if options.get("interrupt"):
        turn = handles.interrupt(tx, handle, turn)
    warnings = (*(new.warnings if new else ()), *_warnings(handle, options, wanted, effort))
    turn, postscript = tx.insert(turn._replace(warnings=warnings)), ""
    if "role" in options:
        from bridge.phanes.roles import give_role

        turn, postscript = give_role(
            tx, handle, turn, options["role"], options.get("steps", ()), new
        )
    elif effort != handle.effort:
        if tx.open_batch():
            from bridge.phanes.roles import check_turn_without_role

            check_turn_without_role(tx, handle, turn)
        tx.update(handle, effort=effort)
    return queueing.enqueue(tx, handle, turn, asked.prompt, postscript)


def _spawn(tx: Transaction, asked: Submission, new: NewProfile, closed: Handle | None) -> Handle:
    if closed and asked.verb is Verb.ASK:
        _check_respawn(closed, asked.options)
    generation = tx.latest_generation(closed.id).number + 1 if closed else 1
    handle = tx.insert(
        Handle(
            asked.name, new.profile, asked.settings, new.effort, format=FORMAT, root=tx.project.root
        )
    )
    generations.begin(tx, handle, generation, new.effort)
    return handle


def _check_persists(ledger: Reader, handle: Handle) -> None:
    if handle.one_turn and ledger.head(handle.id):
        hint = advise("run {}, then spawn it afresh", ["wait", handle.name])
        raise Refused("one_turn", f"{handle.name} closes after its one turn", hint)


def _check_respawn(closed: Handle, options: Options) -> None:
    """A batch closes its handles by itself, so this `ask` may be meant as a resume."""
    had_options = replayed_flags(closed.profile) or closed.profile.claude_settings
    given = options.keys() & {"agent", "model", "permission_mode", "flags"}
    if closed.batch_id and had_options and not given:
        raise Refused(
            "handle_closed",
            f"{closed.name} was closed, and a new one would not have its agent, model or flags",
            "give its launch options again, or use `spawn` for a worker with none",
        )


def _check_fits(verb: Verb, handle: Handle, options: Options) -> None:
    name = handle.name
    if verb is Verb.SPAWN:
        hint = advise("run {}, or {} first", ["resume", name, "PROMPT"], ["close", name])
        raise Refused("name_in_use", f"{name} is already open", hint)
    if differing := differences(options, handle.profile):
        raise Refused(
            "launch_differs",
            f"{name} was spawned with other values for {', '.join(differing)}",
            advise(
                "leave them out; see {} to change them, or run {} first",
                ["set", "--help"],
                ["close", name],
            ),
        )


def _same_turn(ledger: Reader, handle: Handle, asked: Submission) -> Turn | None:
    """The undelivered turn that this `ask` repeats, unless the caller has since moved past it."""
    if handle.pruned:
        return None
    files = HandleFiles(ledger.project, handle)
    role, steps = asked.options.get("role", "").strip().lower(), asked.options.get("steps")
    newest = ledger.newest_turn(handle.id).number
    for later, turn in enumerate(reversed(ledger.undelivered(handle.id))):
        if turn.state.ended and turn.number + later < newest:
            break  # a later turn has been delivered
        path = files.prompt(turn.number)
        same_part = (turn.role or "") == role and (not steps or set(steps) == set(turn.steps))
        if same_part and os.path.exists(path) and read_text(path) == asked.prompt:
            return turn
    return None


def _warnings(
    handle: Handle, options: Options, wanted: Effort, own: Effort
) -> Iterator[TurnWarning]:
    if wanted != own:
        message = f"asked for effort {wanted}, but a handle never goes below its own {own}"
        yield TurnWarning("effort_kept", message)
    if handle.batch_id and "role" not in options:
        yield TurnWarning("no_role", "it has no --role, so the batch does not count this turn")
