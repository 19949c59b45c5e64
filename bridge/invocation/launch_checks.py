"""Checking, before each invocation, that `claude` would still run a handle as it was spawned.

This matters because a resume that has lost its agent doesn't fail: it gets every tool. `claude`
itself is asked only when a file has changed.
"""

import json
import os
from contextlib import suppress

from bridge.claude.config.agent_files import AgentFile, read_agent
from bridge.claude.config.fingerprint import fingerprint
from bridge.claude.config.read_file import read_object
from bridge.claude.config.settings_files import can_block_tools
from bridge.claude.launch.inspection import Inspection, inspect
from bridge.invocation.jobs import AnyJob, DigestJob
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import Fault, TurnWarning
from bridge.model.profile import Checked, Profile
from bridge.store.files import write_new
from bridge.store.layout import HandleFiles
from bridge.store.reader import Reader
from bridge.util.values import plain, reader_of


def check(ledger: Reader, job: AnyJob) -> Fault | list[TurnWarning]:
    """Return the fault that forbids the launch, or else the warnings for the caller."""
    profile = job.handle.profile
    if isinstance(job, DigestJob) and not can_block_tools(profile, os.environ):
        return Fault(
            ErrorCode.BLOCKED, "managed settings leave no way to keep its tools from running"
        )
    if cause := _file_lost(profile):
        return Fault(ErrorCode.AGENT_MISSING, f"the agent file {profile.agent_file} {cause}")
    mark = fingerprint(profile, os.environ)
    if mark is None:
        return []
    memo = os.path.join(HandleFiles(ledger.project, job.handle).folder, "checked.json")
    for known in (profile.checked, _remembered(memo)):
        if known and known.fingerprint == mark:
            return list(known.warnings)
    return _ask_again(job, mark, memo)


def _file_lost(profile: Profile) -> str | None:
    if not profile.agent_file:
        return None
    try:
        agent = read_agent(profile.agent_file)
    except OSError as error:
        return f"can't be read: {error.strerror}"
    return None if agent.name == profile.agent else f"no longer defines {profile.agent}"


def _remembered(memo: str) -> Checked | None:
    with suppress(TypeError, ValueError):
        known: Checked = reader_of(Checked)(read_object(memo))
        return known
    return None


def _ask_again(job: AnyJob, mark: int, memo: str) -> Fault | list[TurnWarning]:
    profile = job.handle.profile
    found = inspect(profile, os.environ)
    if found.refusal:
        message = f"claude would now ignore the whole of --settings, because of {found.refusal}"
        return Fault(ErrorCode.LAUNCH_FAILED, message)
    if found.agent_missing and not (profile.agent_file or job.generation.resumable):
        return list(found.warnings)  # a new session fails by itself, and lists the agents
    if cause := _agent_lost(profile, found):
        return Fault(ErrorCode.AGENT_MISSING, cause)
    warnings = list(found.warnings)
    if changed := _changed_agent(profile, found):
        message = f"{changed.path} has changed since the spawn: so may model and tools"
        warnings.append(TurnWarning(WarningCode.AGENT_CHANGED, message))
    if not found.agent_unread:  # the fingerprint would miss a change to an unread agent file
        with suppress(OSError):  # without the memo, claude is merely asked again
            write_new(memo, json.dumps(plain(Checked(mark, tuple(warnings)))).encode())
    return warnings


def _agent_lost(profile: Profile, found: "Inspection") -> str | None:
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


def _changed_agent(profile: Profile, found: "Inspection") -> AgentFile | None:
    if found.agent and profile.agent_checksum not in (None, found.agent.checksum):
        return found.agent
    return None


def _file_edited(profile: Profile) -> bool:
    try:
        path = profile.agent_file
        return path is not None and read_agent(path).checksum != profile.agent_checksum
    except OSError:
        return True
