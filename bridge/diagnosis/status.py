"""Builds a handle's row for `status` and `top`."""

from typing import Any, NamedTuple

from bridge.diagnosis.activity import assess
from bridge.diagnosis.handle_view import HandleView
from bridge.diagnosis.history import prompt_start
from bridge.model.codes import ErrorCode
from bridge.model.effort import Effort
from bridge.model.states import Activity, HandleState, RetireReason
from bridge.model.tool_calls import ToolRequest
from bridge.model.usage import add_costs
from bridge.store.ledger import Ledger
from bridge.supervision.process import is_running
from bridge.util.values import plain


class HandleStatus(NamedTuple):
    """A handle at one moment. The fields are the keys of its JSON."""

    handle: str
    state: HandleState
    generation: int
    session_id: str
    effort: Effort
    resumes: int
    tokens: int
    context_tokens: int | None
    cost_usd: float
    runner_pid: int | None
    claude_pid: int | None
    turn: int
    unfinished_turns: int
    activity: Activity
    verdict: str
    quiet_s: float | None
    max_tokens: int
    max_resumes: int
    retired: RetireReason | None
    unknown_costs: int
    requests: list[ToolRequest]
    cost_partial: bool
    project: str
    cwd: str
    task: str
    """The start of the prompt of the handle's current or last turn."""
    error: str | None
    """The error code, if the handle is idle and its last turn failed or was stopped."""
    resets_at: str | None

    @property
    def shown_state(self) -> str:
        """The state to show a person: "failed" or "stopped" if an idle handle's last turn was."""
        if self.state is HandleState.IDLE and self.error:
            return "stopped" if self.error == ErrorCode.STOPPED else "failed"
        return self.state

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


def status_of(ledger: Ledger, view: HandleView) -> HandleStatus:
    handle, generation, invocation = view.handle, view.generation, view.invocation
    claude = view.process if invocation else None
    assessment = assess(ledger, view)
    behind = view.turn.behind
    cause = (ledger.turn(handle.id, behind) if behind else view.turn).error
    return HandleStatus(
        handle=handle.name,
        state=view.state,
        generation=generation.number,
        session_id=generation.session_id,
        effort=generation.effort,
        resumes=generation.meter.resumes,
        tokens=view.tokens,
        context_tokens=generation.meter.context_tokens,
        cost_usd=add_costs(handle.cost_usd, view.progress.cost_usd) or 0.0,
        runner_pid=view.runner_pid,
        claude_pid=claude.pid if claude and is_running(ledger, claude) else None,
        turn=view.turn.number,
        unfinished_turns=view.unfinished,
        activity=assessment.activity,
        verdict=assessment.phrase,
        quiet_s=None if assessment.quiet_s is None else round(max(assessment.quiet_s, 0.0), 1),
        max_tokens=handle.profile.max_tokens,
        max_resumes=handle.profile.max_resumes,
        retired=generation.retired,
        unknown_costs=handle.unknown_costs,
        requests=view.requests,
        cost_partial=bool(handle.unknown_costs) or view.progress.cost_partial,
        project=ledger.project.root,
        cwd=handle.profile.moved(handle.root or ledger.project.root, ledger.project.root).cwd,
        task=prompt_start(ledger, handle, view.turn),
        error=cause.code if cause and not view.busy else None,
        resets_at=cause.resets_at if cause and not invocation else None,
    )
