"""Accepting a turn: `spawn`, `resume` and `ask`.

Everything is checked before anything is stored. The turn is then committed, with its prompt on
disk, before a runner is started for it.
"""

import os
import time
from collections.abc import Iterator, Mapping
from enum import Enum, auto

from bridge.api.caller import Caller, refuse_workers
from bridge.api.options import NewLaunch, Options, differences, new_launch, parse_options
from bridge.claude.command import replayed_flags
from bridge.rules import endings, parsing
from bridge.rules.effort import Effort, higher, resolve
from bridge.rules.endings import TurnWarning
from bridge.rules.errors import InvalidInput, Refused
from bridge.rules.results import TurnResult
from bridge.rules.settings import Settings
from bridge.rules.text import is_encodable
from bridge.runner import generations
from bridge.runner.recovery import recover_orphans
from bridge.runner.start import needs_runner, start_runner
from bridge.store.files import MAX_INPUT_BYTES, read_text, set_aside, write_whole
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.reports import turn_result
from bridge.store.rows import Handle, Turn
from bridge.store.settings import load_settings


class Verb(Enum):
    SPAWN = auto()
    RESUME = auto()
    ASK = auto()


def submit(
    caller: Caller, verb: Verb, name: str, prompt: str, given: Mapping[str, object]
) -> TurnResult:
    name = parsing.handle_name(name)
    _check_prompt(prompt)
    settings = load_settings(caller.project, caller.env)
    options = parse_options(caller, given)
    creates = verb is not Verb.RESUME and not options.role
    if creates and not os.path.exists(caller.project.ledger):
        new_launch(caller, settings, options, None)  # a bad launch must not leave even a ledger
    if options.claude_settings:
        _check_settings(caller, settings, name, options)
    with Ledger(caller.project, create=creates) as ledger:
        refuse_workers(caller, ledger)
        recover_orphans(ledger)  # or the new turn would be stopped behind one that died long ago
        if options.role:
            from bridge.api.roles import catch_up

            catch_up(ledger)
        with ledger.transaction():
            turn = _accept(caller, ledger, settings, verb, name, prompt, options)
            handle, result = ledger.handle(turn.handle_id), turn_result(ledger, turn)
            unattended = needs_runner(ledger, handle.id)
        if unattended:
            start_runner(ledger, handle, caller.env, caller.may_fork)
    return result


def check_may_work(handle: Handle) -> None:
    if handle.closed_at is not None:
        hint = f"run `phanes-bridge spawn {handle.name} PROMPT` to start it afresh"
        raise Refused("handle_closed", f"{handle.name} is closed", hint)
    if fault := endings.budget_fault(handle.name, handle.cost_usd, handle.launch.max_cost):
        raise Refused(fault.code, fault.message, endings.hint(fault.code, handle.name))


def _check_prompt(prompt: str) -> None:
    def refuse(cause: str, hint: str) -> InvalidInput:
        return InvalidInput("bad_prompt", f"the prompt {cause}", hint)

    if not isinstance(prompt, str) or "\0" in prompt or not is_encodable(prompt):
        raise refuse("is not valid UTF-8 text", "convert it to UTF-8")
    if not prompt.strip():
        raise refuse("is empty", "give it as an argument, with -f FILE, or on standard input")
    if len(prompt.encode()) > MAX_INPUT_BYTES:
        raise refuse("is over 8 MiB", "put the bulk in a file, and tell the worker to read it")


def _check_settings(caller: Caller, settings: Settings, name: str, options: Options) -> None:
    """Before the transaction, since it runs `claude`. An open handle's have been checked."""
    from bridge.claude.preflight import settings_fault

    with Ledger(caller.project) as ledger:
        if (handle := ledger.find_handle(name)) and handle.closed_at is None:
            return
    if fault := settings_fault(new_launch(caller, settings, options, None).launch, caller.env):
        message = f"claude would ignore the whole of --settings, because of {fault}"
        raise InvalidInput("bad_flag", message, "correct it")


