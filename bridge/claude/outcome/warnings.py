"""Builds the warnings for a turn that answered, such as a denied tool or a killed
background task.
"""

from collections.abc import Iterator, Sequence

from bridge.claude.outcome.answer import AnswerTracker
from bridge.claude.outcome.ending import is_over_budget
from bridge.claude.outcome.result import Result
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.tool_calls import Call
from bridge.util.text import one_line


def warnings_of(
    result: Result | None, tracker: AnswerTracker, answer: str, denied: Sequence[Call]
) -> Iterator[TurnWarning]:
    if result is None:
        yield TurnWarning(
            WarningCode.RECOVERED, "claude left no result; the answer is from its transcript"
        )
    elif is_over_budget(result):
        yield TurnWarning(WarningCode.OVER_BUDGET, "the last reply took the turn past its budget")
    if denied:
        tools = one_line(", ".join(sorted({call.tool for call in denied})), 200)
        yield TurnWarning(WarningCode.PERMISSION_DENIED, f"the worker was denied {tools}")
    if not answer.strip():
        yield TurnWarning(WarningCode.EMPTY_RESULT, "the answer is empty")
    if tracker.stop_hooks:
        said = f"the Stop hook {_listed(tracker.stop_hooks)} made it go on after its answer"
        yield TurnWarning(WarningCode.STOP_HOOK, f"{said}; its later replies follow the answer")
    elif tracker.halt:
        yield TurnWarning(
            WarningCode.STOP_HOOK, f"a Stop hook said after the answer: {tracker.halt}"
        )
    if tracker.open_tasks:
        tasks = _listed(list(tracker.open_tasks.values()))
        yield TurnWarning(
            WarningCode.BACKGROUND_KILLED, f"the turn ended before its background task {tasks}"
        )
    if tracker.failed_servers:
        servers = _listed(tracker.failed_servers)
        yield TurnWarning(
            WarningCode.MCP_FAILED, f"the worker got no tools from the MCP server {servers}"
        )


def _listed(names: list[str]) -> str:
    return one_line(", ".join(f"`{name}`" for name in dict.fromkeys(names)), 300)
