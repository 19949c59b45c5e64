"""Refuses the options and flags that `claude` would accept and then ignore."""

from collections.abc import Iterator, Mapping

from bridge.claude.config.agent_files import AgentFile
from bridge.claude.config.settings_files import EFFORT_VARIABLE
from bridge.claude.launch import trial_start
from bridge.claude.launch.flags import by_name, missing_folders, split_rules
from bridge.claude.launch.tool_names import KNOWN_TOOLS, tool_meant_by
from bridge.claude.transcript.entries import field
from bridge.model import parsing
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput
from bridge.model.options import GRANTING_MODES, Options
from bridge.model.profile import Profile

_SKIP = "--dangerously-skip-permissions"


def refuse_ignored(profile: Profile, options: Options, env: Mapping[str, str]) -> None:
    """Raise if one of the given options would have no effect on a worker with this profile."""
    for message, hint in _ignored(profile, options, env):
        raise InvalidInput(ErrorCode.BAD_FLAG, message, hint)


def refuse_ignored_keys(profile: Profile, agent: AgentFile) -> None:
    """Raise if an agent's file has a key that `claude` reads only for a subagent.

    The launch applies the keys that restrict the worker. These two need the caller's own word.
    """
    mode, isolation = agent.fields.get("permissionmode"), agent.fields.get("isolation")
    if isolation and not profile.worktree:
        key, hint = f"isolation: {isolation}", "give --worktree"
    elif mode in GRANTING_MODES and not (profile.permission_mode or _SKIP in profile.flags):
        key, hint = f"permissionMode: {mode}", f"give --permission-mode {mode}"
    else:
        return
    message = f"{agent.path} has `{key}`, which claude ignores under --agent"
    raise InvalidInput(ErrorCode.BAD_AGENT, message, hint)


def _ignored(
    profile: Profile, options: Options, env: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    given, stored = by_name(options.get("flags", [])), by_name(profile.flags)
    for rule in options.get("disallow", ()):
        if tool := tool_meant_by(rule):
            yield f"the deny rule {rule} names no tool", f"write {tool}"
        parsing.checked("a deny rule", rule, parsing.permission_rules, ErrorCode.BAD_FLAG)
    for rule in filter(parsing.names_no_tool, options.get("allow", ())):
        if options.get("replaces_allow"):  # In a settings file, that is a harmless mistake.
            yield f"the allow rule {rule} names no tool", "write the tool with its capital"
    for folder in missing_folders(options.get("flags", []), profile.cwd):
        yield f"--add-dir {folder} is not a folder", "correct --add-dir"
    for value in given.get("--max-turns", [])[1:]:
        if not (value.isdecimal() and int(value[:20])):
            yield f"--max-turns {value} would set no limit", "give a whole number, 1 or more"
    for flag in given.keys() & {"--system-prompt", "--system-prompt-file"}:
        if profile.agent:
            hint = "give --append-system-prompt, or leave the agent out"
            yield f"{flag} would replace the prompt of the agent {profile.agent}", hint
    settings = options.get("claude_settings", {})
    effort = field(settings, str, "env", EFFORT_VARIABLE) or field(settings, str, "effortLevel")
    if effort and "effort" not in options:
        yield (
            "--settings names an effort, which the handle's own beats",
            f"give `ask` or `spawn` --effort {effort}",
        )
    is_given = _SKIP in given or "permission_mode" in options
    if is_given and _SKIP in stored and profile.permission_mode not in (None, "bypassPermissions"):
        yield f"{_SKIP} would override --permission-mode", "give only one of them"
    for name in split_rules(" ".join(given.get("--tools", [])[1:])):
        is_known = name in (*KNOWN_TOOLS, "default") or name.startswith("mcp__")
        if not is_known and not trial_start.has_tool(profile, env, name):
            meant = tool_meant_by(name)
            hint = f"write {meant}" if meant else "leave it out"
            yield f"--tools names {name}, and claude has no such tool", hint
