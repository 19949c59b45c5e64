"""Reads the limits that an agent's file puts on a worker, and tells when an edit lifts one."""

import re

from bridge.claude.config.agent_files import AgentFile
from bridge.model.options import GRANTING_MODES, PERMISSION_MODES
from bridge.model.profile import AgentLimits

_TOOL = re.compile(r"[A-Za-z_*][\w*-]*(?:\([^)]*\))?")


def limits_of(agent: AgentFile | None) -> AgentLimits:
    fields = agent.fields if agent else {}
    tools = tuple(_TOOL.findall(fields.get("tools", "")))
    mode, steps = fields.get("permissionmode"), fields.get("maxturns", "")
    return AgentLimits(
        tools=tools if fields.get("tools") and "*" not in tools else None,
        disallowed=tuple(_TOOL.findall(fields.get("disallowedtools", ""))),
        permission_mode=mode if mode in PERMISSION_MODES and mode not in GRANTING_MODES else None,
        max_turns=int(steps) if re.fullmatch(r"[1-9][0-9]{0,8}", steps) else None,
        has_guard_hook="PreToolUse" in fields.get("hooks", ""),
    )


def lifted_limit(before: AgentLimits, now: AgentLimits) -> str | None:
    """Return in words a limit of `before` that `now` has lost, or None if it has them all."""
    if before.tools is not None:
        if now.tools is None:
            return "it no longer has `tools`"
        if added := [one for one in now.tools if not {one, one.split("(")[0]} & set(before.tools)]:
            return f"its `tools` now have {', '.join(added)}"
    if dropped := [tool for tool in before.disallowed if tool not in now.disallowed]:
        return f"its `disallowedTools` no longer have {', '.join(dropped)}"
    if (
        before.permission_mode in ("plan", "dontAsk")
        and now.permission_mode != before.permission_mode
    ):
        return f"its `permissionMode` is no longer {before.permission_mode}"
    if before.max_turns and not now.max_turns:
        return "it no longer has `maxTurns`"
    if before.has_guard_hook and not now.has_guard_hook:
        return "it no longer has a `PreToolUse` hook"
    return None
