"""What Phanes's releases ask of each role's agent file. It is matched by words, so it is advice."""

import os
import re
from collections.abc import Iterator

from bridge.claude.config.agent_files import AgentFile
from bridge.claude.config.read_file import read_file

_ROLES = ("orchestrator", "security", "critic", "architect", "executor")
_TOOLS = {"orchestrator": "SendMessage", "critic": "Edit"}
_RECORD_LINES = ("Batch sizing:", "Batch mode:", "Persistence:", "Effort:")
_PER_STEP = r"(?:per|each|every)[ -]step"
_DUTIES = {
    "orchestrator": {
        "the look-ahead": r"look[ -]?ahead",
        "the clamps": r"clamp",
        "the grouping gate": r"grouping[ -]gate",
        **{f"`{line}`": line for line in _RECORD_LINES},
    },
    "architect": {"`batch_recommendation`": r"batch_recommendation"},
    "critic": {
        "the self-fix bounds": r"self[ -]?fix",
        "per-step verdicts": rf"{_PER_STEP}.{{0,200}}verdict|verdict.{{0,200}}{_PER_STEP}",
    },
    "executor": {"per-step checkpoints": r"checkpoint"},
    "security": {
        "that it runs once": r"\bonce\b|\b(?:single|one)[ -](?:pass|shot)",
        "that it runs after the critic": r"(?:after|follow|downstream).{0,80}critic",
    },
}
# From 3.4 on, Phanes groups and records by other rules.
_BEFORE_3_4 = ("the grouping gate", *(f"`{line}`" for line in _RECORD_LINES))


def has_tool(agent: AgentFile, pattern: str) -> bool:
    """An agent with no `tools` has them all."""
    tools = agent.fields.get("tools", "*")
    listed = f"{tools} {agent.fields.get('mcpservers', '')}"
    granted = tools == "*" or re.search(pattern, listed, re.I)
    return bool(granted) and not re.search(pattern, agent.fields.get("disallowedtools", ""), re.I)


def advice(agent: AgentFile, short_name: str, before_3_4: bool) -> Iterator[tuple[str, str]]:
    """Each omission with its fix. `short_name` is the agent's name less the project's slug."""
    words = re.findall(r"[a-z]+", short_name.lower())
    role = next((role for role in _ROLES if role in words), None)
    if not role:
        return
    title = "security reviewer" if role == "security" else role
    if (tool := _TOOLS.get(role)) and not has_tool(agent, rf"\b{tool}\b"):
        yield f"the {title} lacks the tool {tool}", f"add `{tool}` to its tools"
    text = " ".join(agent.text.split())
    omitted = [duty for duty, said in _DUTIES[role].items() if not re.search(said, text, re.I)]
    if not before_3_4:
        omitted = [duty for duty in omitted if duty not in _BEFORE_3_4]
    if omitted:
        yield f"the {title} does not state {', '.join(omitted)}", "add that to its instructions"


def parallel_reviews(root: str) -> Iterator[str]:
    """The workflow files that set the security reviewer beside the critic."""
    for at, _, names in sorted(os.walk(os.path.join(root, ".claude", "workflows"))):
        for path in (os.path.join(at, name) for name in sorted(names)):
            try:
                text = read_file(path).decode(errors="replace").lower()
            except OSError:
                continue
            if any(map(_sets_them_together, _passages(text))):
                yield path


def _passages(text: str) -> Iterator[str]:
    """Each line that speaks of running at the same time, with what is listed below it."""
    passage: list[str] = []
    depth = 0
    for line in filter(str.strip, text.splitlines()):
        # A YAML list may stand level with its key, so its dash counts as indentation.
        indent = len(line) - len(line.lstrip(" \t-"))
        if passage and indent > depth:
            passage.append(line)
            continue
        yield " ".join(passage)
        together = re.search(r"parallel|concurrent|alongside|beside|simultaneous", line)
        denied = re.search(r"\b(?:never|not|no|false)\b", line)
        passage = [line] if together and not denied else []
        depth = indent
    yield " ".join(passage)


def _sets_them_together(passage: str) -> bool:
    return "security" in passage and bool(re.search(r"\bcritic\b", passage))
