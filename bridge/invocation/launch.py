"""Launching an invocation: `prepare` does all that is slow, and `hold` records the launch.

The transaction of `hold` also claims the slot. If the handle's worktree has to be set up first, the
same two steps start `worktree_setup` instead.
"""

import os
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from bridge.claude.config.settings_files import claude_home, invocation_settings
from bridge.claude.launch import command, mcp_config
from bridge.claude.launch.flags import fork_flags
from bridge.claude.launch.permissions import denying_flags
from bridge.claude.launch.system_prompt import prompt_checksum, recorded_checksum
from bridge.claude.transcript.entries import find_transcript, size_of
from bridge.claude.transcript.token_usage import last_cost_state
from bridge.invocation import budget, launch_checks, slash_commands
from bridge.invocation.jobs import AnyJob, Order
from bridge.invocation.worker_settings import (
    added_settings,
    profile_to_launch,
    system_prompt_flags,
    with_checked_limits,
)
from bridge.model import events
from bridge.model.checks import Baseline
from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault, TurnWarning
from bridge.model.errors import InvalidInput, Refused
from bridge.model.hints import advise
from bridge.model.profile import Checked, Profile
from bridge.model.states import Job, ProcessKind
from bridge.model.usage import Spend
from bridge.rules.ending_hints import budget_fault
from bridge.store.faults import file_fault
from bridge.store.files import set_aside, write_new
from bridge.store.layout import HandleFiles, InvocationFiles
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Invocation, Process
from bridge.supervision import start
from bridge.system import gate
from bridge.tracking.repositories import working_tree_of

_LEAST_BUDGET = 0.0001  # `claude` refuses a budget of zero


class Prepared(NamedTuple):
    order: Order
    program: start.Program
    budget_usd: float | None
    transcript_from: int
    inherited: Spend
    tree: str | None
    snapshot: str | None
    warnings: list[TurnWarning]
    profile: Profile
    """The handle's profile, with what this launch adds to it."""


def prepare(ledger: Reader, job: AnyJob) -> Prepared | start.Program | Fault:
    """Check that the job can run, and write the files that its process will use."""
    try:
        return _prepare(ledger, job)
    except InvalidInput as error:
        if error.code is ErrorCode.BAD_PROMPT:  # a retry would meet the same fault
            hint = advise("run {}", ["resume", job.handle.name, "PROMPT"])
            return Fault(error.code, error.message, hint=hint)
        return Fault(ErrorCode.LAUNCH_FAILED, error.message)
    except Refused as refusal:
        return Fault(ErrorCode.LAUNCH_FAILED, refusal.message, hint=refusal.advice)
    except OSError as error:
        return Fault(ErrorCode.LAUNCH_FAILED, file_fault(error).message)


def _prepare(ledger: Reader, job: AnyJob) -> Prepared | start.Program | Fault:
    handle = job.handle
    if fault := budget_fault(
        handle.name, handle.cost_usd, handle.profile.max_cost, then_retry=True
    ):
        return fault
    if fault := budget.exhausted(ledger, handle.settings, handle.run_id):
        return fault
    if fault := budget.unmeasurable(ledger, handle) or job.obstacle(ledger):
        return fault
    if handle.worktree:
        from bridge.invocation.worktree_setup import prepare_worktree

        if first := prepare_worktree(ledger, job):
            return first
    if not os.path.isdir(handle.profile.cwd):
        words = "bring it back or run {}, then {}"
        hint = advise(words, ["set", handle.name, "--cwd", "DIR"], ["retry", handle.name])
        return Fault(ErrorCode.LAUNCH_FAILED, f"its folder {handle.profile.cwd} is gone", hint=hint)
    checked = launch_checks.check(ledger, job)
    return checked if isinstance(checked, Fault) else _write_files(ledger, job, checked)


def hold(
    tx: Transaction, job: AnyJob, prepared: Prepared | start.Program | Fault
) -> gate.HeldProcess | None:
    """Return the job's process, recorded and waiting to be released, or None if the job failed."""
    if isinstance(prepared, Fault):
        job.give_up(tx, prepared)
        return None
    program = prepared.program if isinstance(prepared, Prepared) else prepared
    try:
        held, process = start.hold(tx, job.handle, program)
    except OSError as error:
        job.give_up(tx, Fault(ErrorCode.LAUNCH_FAILED, file_fault(error).message))
        return None
    if isinstance(prepared, Prepared):
        _record_invocation(tx, job, prepared, process)
    return held


def _record_invocation(tx: Transaction, job: AnyJob, prepared: Prepared, process: Process) -> None:
    order, generation = prepared.order, job.generation
    invocation = Invocation(
        handle_id=job.handle.id,
        generation=generation.number,
        job=order.job,
        turn=order.turn,
        folder=order.folder,
        session_id=generation.session_id,
        resumed=generation.resumable,
        effort=generation.effort,
        process_id=process.id,
        claude_home=claude_home(prepared.program.env),
        transcript_from=prepared.transcript_from,
        started_at=process.started_at,
        budget_usd=prepared.budget_usd,
        forked=generation.fork_of is not None,
        inherited=prepared.inherited,
        model_asked=job.handle.profile.model,
        has_schema=order.profile.has_schema,
        is_rework=order.is_rework,
        tree=prepared.tree,
        snapshot=prepared.snapshot,
        notes_sent=len(job.handle.notes),
    )
    tx.insert(invocation)
    if prepared.profile != job.handle.profile:
        tx.update(job.handle, profile=prepared.profile)
    job.record_launch(tx, prepared.warnings)
    event = events.Launched(
        order.job, invocation.resumed, generation.number, generation.effort, process.pid
    )
    tx.log(job.handle.id, event, order.turn)


