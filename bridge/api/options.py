"""The options of a turn: checking them, and turning them into a handle's launch."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from bridge.api.caller import Caller
from bridge.claude.command import find_claude
from bridge.claude.flags import PERMISSION_MODES, split_flags
from bridge.claude.settings import claude_home, merge, parse_settings
from bridge.rules import parsing
from bridge.rules.effort import Effort, EffortClass, declared_baseline, resolve
from bridge.rules.errors import InvalidInput, did_you_mean
from bridge.rules.launch import Launch
from bridge.rules.paths import upward
from bridge.rules.settings import PARSERS, Settings
from bridge.store.files import read_input


class Options(NamedTuple):
    """What the caller gave. None is omitted."""

    agent: str | None = None
    effort: Effort | EffortClass | None = None
    baseline: Effort | None = None
    model: str | None = None
    permission_mode: str | None = None
    cwd: str | None = None
    timeout: float | None = None
    max_cost: float | None = None
    max_tokens: int | None = None
    max_resumes: int | None = None
    flags: list[str] | None = None
    claude_settings: dict[str, Any] | None = None
    role: str | None = None
    steps: tuple[str, ...] = ()


class NewLaunch(NamedTuple):
    launch: Launch
    effort: Effort
    standing_effort: Effort
    """What its agent's class gives it, with no flag."""
    model: str


def _not_a_flag(value: object) -> str:
    if (text := parsing.words(value)).startswith("-"):
        raise ValueError("a name, not a flag")
    return text


def _flags(value: object) -> list[str]:
    if not isinstance(value, list | tuple) or not all(isinstance(word, str) for word in value):
        raise ValueError("a list of strings")
    return list(value)


_PARSERS: dict[str, parsing.Parser[Any]] = {
    **{name: PARSERS[name] for name in ("baseline", "timeout", "max_tokens", "max_resumes")},
    "agent": _not_a_flag,
    "effort": parsing.level_or_class,
    "model": _not_a_flag,
    "permission_mode": parsing.one_of(PERMISSION_MODES),
    "cwd": parsing.words,
    "max_cost": parsing.amount,
    "flags": _flags,
    "role": parsing.words,
    "steps": parsing.step_ids,
}
_PER_TURN = ("effort", "timeout", "role", "steps")


def parse_options(caller: Caller, given: Mapping[str, object]) -> Options:
    for name in given.keys() - _PARSERS.keys():
        message = f"{name} is no option{did_you_mean(name, _PARSERS)}"
        raise InvalidInput("bad_option", message, "see `phanes-bridge spawn --help`")
    values = {
        name: parsing.checked(_flag(name), value, _PARSERS[name])
        for name, value in given.items()
        if value is not None
    }
    options = Options(**values)._replace(baseline=declared_baseline(values.get("baseline")))
    if options.steps and not options.role:
        raise InvalidInput("bad_option", "--steps needs --role", "add --role, or drop --steps")
    if options.cwd:
        cwd = os.path.realpath(os.path.join(caller.cwd, os.path.expanduser(options.cwd)))
        if not os.path.isdir(cwd):
            raise InvalidInput("bad_option", f"--cwd {cwd} is not a folder", "correct --cwd")
        options = options._replace(cwd=cwd)
    if not options.flags:
        return options._replace(flags=None)
    flags, settings = split_flags(options.flags)
    layers = [_read_settings(value, options.cwd or caller.cwd, caller.cwd) for value in settings]
    return options._replace(flags=flags, claude_settings=merge(layers))


def differences(options: Options, launch: Launch) -> list[str]:
    """The given options that contradict a handle's launch. An omitted one never does."""
    given = {k: v for k, v in options._asdict().items() if v is not None and k not in _PER_TURN}
    return [_flag(name) for name, value in given.items() if value != getattr(launch, name)]


def new_launch(
    caller: Caller, settings: Settings, options: Options, batch_baseline: Effort | None
) -> NewLaunch:
    cwd = parsing.checked("--cwd", options.cwd or os.path.realpath(caller.cwd), parsing.words)
    config_dir = caller.env.get("CLAUDE_CONFIG_DIR")
    inherited = caller.env.get("CLAUDE_EFFORT")
    baseline = declared_baseline(options.baseline, batch_baseline, settings.baseline, inherited)
    launch = Launch(
        claude=find_claude(settings.claude, caller.cwd, caller.env),
        cwd=cwd,
        config_dir=os.path.join(caller.cwd, config_dir) if config_dir else None,
        baseline=baseline or Effort.MEDIUM,
        max_tokens=options.max_tokens or settings.max_tokens,
        max_resumes=settings.max_resumes if options.max_resumes is None else options.max_resumes,
        max_cost=options.max_cost,
        timeout=options.timeout,
        agent=options.agent,
        agent_file=None,
        agent_checksum=None,
        agent_flaws=[],
        model=options.model,
        permission_mode=options.permission_mode,
        flags=options.flags or [],
        claude_settings=options.claude_settings or {},
    )
    launch, fields = _with_agent_file(launch, claude_home(caller.env))
    effort_class = EffortClass.BASELINE
    if written := fields.get("effort_class"):
        what = f"effort_class in {launch.agent_file}"
        effort_class = parsing.checked(what, written, parsing.one_of(EffortClass), "bad_agent")
    return NewLaunch(
        launch,
        effort=resolve(options.effort or effort_class, launch.baseline),
        standing_effort=resolve(effort_class, batch_baseline or launch.baseline),
        model=options.model or fields.get("model", ""),
    )


def _with_agent_file(launch: Launch, home: str) -> tuple[Launch, dict[str, str]]:
    """An agent with no file may be built in, a plugin's, or inline: `claude` will say if not."""
    if not launch.agent:
        return launch, {}
    from bridge.claude.agents import find_agent

    folders = [os.path.join(folder, ".claude") for folder in upward(launch.cwd)] + [home]
    agent = find_agent(launch.agent, (os.path.join(folder, "agents") for folder in folders))
    if agent is None:
        return launch, {}
    flaws = [str(flaw) for flaw in agent.flaws]
    found = launch._replace(agent_file=agent.path, agent_checksum=agent.checksum, agent_flaws=flaws)
    return found, agent.fields


def _read_settings(value: str, *folders: str) -> dict[str, Any]:
    what, text, folder = "the inline --settings", value, folders[0]
    if not value.lstrip().startswith("{"):
        paths: Sequence[str] = [os.path.abspath(os.path.join(f, value)) for f in folders]
        path = next(filter(os.path.exists, paths), paths[0])
        what, folder = f"--settings {path}", os.path.dirname(path)
        text = read_input(path, "--settings", "bad_flag")
    try:
        return parse_settings(text, folder)
    except (ValueError, RecursionError) as error:
        raise InvalidInput("bad_flag", f"{what} is not valid: {error}", "correct it") from None


def _flag(name: str) -> str:
    special = {"flags": "the flags after `--`", "claude_settings": "--settings"}
    return special.get(name, f"--{name.replace('_', '-')}")
