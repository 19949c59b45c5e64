"""Making a handle's profile from its spawn's options, and holding later options against it."""

import os

from bridge.api.options import Options, TurnOptions, declared, flag_of
from bridge.caller import Caller
from bridge.claude.command import find_claude
from bridge.claude.settings_files import claude_home
from bridge.rules import parsing
from bridge.rules.effort import Effort, EffortClass, declared_baseline, resolve
from bridge.rules.errors import InvalidInput
from bridge.rules.paths import upward
from bridge.rules.profile import NewProfile, Profile
from bridge.rules.settings import Settings


def differences(options: Options, profile: Profile) -> list[str]:
    """The given options that contradict a handle's profile. An omitted one never does."""
    fixed = options.keys() & Profile._fields - declared(TurnOptions).keys()
    return [flag_of(name) for name in sorted(fixed) if options[name] != getattr(profile, name)]


def new_profile(
    caller: Caller, settings: Settings, options: Options, batch_baseline: Effort | None
) -> NewProfile:
    config_dir = caller.env.get("CLAUDE_CONFIG_DIR")
    inherited = caller.env.get("CLAUDE_EFFORT")
    baseline = declared_baseline(
        options.get("baseline"), batch_baseline, settings.baseline, inherited
    )
    here = os.path.realpath(caller.cwd)
    unset: Options = {"timeout": None, "flags": [], "claude_settings": {}}
    values = settings._asdict() | unset | options
    values |= {
        "claude": find_claude(settings.claude, caller.cwd, caller.env),
        "cwd": parsing.checked("--cwd", options.get("cwd", here), parsing.words),
        "config_dir": os.path.join(caller.cwd, config_dir) if config_dir else None,
        "baseline": baseline or Effort.MEDIUM,
    }
    profile = Profile(**{name: values[name] for name in Profile._fields if name in values})
    profile, fields = _with_agent_file(profile, claude_home(caller.env))
    _check_settings(caller, profile)
    effort_class = EffortClass.BASELINE
    if written := fields.get("effort_class"):
        what = f"effort_class in {profile.agent_file}"
        effort_class = parsing.checked(what, written, parsing.one_of(EffortClass), "bad_agent")
    return NewProfile(
        profile,
        effort=resolve(options.get("effort", effort_class), profile.baseline),
        standing_effort=resolve(effort_class, batch_baseline or profile.baseline),
        model=profile.model or fields.get("model", ""),
    )


def _check_settings(caller: Caller, profile: Profile) -> None:
    if not profile.claude_settings:
        return
    from bridge.claude.preflight import settings_fault

    if fault := settings_fault(profile, caller.env):
        message = f"claude would ignore the whole of --settings, because of {fault}"
        raise InvalidInput("bad_flag", message, "correct it")


def _with_agent_file(profile: Profile, home: str) -> tuple[Profile, dict[str, str]]:
    """An agent with no file may be built in, a plugin's, or inline: `claude` will say if not."""
    if not profile.agent:
        return profile, {}
    from bridge.claude.agents import find_agent

    folders = [os.path.join(folder, ".claude") for folder in upward(profile.cwd)] + [home]
    agent = find_agent(profile.agent, (os.path.join(folder, "agents") for folder in folders))
    if agent is None:
        return profile, {}
    flaws = tuple(map(str, agent.flaws))
    found = profile._replace(
        agent_file=agent.path, agent_checksum=agent.checksum, agent_flaws=flaws
    )
    return found, agent.fields
