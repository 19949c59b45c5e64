"""The check before each launch: the worker gets the restrictions, tools and account asked for.

`claude` doesn't fail when it has lost one of them: a resume without its agent gets every tool.
`claude` itself is asked only when something that it reads has changed.
"""

import os
from contextlib import suppress

from bridge.claude.config.agent_files import read_agent
from bridge.claude.config.agent_limits import lifted_limit
from bridge.claude.config.fingerprint import fingerprint
from bridge.claude.config.settings_files import can_block_tools, managed_effort
from bridge.claude.launch import trial_start
from bridge.claude.launch.flags import missing_folders
from bridge.claude.launch.hook_support import why_approvals_fail
from bridge.invocation.jobs import AnyJob, DigestJob, TurnJob
from bridge.invocation.memo import Memo
from bridge.lifecycle import accounts
from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.model.hints import advise
from bridge.model.profile import AgentLimits, Checked, Profile
from bridge.rules.ending_hints import unavailable_fault
from bridge.store.layout import HandleFiles
from bridge.store.reader import Reader
from bridge.store.rows import Handle
from bridge.util.values import reader_of


def check(ledger: Reader, job: AnyJob) -> Fault | Checked:
    """Return the fault that forbids the launch, or else what the launch has to know."""
    handle, folder = job.handle, HandleFiles(ledger.project, job.handle).folder
    if fault := accounts.fault(handle, os.environ, then_retry=True):
        return fault
    if isinstance(job, DigestJob) and not can_block_tools(handle.profile, os.environ):
        return Fault(
            ErrorCode.BLOCKED, "managed settings leave no way to keep its tools from running"
        )
    checked = _files_checked(job, folder)
    if isinstance(checked, Fault):
        return checked
    fault = _agent_loosened(handle, checked)
    if not fault and isinstance(job, TurnJob):  # A digest uses no tool.
        fault = _option_unavailable(job) or _guard_lost(handle, checked)
        fault = fault or _not_loaded(ledger, job, checked, folder)
    return fault or checked


def _files_checked(job: AnyJob, folder: str) -> Fault | Checked:
    profile = job.handle.profile
    if cause := _file_lost(profile):
        return Fault(ErrorCode.AGENT_MISSING, f"the agent file {profile.agent_file} {cause}")
    mark = fingerprint(profile, os.environ)
    if mark is None:
        return Checked(0, ())
    if profile.checked and profile.checked.fingerprint == mark:
        return profile.checked
    memo = Memo(folder, "checked", mark)
    with suppress(TypeError, ValueError):
        known: Checked | None = reader_of(Checked)(memo.answer())
        if known:
            return known
    from bridge.invocation.inspect_again import ask_again

    return ask_again(job, memo)


def _agent_loosened(handle: Handle, checked: Checked) -> Fault | None:
    profile = handle.profile
    now = checked.agent_limits or AgentLimits()
    if not (profile.agent_limits and (lifted := lifted_limit(profile.agent_limits, now))):
        return None
    words = "restore the file, or accept the change with {}; then run {}"
    hint = advise(words, ["set", handle.name, "--accept", "agent"], ["retry", handle.name])
    message = f"the agent {profile.agent} has changed since the spawn: {lifted}"
    return Fault(ErrorCode.RESTRICTION_LOST, message, hint=hint)


def _guard_lost(handle: Handle, checked: Checked) -> Fault | None:
    if not checked.guards:
        return None
    from bridge.invocation import guard_hooks

    return guard_hooks.missing_guard(handle, checked, os.environ)


def _option_unavailable(job: AnyJob) -> Fault | None:
    name, profile, effort = job.handle.name, job.handle.profile, job.generation.effort
    retry = ["retry", name]
    if (imposed := managed_effort(profile, os.environ)) not in (None, effort):
        message = f"managed settings set the effort to {imposed}, so it can't run at {effort}"
        again = ["spawn", name, "PROMPT", "--effort", str(imposed)]
        hint = advise("run {}, then {}", ["close", name], again)
    elif gone := missing_folders(profile.flags, profile.cwd):
        message = f"--add-dir {gone[0]} is no longer a folder"
        drop = ["set", name, "--drop", "add-dir"]
        hint = advise("bring it back or run {}, then {}", drop, retry)
    elif profile.approvals and (reason := why_approvals_fail(profile, os.environ)):
        message = f"no call can wait for approval, since {reason}"
        hint = advise("to deny such calls, run {}, then {}", ["set", name, "--no-approvals"], retry)
    else:
        return None
    return Fault(ErrorCode.OPTION_UNAVAILABLE, message, hint=hint)


def _not_loaded(ledger: Reader, job: TurnJob, checked: Checked, folder: str) -> Fault | None:
    """Return a fault if the worker would lack its model, or a plugin or server that was named."""
    handle, profile = job.handle, job.handle.profile
    model = profile.model or (None if checked.agent_model == "inherit" else checked.agent_model)
    mark = trial_start.fingerprint(profile, os.environ, model)
    memo = Memo(folder, "started", mark or 0)
    if (mark is None or memo.answer()) and not _lacked_an_option(ledger, job):
        return None
    if causes := trial_start.what_is_missing(profile, os.environ, model):
        return unavailable_fault(handle.name, causes[0])
    memo.keep(causes is not None)
    return None


def _lacked_an_option(ledger: Reader, job: TurnJob) -> bool:
    """True if the last try failed for that, so that the files alone can't be trusted."""
    if tried := ledger.last_invocation(job.turn):
        return tried.outcome == ErrorCode.OPTION_UNAVAILABLE
    last = ledger.last_ended(job.handle.id)
    if last and last.behind:
        last = ledger.turn(job.handle.id, last.behind)
    return bool(last and last.error and last.error.code == ErrorCode.OPTION_UNAVAILABLE)


def _file_lost(profile: Profile) -> str | None:
    if not profile.agent_file:
        return None
    try:
        agent = read_agent(profile.agent_file)
    except OSError as error:
        return f"can't be read: {error.strerror}"
    return None if agent.name == profile.agent else f"no longer defines {profile.agent}"
