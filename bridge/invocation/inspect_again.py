"""Asks `claude` again what it loads, because a worker's settings or agent have changed."""

import os

from bridge.claude.config.agent_files import AgentFile, read_agent
from bridge.claude.launch.inspection import Inspection, inspect
from bridge.claude.launch.preflight import GIVEN
from bridge.claude.launch.settings_check import Lost
from bridge.invocation.jobs import AnyJob
from bridge.invocation.memo import Memo
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import Fault, TurnWarning
from bridge.model.hints import advise
from bridge.model.profile import Checked, Profile
from bridge.util.values import plain


def ask_again(job: AnyJob, memo: Memo) -> Fault | Checked:
    """Return the fault that forbids the launch, or else the new verdict, which `memo` keeps."""
    profile = job.handle.profile
    found = inspect(profile, os.environ)
    if found.refusal:
        message = f"claude would now ignore the whole of --settings, because of {found.refusal}"
        return Fault(ErrorCode.LAUNCH_FAILED, message)
    # A new session without its agent fails by itself, and lists the agents that there are.
    fails_itself = found.agent_missing and not (profile.agent_file or job.generation.resumable)
    if not fails_itself and (cause := _agent_lost(profile, found)):
        return Fault(ErrorCode.AGENT_MISSING, cause)
    if found.lost:
        return _restriction_lost(job.handle.name, found.lost[0])
    if changed := _changed_agent(profile, found):
        message = (
            f"{changed.path} has changed since the spawn, and the worker follows it as it is now"
        )
        warning = TurnWarning(WarningCode.AGENT_CHANGED, message)
        found = found._replace(warnings=(*found.warnings, warning))
    checked = found.verdict(memo.fingerprint)
    if found.may_be_kept:
        memo.keep(plain(checked))
    return checked


def _restriction_lost(name: str, lost: Lost) -> Fault:
    hint = advise("correct that, then run {}", ["retry", name])
    if lost.holds_in:
        hint = advise("run {}, then {}", ["set", name, "--cwd", lost.holds_in], ["retry", name])
    elif lost.path == GIVEN:
        hint = advise("run {}, then spawn it with that corrected", ["close", name])
    where = "its options" if lost.path == GIVEN else lost.path
    return Fault(ErrorCode.RESTRICTION_LOST, f"{where}: {lost.cause}", hint=hint)


def _agent_lost(profile: Profile, found: Inspection) -> str | None:
    replaced = found.own_file != profile.agent_file and _file_edited(profile)
    if found.agent_missing or replaced:
        what = f"file {profile.agent_file}" if profile.agent_file else profile.agent
        return f"claude does not load the agent {what}"
    changed = _changed_agent(profile, found)
    if changed and found.agent_misread:
        return f"claude reads only a part of the frontmatter of {changed.path}"
    if changed and not found.answered and changed.fields.keys() & {"tools", "disallowedtools"}:
        return f"{changed.path} has changed, and claude could not be asked whether its limits hold"
    return None


def _changed_agent(profile: Profile, found: Inspection) -> AgentFile | None:
    if found.agent and profile.agent_checksum not in (None, found.agent.checksum):
        return found.agent
    return None


def _file_edited(profile: Profile) -> bool:
    try:
        path = profile.agent_file
        return path is not None and read_agent(path).checksum != profile.agent_checksum
    except OSError:
        return True