def _accept(
    caller: Caller,
    ledger: Ledger,
    settings: Settings,
    verb: Verb,
    name: str,
    prompt: str,
    options: Options,
) -> Turn:
    handle = ledger.named_handle(name) if verb is Verb.RESUME else ledger.find_handle(name)
    is_open = handle is not None and handle.closed_at is None
    if handle and is_open:
        _check_fits(verb, handle, options)
    joinable = verb is Verb.ASK and handle and (is_open or handle.one_turn)
    if handle and joinable and (same := _same_turn(ledger, handle, prompt, options)):
        return same

    number = ledger.turn(handle.id).number + 1 if handle else 1
    new: NewLaunch | None = None
    if handle and (is_open or verb is Verb.RESUME):
        check_may_work(handle)
        _check_persists(ledger, handle)
        handle = ledger.update(handle, settings=settings)
        asked = resolve(options.effort or handle.effort, handle.launch.baseline)
    else:
        if handle and verb is Verb.ASK:
            _check_relaunch(handle, options)
        batch = ledger.open_batch()
        new = new_launch(caller, settings, options, batch.baseline if batch else None)
        asked, generation = new.effort, ledger.generation(handle.id).number + 1 if handle else 1
        handle = ledger.insert(Handle(name, new.launch, settings, asked))
        generations.begin(ledger, handle, generation, asked)

    effort, timeout = higher(asked, handle.effort), options.timeout or handle.launch.timeout
    turn = Turn(handle.id, number, effort, timeout or settings.timeout, time.time())
    warnings = tuple(_warnings(handle, options, asked, effort))
    turn, postscript = ledger.insert(turn._replace(warnings=warnings)), ""
    if options.role:
        from bridge.api.roles import give_role

        turn, postscript = give_role(ledger, handle, turn, options, new)
    elif effort != handle.effort:
        ledger.update(handle, effort=effort)
    return _enqueue(ledger, handle, turn, prompt, postscript)


def _check_persists(ledger: Ledger, handle: Handle) -> None:
    if handle.one_turn and ledger.unfinished(handle.id):
        hint = f"run `phanes-bridge wait {handle.name}`, then spawn it afresh"
        raise Refused("one_turn", f"{handle.name} closes after its one turn", hint)


def _check_relaunch(closed: Handle, options: Options) -> None:
    """A batch closes its handles by itself, so this `ask` may be meant as a resume."""
    had_options = replayed_flags(closed.launch) or closed.launch.claude_settings
    given = options.agent or options.model or options.permission_mode or options.flags is not None
    if closed.batch_id and had_options and not given:
        raise Refused(
            "handle_closed",
            f"{closed.name} was closed, and a new one would not have its agent, model or flags",
            "give its launch options again, or use `spawn` for a worker with none",
        )


def _check_fits(verb: Verb, handle: Handle, options: Options) -> None:
    name = handle.name
    if verb is Verb.SPAWN:
        hint = f"run `phanes-bridge resume {name} PROMPT`, or `phanes-bridge close {name}` first"
        raise Refused("name_in_use", f"{name} is already open", hint)
    if differing := differences(options, handle.launch):
        raise Refused(
            "launch_differs",
            f"{name} was spawned with other values for {', '.join(differing)}",
            f"leave them out, or run `phanes-bridge close {name}` first",
        )


def _same_turn(ledger: Ledger, handle: Handle, prompt: str, options: Options) -> Turn | None:
    """The undelivered turn that this `ask` repeats, unless the caller has since moved past it."""
    files = HandleFiles(ledger.project, handle)
    role = options.role and options.role.strip().lower()
    newest = ledger.turn(handle.id).number
    for later, turn in enumerate([] if handle.pruned else ledger.undelivered(handle.id)[::-1]):
        if turn.state.ended and turn.number + later < newest:
            break  # a later turn has been delivered
        same_part = (turn.role, set(turn.steps)) == (role, set(options.steps))
        path = files.prompt(turn.number)
        if same_part and os.path.exists(path) and read_text(path) == prompt:
            return turn
    return None


def _warnings(
    handle: Handle, options: Options, asked: Effort, own: Effort
) -> Iterator[TurnWarning]:
    if asked != own:
        message = f"asked for effort {asked}, but a handle never goes below its own {own}"
        yield TurnWarning("effort_kept", message)
    if handle.batch_id and not options.role:
        yield TurnWarning("no_role", "it has no --role, so the batch does not count this turn")


def _enqueue(ledger: Ledger, handle: Handle, turn: Turn, prompt: str, postscript: str) -> Turn:
    files = HandleFiles(ledger.project, handle)
    write_whole(files.prompt(turn.number), prompt.encode())
    # Also when empty, over one that a caller left who died before its commit.
    if postscript or os.path.exists(files.postscript(turn.number)):
        write_whole(files.postscript(turn.number), postscript.encode())
    set_aside(files.report(turn.number))
    part = f" as {turn.role} of {','.join(turn.steps) or 'the batch'}" if turn.role else ""
    ledger.log(handle.id, "queued", f"{handle.name}#{turn.number} at effort {turn.effort}{part}")
    is_next = ledger.unfinished(handle.id)[0].id == turn.id
    return (is_next and generations.place(ledger, handle, turn)) or turn
