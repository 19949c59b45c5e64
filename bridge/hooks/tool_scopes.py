"""The hook that keeps a worker within the patterns of its agent's `tools`."""

import json
import sys

from bridge.model.tool_calls import Call
from bridge.rules.tool_scopes import is_within


def main() -> None:
    scopes, project = json.loads(sys.argv[-1])
    question = json.load(sys.stdin.buffer)
    tool = question["tool_name"]
    if question.get("agent_id") or tool not in scopes:  # a subagent has its own tools
        return
    if not is_within(Call(tool, question["tool_input"]), scopes[tool], project, question["cwd"]):
        reason = f"Your agent has {tool} only for: {', '.join(scopes[tool])}."
        if tool == "Bash":
            reason += " That holds for each part of a command. Use no substitution or redirection."
        answer = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        print(json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **answer}}))
