"""The part that `approve` and `deny` share: record the decision, then wait or print the turn."""

from bridge.api.handles.approvals import decide
from bridge.api.turns.wait import Wait
from bridge.callers.caller import Caller
from bridge.cli.render import output, turn_results
from bridge.cli.wait_for_turns import await_turns
from bridge.model.codes import WarningCode
from bridge.model.errors import Exit
from bridge.model.hints import to_run
from bridge.model.tool_calls import Decision


def decide_and_show(
    caller: Caller, name: str, number: str, decision: Decision, bound: float | None, as_json: bool
) -> int:
    turn = decide(caller, name, number, decision)
    turn_results.print_warnings(turn, only=WarningCode.REASON_UNSENT)
    if bound is not None:
        return await_turns(caller, Wait(caller, [turn.ref]), bound, as_json, single=True)
    if as_json:
        output.json(turn)
    else:
        hint = caller.project.worded(to_run("wait", turn.ref))
        output.note(f"request {number} {'approved' if decision.allow else 'denied'}; {hint}")
    return Exit.OK
