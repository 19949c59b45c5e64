"""Creates a handle. The slow work goes into a draft, before the transaction that inserts it."""

import os
from typing import NamedTuple

from bridge.api.turns.request import Submission, Verb
from bridge.callers.caller import Caller
from bridge.checks import protect
from bridge.claude.launch.system_prompt import recorded_checksum
from bridge.claude.launch.worktree_rules import with_copied_rules
from bridge.lifecycle import accounts, generations
from bridge.lifecycle.dependencies import first_answer_of
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.errors import Refused
from bridge.model.hints import advise, to_run
from bridge.model.options import STORED, Options
from bridge.model.profile import NewProfile, NewWorktree, Profile
from bridge.profiles import compare
from bridge.profiles.resolve import new_profile
from bridge.profiles.set import with_options
from bridge.prompts import built_in, fill
from bridge.runner.open_ledger import create_ledger
from bridge.store.ledger import Ledger, Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Handle
from bridge.tracking import own_worktrees
from bridge.tracking.repositories import worktree_path
from bridge.util.text import one_line


class Draft(NamedTuple):
    """A new handle that is ready to be inserted."""

    new: NewProfile
    source: Handle | None
    worktree: NewWorktree | None
    notes: tuple[str, ...]

    def insert(self, tx: Transaction, asked: Submission, closed: Handle | None) -> Handle:
        if closed and asked.verb is Verb.ASK:
            _check_respawn(closed, self.new.profile, asked.options)
        new, worktree = self.new, self.worktree and self.worktree.name
        handle = Handle(asked.name, new.profile, asked.settings, new.effort)
        handle = handle._replace(root=tx.project.root, worktree=worktree, notes=self.notes)
        handle = tx.insert(handle)
        number = tx.latest_generation(closed.id).number + 1 if closed else 1
        generation = generations.begin(tx, handle, number, new.effort)
        if self.source:
            tx.update(generation, source_id=self.source.id)
        return handle

    def discard(self, caller: Caller) -> None:
        _discard(caller, self.worktree)


def draft_handle(caller: Caller, ledger: Ledger, asked: Submission) -> Draft:
    options, warnings, source = asked.options, list[TurnWarning](), None
    if "from_" in options:
        source = _source(ledger, options["from_"])
        accounts.refuse_other(source, caller.env)
        if asked.terms.approvals:  # the source's value would leave the callback unused
            options = {"approvals": True} | options
        options, warnings = _as_a_fork(ledger, source, options)
    made = None
    if options.get("worktree"):
        create_ledger(ledger)
        cwd = options.get("cwd", os.path.realpath(caller.cwd))
        copied = None if asked.terms.commit else source
        made = own_worktrees.make(caller, ledger, asked.name, cwd, copied, asked.terms.commit)
        options = options | {"cwd": made.cwd}
        warnings += made.warnings
    batch = ledger.open_batch()
    try:
        folder, patterns = options.get("cwd", caller.cwd), asked.options.get("protect", ())
        protect.refuse_unusable(caller.project, folder, patterns, caller.env)
        new = new_profile(caller, asked.settings, options, batch.baseline if batch else None)
    except BaseException:
        _discard(caller, made)
        raise
    notes: tuple[str, ...] = ()
    if source:
        new = new._replace(profile=_beside_its_source(caller, new.profile, source, made))
        moved = new.profile.cwd != source.profile.cwd
        notes = (fill(built_in("new-folder"), new=new.profile.cwd),) if moved else ()
    return Draft(new._replace(warnings=(*new.warnings, *warnings)), source, made, notes)


def _discard(caller: Caller, made: NewWorktree | None) -> None:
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
    if profile.worktree and not source.worktree:  # the worktree has been merged and removed
        profile = profile._replace(cwd=ledger.project.root)
    return source._replace(profile=profile)


def _as_a_fork(ledger: Reader, source: Handle, given: Options) -> tuple[Options, list[TurnWarning]]:
    """Return the given options together with the inherited ones, and the fork's warnings."""
    old = source.profile
    new = with_options(old, given)
    new = new._replace(worktree=new.worktree or old.worktree)  # a fork never shares a worktree
    values = {name: getattr(new, name) for name, stored in STORED.items() if stored.inherited}
    inherited = {name: value for name, value in values.items() if value is not None}
    if not new.claude_settings and "claude_settings" not in given:
        del inherited["claude_settings"]  # so that claude is not asked to check empty settings
    warnings = [
        TurnWarning(WarningCode.RESTRICTION_LIFTED, f"unlike {source.name}, it {one}")
        for one in compare.lifted_restrictions(old, new)
    ]
    if compare.loses_cache(old, new):
        warnings.append(
            TurnWarning(
                WarningCode.PREFIX_CHANGED,
                f"with these options it shares no cached prefix with {source.name}",
            )
        )
    if waited := first_answer_of(ledger, source):
        message = f"it forks {source.name} once {source.name}#{waited.number} is done"
        warnings.append(TurnWarning(WarningCode.FORK_WAITS, message))
    effort = ledger.latest_generation(source.id).effort
    return {"effort": effort} | given | inherited, warnings


def _beside_its_source(
    caller: Caller, profile: Profile, source: Handle, made: NewWorktree | None
) -> Profile:
    """Let a fork find its source's session, and hold it to its source's account and rules."""
    profile = profile._replace(
        config_dir=source.profile.config_dir,
        account=source.profile.account or profile.account,
        session_prompt=recorded_checksum(source.profile),
    )
    if profile.agent == source.profile.agent and source.profile.agent_limits:
        profile = profile._replace(agent_limits=source.profile.agent_limits)
    if not (source.worktree and made):
        return profile
    old, new = (worktree_path(caller.project, name) for name in (source.worktree, made.name))
    return with_copied_rules(profile, old, new, caller.env, [profile.claude_settings])


def _check_respawn(closed: Handle, new: Profile, options: Options) -> None:
    """Refuse an `ask` whose new worker would lack a restriction of the closed one."""
    if lost := compare.lost_by_respawn(closed.profile, new, options, bool(closed.batch_id)):
        words = "give its launch options again, or run {} for a worker without them"
        raise Refused(
            ErrorCode.HANDLE_CLOSED,
            f"{closed.name} was closed, and a new one would not have its "
            + one_line(", ".join(lost), 300),
            advise(words, ["spawn", closed.name, "PROMPT"]),
        )
