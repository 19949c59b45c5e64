"""The names of Claude Code's own tools, by which a mistyped one is recognised."""

KNOWN_TOOLS = (
    *("Agent", "AskUserQuestion", "Bash", "BashOutput", "CronCreate", "CronDelete", "CronList"),
    *("Edit", "EnterPlanMode", "EnterWorktree", "ExitPlanMode", "ExitWorktree", "Glob", "Grep"),
    *("KillBash", "KillShell", "LS", "LSP", "ListAgents", "Monitor", "MultiEdit", "NotebookEdit"),
    *("NotebookRead", "PowerShell", "REPL", "Read", "ScheduleWakeup", "SendMessage", "Skill"),
    *("SlashCommand", "Task", "TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop"),
    *("TaskUpdate", "TeamCreate", "TeamDelete", "TodoRead", "TodoWrite", "ToolSearch"),
    *("WebFetch", "WebSearch", "Workflow", "Write"),
)
"""The tools that some release has or had. A later release may have more."""
_BY_LOWER_CASE = {name.lower(): name for name in KNOWN_TOOLS}
# Claude Code's own screen, or another program, calls these tools so.
_OTHER_NAMES = {"Fetch": "WebFetch", "Search": "Grep", "Shell": "Bash", "Update": "Edit"}


def tool_meant_by(rule: str) -> str | None:
    """Return the tool whose name the rule misspells, or None if the name looks right."""
    name = rule.partition("(")[0]
    if name in KNOWN_TOOLS or "*" in name or name.startswith("mcp__"):
        return None
    import difflib

    alike = [known for known in _BY_LOWER_CASE if abs(len(known) - len(name)) <= 1]
    close = difflib.get_close_matches(
        name.lower(), alike, n=1, cutoff=max(0.7, 1 - 1.5 / (len(name) or 1))
    )
    return _BY_LOWER_CASE[close[0]] if close else _OTHER_NAMES.get(name)
