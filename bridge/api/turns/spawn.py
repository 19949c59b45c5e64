"""A new handle: all that is slow about it comes before the transaction that inserts it."""

import os
from typing import NamedTuple

from bridge.api.turns.request import Submission, Verb
from bridge.callers.caller import Caller
from bridge.claude.config.settings_files import merge
from bridge.claude.launch.command import replayed_flags
from bridge.git.locate import find_root
from bridge.lifecycle import generations
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.errors import Refused
from bridge.model.hints import to_run
from bridge.model.profile import NewProfile, NewWorktree
from bridge.profiles import change
from bridge.profiles.options import Options
from bridge.profiles.resolve import new_profile
from bridge.prompts import built_in, fill
from bridge.runner.open_ledger import create_ledger
from bridge.store.ledger import Ledger, Transaction
from bridge.store.migrations import FORMAT
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn
from bridge.tracking import own_worktrees
from bridge.util.paths import rebased

# What a fork takes from its source as it is, or as the options amend it.
_INHERITED = (
    "agent", "allow", "approvals", "baseline", "claude_settings", "cwd", "disallow", "flags",
    "max_cost", "max_resumes", "max_tokens", "model", "permission_mode", "schema", "timeout",
    "worktree",
)  # fmt: skip


class Draft(NamedTuple):
    new: NewProfile
    source: Handle | None
    worktree: NewWorktree | None
    notes: tuple[str, ...]


def draft_handle(caller: Caller, ledger: Ledger, asked: Submission) -> Draft:
    options, warnings, source = asked.options, list[TurnWarning](), None
    if "from_" in options:
        source = _source(ledger, options["from_"])
        if asked.terms.approvals:  # else the source's would stand, and no callback be asked
            options = {"approvals": True} | options
        options, warnings = _as_a_fork(ledger, source, options)
    made = None
    if options.get("worktree"):
        create_ledger(ledger)
        options, made = _in_a_worktree(caller, asked.name, options, source)
        warnings += made.warnings
    batch = ledger.open_batch()
    try:
        new = new_profile(caller, asked.settings, options, batch.baseline if batch else None)
    except BaseException:
        discard(caller, made)
        raise
    notes: tuple[str, ...] = ()
    if source:
        # Its session is found only where the source keeps it.
        new = new._replace(profile=new.profile._replace(config_dir=source.profile.config_dir))
        moved = new.profile.cwd != source.profile.cwd
        notes = (fill(built_in("new-folder"), new=new.profile.cwd),) if moved else ()
    return Draft(new._replace(warnings=(*new.warnings, *warnings)), source, made, notes)


def insert_handle(
    tx: Transaction, asked: Submission, draft: Draft, closed: Handle | None
) -> Handle:
    if closed and asked.verb is Verb.ASK:
        _check_respawn(closed, asked.options)
    new, worktree = draft.new, draft.worktree and draft.worktree.name
    handle = Handle(asked.name, new.profile, asked.settings, new.effort, format=FORMAT)
    handle = tx.insert(handle._replace(root=tx.project.root, worktree=worktree, notes=draft.notes))
    number = tx.latest_generation(closed.id).number + 1 if closed else 1
    generation = generations.begin(tx, handle, number, new.effort)
    if draft.source:
        tx.update(generation, source_id=draft.source.id)
    return handle


def respawn_warnings(asked: Submission, closed: Handle | None, new: Handle) -> list[TurnWarning]:
    """An `ask` after `merge --close` may be meant as a follow-up in the worktree."""
    had_worktree = closed is not None and closed.profile.worktree
    if asked.verb is not Verb.ASK or not had_worktree or new.worktree:
        return []
    message = f"{new.name} was closed, so this is a new worker, and it has no worktree"
    return [TurnWarning(WarningCode.SPAWNED_AFRESH, message)]


def first_answer_of(ledger: Reader, source: Handle) -> Turn | None:
    """The turn that a fork must wait for, since its source has no session worth forking yet."""
    generation = ledger.latest_generation(source.id)
    return None if generation.resumable or generation.retired else ledger.head(source.id)


def discard(caller: Caller, made: NewWorktree | None) -> None:
    if made:
        own_worktrees.discard(caller, made)


def _source(ledger: Reader, name: str) -> Handle:
    source = ledger.named_handle(name)
    generation = ledger.latest_generation(source.id)
    knows = generation.resumable or generation.fork_of or ledger.predecessor(generation)
    if not (knows or ledger.head(source.id)):
        raise Refused(
            ErrorCode.NOTHING_TO_FORK,
            f"{name} has never answered, so a fork would know nothing",
            to_run("why", name),
        )
    profile = source.profile.moved(source.root or ledger.project.root, ledger.project.root)
    if profile.worktree and not source.worktree:  # it has been merged and removed
        profile = profile._replace(cwd=ledger.project.root)
    return source._replace(profile=profile)


def _as_a_fork(ledger: Reader, source: Handle, given: Options) -> tuple[Options, list[TurnWarning]]:
    old = source.profile
    own: Options = {name: given[name] for name in ("agent", "baseline", "schema") if name in given}
    own["worktree"] = old.worktree or given.get("worktree", False)  # never the source's own
    new = change.amended(old, given)._replace(**own)
    inherited = {name: getattr(new, name) for name in _INHERITED if getattr(new, name) is not None}
    warnings = [
        TurnWarning(WarningCode.RESTRICTION_LIFTED, f"unlike {source.name}, it {one}")
        for one in change.lifted(old, new)
    ]
    if change.costs_the_prefix(old, new):
        warnings.append(
            TurnWarning(
                WarningCode.PREFIX_CHANGED,
                f"with these options it shares no cached prefix with {source.name}",
            )
        )
    if waited := first_answer_of(ledger, source):
        message = f"it forks {source.name} once {source.name}#{waited.number} is done"
        if new.worktree:
            message += ", but its worktree is copied now, and will lack that turn's later changes"
        warnings.append(TurnWarning(WarningCode.FORK_WAITS, message))
    effort = ledger.latest_generation(source.id).effort
    return {"effort": effort} | given | inherited, warnings


def _in_a_worktree(
    caller: Caller, name: str, options: Options, source: Handle | None
) -> tuple[Options, NewWorktree]:
    """A rule for a path of the project holds for its copy in the worktree too."""
    cwd = options.get("cwd", os.path.realpath(caller.cwd))
    made = own_worktrees.make(caller, name, cwd, source.worktree if source else None)
    old, new = find_root(cwd) or cwd, find_root(made.cwd) or made.cwd
    settings = options.get("claude_settings", {})
    rules = {
        kind: found
        for kind, found in settings.get("permissions", {}).items()
        if kind in ("ask", "deny")
    }
    copied = {"permissions": rebased(rules, old, new)} if rules else {}
    disallow = options.get("disallow", ())
    return options | {
        "cwd": made.cwd,
        "claude_settings": merge([settings, copied]),
        "disallow": tuple(dict.fromkeys([*disallow, *rebased(disallow, old, new)])),
    }, made


def _check_respawn(closed: Handle, options: Options) -> None:
    """A batch closes its handles by itself, so this `ask` may be meant as a resume."""
    had_options = replayed_flags(closed.profile) or closed.profile.claude_settings
    given = options.keys() & {"agent", "model", "permission_mode", "flags"}
    if closed.batch_id and had_options and not given:
        raise Refused(
            ErrorCode.HANDLE_CLOSED,
            f"{closed.name} was closed, and a new one would not have its agent, model or flags",
            "give its launch options again, or use `spawn` for a worker with none",
        )
