"""`set`: gives a handle other options from its next invocation on, in the same session."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bridge.api.handles.set_protection import new_protection
from bridge.callers.caller import Caller, refuse_workers
from bridge.claude.config.account import account_of
from bridge.claude.launch.system_prompt import recorded_checksum
from bridge.lifecycle import handles, moved_project
from bridge.model import events, parsing
from bridge.model.codes import ErrorCode
from bridge.model.effort import Effort, resolve
from bridge.model.errors import InvalidInput
from bridge.model.hints import to_run
from bridge.model.options import Options, SetOptions
from bridge.model.profile import Profile
from bridge.model.states import TurnState
from bridge.profiles import compare
from bridge.profiles.drop import to_drop
from bridge.profiles.parse import parse_options
from bridge.profiles.presets import with_preset_for_set
from bridge.profiles.refuse_ignored import refuse_ignored
from bridge.profiles.resolve import check_settings
from bridge.profiles.set import with_options
from bridge.prompts import built_in, fill
from bridge.runner.open_ledger import open_ledger
from bridge.store.ledger import Ledger, Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn
from bridge.tracking.repositories import worktree_path
from bridge.util.values import plain


class Adjustment(NamedTuple):
    """What `set` did. The fields are the keys of its JSON."""

    handle: str
    changes: list[str]
    loses_cache: bool
    """True if the next turn pays for its whole context again."""

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


def set_options(
    caller: Caller,
    name: str,
    given: Mapping[str, object],
    drop: Sequence[str] = (),
    accept: Sequence[str] = (),
    no_check: bool = False,
    unprotect: Sequence[str] = (),
) -> Adjustment:
    name = parsing.handle_name(name)
    options = parse_options(caller, given, SetOptions)
    drop = parsing.checked("--drop", drop, parsing.strings)
    accept = parsing.checked("--accept", accept, parsing.some_of(["account", "agent"]))
    if no_check and "check" in options:
        raise InvalidInput(
            ErrorCode.BAD_OPTION, "--check can't go with --no-check", "drop one of them"
        )
    if no_check:
        options["check"] = None
    unprotect = parsing.checked("--unprotect", unprotect, parsing.path_patterns)
    renewed = options.get("protect", ())  # not a preset's, which would accept edits unasked
    if not (options or drop or accept or unprotect):
        raise InvalidInput(
            ErrorCode.USAGE, "give at least one option to set", to_run("set", "--help")
        )
    with open_ledger(caller.project, to_write=True) as ledger:
        handle = ledger.named_handle(name)
        refuse_workers(caller, ledger, "change a handle")
        options = with_preset_for_set(caller, options, handle.profile)
        return set_parsed(caller, ledger, handle, options, drop, accept, renewed, unprotect)


def set_parsed(
    caller: Caller,
    ledger: Ledger,
    handle: Handle,
    options: Options,
    drop: Sequence[str] = (),
    accept: Sequence[str] = (),
    renewed: Sequence[str] = (),
    unprotect: Sequence[str] = (),
) -> Adjustment:
    """Set options that have been parsed. The patterns in `renewed` get a new baseline."""
    dropped = to_drop(handle.name, handle.profile, drop, options)
    if handle.worktree and "cwd" in options:
        _check_inside(options["cwd"], worktree_path(caller.project, handle.worktree))
    # These checks come before the transaction, since they may run `claude`.
    wanted = with_options(handle.profile, options, dropped)
    refuse_ignored(wanted, options, caller.env)
    if "claude_settings" in options:
        check_settings(wanted, caller.env, options)
    protection = new_protection(caller, ledger, handle, wanted, renewed, unprotect)
    with ledger.write() as tx:
        handle = moved_project.update_paths(tx, tx.fresh(handle))
        handles.check_open(handle)
        new = with_options(handle.profile, options, dropped)._replace(**protection)
        result = _store(tx, handle, _accepting(new, accept, caller.env))
        if "effort" in options:
            result = _set_effort(tx, handle, resolve(options["effort"], new.baseline), result)
    return result


def _accepting(profile: Profile, accept: Sequence[str], env: Mapping[str, str]) -> Profile:
    if "account" in accept:
        profile = profile._replace(account=account_of(profile, env))
    return profile._replace(agent_limits=None) if "agent" in accept else profile


def _check_inside(cwd: str, worktree: str) -> None:
    if not Path(cwd).is_relative_to(worktree):
        message = f"--cwd {cwd} is outside the handle's worktree"
        raise InvalidInput(ErrorCode.BAD_OPTION, message, f"give a folder in {worktree}")


def _store(tx: Transaction, handle: Handle, new: Profile) -> Adjustment:
    old, generation = handle.profile, tx.latest_generation(handle.id)
    changes = list(compare.describe_differences(old, new))
    if changes:
        tx.update(handle, profile=new._replace(session_prompt=recorded_checksum(old)))
        tx.log(handle.id, events.Changed(tuple(changes)))
    if new.cwd != old.cwd:
        tx.update(generation, by_path=True)
        tx.update(handle, notes=(*handle.notes, fill(built_in("new-folder"), new=new.cwd)))
    if new.timeout and new.timeout != old.timeout:
        # The limit also applies to the turns that a `retry` would queue again.
        for turn in [*tx.unfinished(handle.id), *_retryable(tx, handle)]:
            tx.update(turn, timeout=new.timeout)
    loses = compare.loses_cache(old, new) or new.cwd != old.cwd
    return Adjustment(handle.name, changes, generation.is_live and loses)


def _set_effort(tx: Transaction, handle: Handle, effort: Effort, others: Adjustment) -> Adjustment:
    """Change the handle's own effort, and that of the waiting turns which took theirs from it."""
    if effort == handle.effort:
        return others
    if tx.open_batch():
        from bridge.phanes.roles import check_own_effort  # this imports pydantic

        check_own_effort(tx, handle, effort)
    tx.update(handle, effort=effort)
    for turn in [*tx.unfinished(handle.id), *_retryable(tx, handle)]:
        if turn.effort == handle.effort and turn.state is not TurnState.RUNNING and not turn.role:
            tx.update(turn, effort=effort)
    generation = tx.latest_generation(handle.id)
    has_session = generation.is_live or bool(tx.running(handle.id) and not generation.retired)
    change = f"effort is {effort} (was {handle.effort})"
    if has_session and effort.rung < generation.effort.rung:
        change += f", but its session keeps {generation.effort} until it is recycled"
    recycles = has_session and effort.rung > generation.effort.rung
    if recycles:
        change += ", so its next turn starts a new generation"
    tx.log(handle.id, events.Changed((change,)))
    return Adjustment(handle.name, [*others.changes, change], others.loses_cache or recycles)


def _retryable(ledger: Reader, handle: Handle) -> list[Turn]:
    """Return the turns that a `retry` of the handle would queue again."""
    last = ledger.last_ended(handle.id)
    if last is None or not last.error:
        return []
    first = last.behind or last.number
    turns = [ledger.turn(handle.id, first), *ledger.stopped_behind(handle.id, first)]
    return [turn for turn in turns if turn.error]  # the first may be done, as under `--strict`