def _write_files(ledger: Reader, job: AnyJob, checked: Checked) -> Prepared:
    handle, generation = job.handle, job.generation
    profile = with_checked_limits(profile_to_launch(ledger.project, handle, os.environ), checked)
    order = job.order(ledger, profile.defaulting_to(generation.pinned_model))
    profile, effort, session_id = order.profile, generation.effort, generation.session_id
    own = HandleFiles(ledger.project, handle)
    files = own.invocation(order.folder)
    if size_of(files.stdout):
        # This try has run before, so the ledger was restored from an older copy.
        set_aside(os.path.dirname(files.stdout))
    env = command.worker_environment(profile, effort, os.environ)
    if order.turn and handle.worktree:
        from bridge.checks import own_code

        env |= own_code.variables(ledger.project, handle, order.turn)
    env = start.with_marker(env, ledger.project)
    may_spend = _may_spend(ledger, handle)
    transcript = find_transcript(claude_home(env), session_id)
    source = generation.fork_of and find_transcript(claude_home(env), generation.fork_of)
    if source and any(one.session_id == generation.fork_of for one in ledger.in_flight()):
        source = _frozen_copy(source, files)
    if generation.fork_of:
        session, resume, forking = source or generation.fork_of, True, fork_flags(session_id)
    else:
        session = (generation.by_path and transcript) or session_id
        resume, forking = generation.resumable, []
    kept = _profile_to_keep(handle.profile, checked, resume)
    if order.turn:
        kept = kept._replace(baselines=_baselines(ledger, handle))
    has_shared_budget = budget.has_limit(ledger, handle)
    added = added_settings(ledger.project, handle, profile, order.turn, env, has_shared_budget)
    private = profile._replace(
        flags=mcp_config.in_files(profile.flags, os.path.dirname(files.stdin))
    )
    argv = command.command_line(private, session, resume, effort, files.settings, may_spend)
    argv[1:1] = [
        *forking,
        *system_prompt_flags(own.folder, kept, checked),
        *denying_flags(added, profile),
    ]
    prompt, hooks = slash_commands.delivery(ledger.project, handle, order)
    added += hooks
    start.write_streams(own.process(ProcessKind.CLAUDE, order.folder), prompt)
    settings = invocation_settings(profile, effort, env, order.job is Job.DIGEST, added)
    write_new(files.settings, settings)
    inherited = _spent_by(source) if source else Spend()
    tree = working_tree_of(ledger.project, handle) if order.job is Job.TURN else None
    snapshot, trouble = _first_snapshot(ledger, handle, tree)
    written = size_of(transcript)
    program = start.Program(
        ProcessKind.CLAUDE, order.turn, order.folder, argv, env, profile.cwd, order.allowed_s
    )
    return Prepared(
        order,
        program,
        may_spend,
        written,
        inherited,
        tree,
        snapshot,
        [*checked.warnings, *trouble],
        kept,
    )


def _baselines(ledger: Reader, handle: Handle) -> tuple[Baseline, ...]:
    if not handle.profile.protect:
        return ()
    from bridge.checks.protect import baselines_for

    return baselines_for(ledger, handle, os.environ)


def _first_snapshot(
    ledger: Reader, handle: Handle, tree: str | None
) -> tuple[str | None, Sequence[TurnWarning]]:
    if tree is None or not handle.settings.track_changes:
        return None, ()
    from bridge.tracking import turn_changes

    return turn_changes.before(ledger.project, handle, tree)


def _profile_to_keep(profile: Profile, checked: Checked, is_resume: bool) -> Profile:
    """Add what later launches are compared with: the system prompt, and the agent's limits."""
    began_with = (
        recorded_checksum(profile)
        if is_resume
        else prompt_checksum(profile, checked.agent_checksum)
    )
    limits = profile.agent_limits or checked.agent_limits
    return profile._replace(session_prompt=began_with, agent_limits=limits)


def _may_spend(ledger: Reader, handle: Handle) -> float | None:
    """Return what is left of the handle's own budget or of a shared one, whichever is less."""
    own = None if handle.profile.max_cost is None else handle.profile.max_cost - handle.cost_usd
    limits = [one for one in (own, budget.left(ledger, handle)) if one is not None]
    return max(min(limits), _LEAST_BUDGET) if limits else None


def _frozen_copy(transcript: str, files: InvocationFiles) -> str:
    """Copy the transcript of a running source, whose cost could change before the fork reads it."""
    folder = os.path.dirname(files.stdin)
    os.makedirs(folder, exist_ok=True)
    return str(shutil.copy(transcript, folder))


def _spent_by(transcript: str) -> Spend:
    return last_cost_state(transcript, 0, size_of(transcript)) or Spend()
