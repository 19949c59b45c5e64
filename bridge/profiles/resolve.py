"""Makes a new handle's profile from its options, the settings and its agent's file."""

import os
from collections.abc import Mapping

from bridge.callers.caller import Caller
from bridge.claude.config.account import account_of
from bridge.claude.config.agent_files import AgentFile
from bridge.claude.config.agent_limits import limits_of
from bridge.claude.config.fingerprint import fingerprint
from bridge.claude.config.settings_files import agent_in_settings, scope_of
from bridge.claude.launch.command import find_claude
from bridge.claude.launch.inspection import Inspection, inspect
from bridge.claude.launch.warnings import launch_warnings
from bridge.model import parsing
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.effort import Effort, EffortClass, declared_baseline, resolve
from bridge.model.endings import TurnWarning
from bridge.model.errors import InvalidInput
from bridge.model.options import Options
from bridge.model.profile import NewProfile, Profile
from bridge.model.settings import Settings
from bridge.profiles.refuse_ignored import refuse_ignored, refuse_ignored_keys
from bridge.profiles.set import check_flags_against_options
from bridge.store.project import Project


def new_profile(
    caller: Caller, settings: Settings, options: Options, batch_baseline: Effort | None
) -> NewProfile:
    """Return a new handle's profile and effort. An option beats the setting of the same name."""
    config_dir = caller.env.get("CLAUDE_CONFIG_DIR")
    inherited = caller.env.get("CLAUDE_EFFORT")
    baseline = declared_baseline(
        options.get("baseline"), batch_baseline, settings.baseline, inherited
    )
    has_classes = _has_effort_classes(caller.project)
    here = os.path.realpath(caller.cwd)
    unset: Options = {"timeout": None, "flags": [], "claude_settings": {}}
    values = settings._asdict() | unset | options
    values |= {
        "claude": find_claude(settings.claude, caller.cwd, caller.env),
        "cwd": parsing.checked("--cwd", options.get("cwd", here), parsing.words),
        "config_dir": os.path.join(caller.cwd, config_dir) if config_dir else None,
        "baseline": baseline or (Effort.MEDIUM if has_classes else Effort.HIGH),
    }
    profile = Profile(**{name: values[name] for name in Profile._fields if name in values})
    check_flags_against_options(options.get("flags", []), profile)
    if profile.permission_mode == "dontAsk" and "approvals" not in options:
        profile = profile._replace(approvals=False)
    refuse_ignored(profile, options, caller.env)
    profile = profile._replace(
        account=account_of(profile, caller.env),
        agent=profile.agent or agent_in_settings(profile, caller.env),
    )
    profile, found = _inspected(profile, caller.env, options)
    agent, warnings = found.agent, list(found.warnings)
    if found.agent_unread:
        raise InvalidInput(
            ErrorCode.BAD_AGENT,
            f"the file of the agent {profile.agent} can't be read, so its limits might not hold",
            "unpack its plugin and give --plugin-dir that folder, or copy it to .claude/agents/",
        )
    if agent:
        refuse_ignored_keys(profile, agent)
    warnings += launch_warnings(scope_of(profile, caller.env), caller.env, profile.claude_settings)

    fields = agent.fields if agent else {}
    effort_class = EffortClass.BASELINE
    if agent and (written := fields.get("effort_class")):
        what = f"effort_class in {agent.path}"
        effort_class = parsing.checked(
            what, written, parsing.one_of(EffortClass), ErrorCode.BAD_AGENT
        )
    effort = resolve(options.get("effort", effort_class), profile.baseline)
    own = fields.get("effort", "").lower()
    if (
        agent
        and own not in ("", effort)
        and "effort" not in options
        and "effort_class" not in fields
    ):
        goes_by_class = batch_baseline or (has_classes and _is_phanes(caller.project))
        if own in list(Effort) and not goes_by_class:
            effort = Effort(own)
        else:
            warnings.append(_own_effort_unused(agent, effort))
    return NewProfile(
        profile,
        effort=effort,
        standing_effort=resolve(effort_class, batch_baseline or profile.baseline),
        model=profile.model or fields.get("model", ""),
        warnings=tuple(warnings),
    )


def _is_phanes(project: Project) -> bool:
    return os.path.exists(os.path.join(project.root, ".phanes", "config.json"))


def _has_effort_classes(project: Project) -> bool:
    # The import loads pydantic, so only a Phanes project pays for it.
    if not _is_phanes(project):
        return True
    from bridge.phanes.config import read_config

    try:
        config = read_config(project)
    except InvalidInput:  # `doctor` reports a bad file, and a turn can run without it
        return True
    return not config or config.has_effort_classes


def _inspected(
    profile: Profile, env: Mapping[str, str], options: Options
) -> tuple[Profile, Inspection]:
    """Ask `claude` what it loads. Returns the updated profile, and what was found."""
    mark = fingerprint(profile, env)
    if mark is None and "claude_settings" not in options:
        return profile, Inspection(answered=False, agent=None, own_file=None)
    found = inspect(profile, env)
    if found.refusal:
        message = f"claude would ignore the whole of --settings, because of {found.refusal}"
        raise InvalidInput(ErrorCode.BAD_FLAG, message, "correct it")
    if found.agent:
        profile = profile._replace(agent_file=found.own_file, agent_checksum=found.agent.checksum)
    if found.agent and not (found.agent_missing or found.lost):
        profile = profile._replace(agent_limits=limits_of(found.agent))
    # A faulty file fails the turn, not the spawn, so that `retry` works once it is fixed.
    if mark is not None and found.may_be_kept:
        profile = profile._replace(checked=found.verdict(mark))
    return profile, found


def check_settings(profile: Profile, env: Mapping[str, str], options: Options) -> None:
    """Refuse a `--settings` that `claude` would ignore."""
    _inspected(profile, env, options)


def _own_effort_unused(agent: AgentFile, effort: Effort) -> TurnWarning:
    own = agent.fields["effort"].lower()
    message = f"{agent.path} has `effort: {own}`, but the worker runs at {effort} by its class"
    fix = f"give --effort {own if own in list(Effort) else 'with a level'} at spawn"
    return TurnWarning(
        WarningCode.AGENT_EFFORT, f"{message}; {fix}, or give the agent an `effort_class`"
    )
