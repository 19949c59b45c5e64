"""Builds a handle's row for `status` and `top`."""

from typing import Any, NamedTuple

from bridge.diagnosis.activity import assess
from bridge.diagnosis.attention import trouble_of
from bridge.diagnosis.error_line import error_line
from bridge.diagnosis.handle_view import HandleView
from bridge.diagnosis.history import prompt_start
from bridge.diagnosis.merged_work import MergedWork, Work
from bridge.model.codes import ErrorCode
from bridge.model.effort import Effort
from bridge.model.states import Activity, HandleState, RetireReason
from bridge.model.tool_calls import ToolRequest
from bridge.model.usage import add_costs
from bridge.rules.masking import mask
from bridge.store.ledger import Ledger
from bridge.supervision.process import age_of, is_running
from bridge.util.formatting import duration, plural
from bridge.util.values import plain

_MESSAGE_WIDTH = 200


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
    trouble: str | None
    """Why a busy handle needs a person: `approval`, `looping`, `stalled` or `usage_limit`."""
    elapsed_s: float
    """How long the current or last turn has run."""
    error_message: str | None
    denied_calls: int
    """The number of tool calls that the current or last turn was denied."""
    work: Work | None
    """Whether the work in an idle handle's worktree is merged."""

    @property
    def shown_state(self) -> str:
        """The state to show a person, which names whatever needs one."""
        if self.trouble:
            return "limited" if self.trouble == "usage_limit" else self.trouble
        if self.state is not HandleState.IDLE:
            return self.state
        if self.error:
            return "stopped" if self.error == ErrorCode.STOPPED else "failed"
        return self.work if self.work in (Work.UNMERGED, Work.UNCHANGED) else self.state

    @property
    def details(self) -> str:
        """The verdict, with the facts that say what the handle needs."""
        facts = []
        if self.trouble == "stalled" and self.activity is not Activity.SUSPENDED:
            facts.append(f"quiet for {duration(self.quiet_s or 0)}")
        if self.denied_calls:
            facts.append(f"{plural(self.denied_calls, 'tool call')} denied")
        if self.work is Work.UNCHANGED:
            facts.append("nothing to land")
        elif self.work and self.work != self.shown_state:
            facts.append(f"its work is {self.work}")
        # The verdict already says why a turn was stopped, and when a limit resets.
        if not self.error_message or self.error == ErrorCode.STOPPED or self.resets_at:
            return ", ".join([self.verdict, *facts])
        cause = f"{self.verdict}: {error_line(self.error_message, _MESSAGE_WIDTH)}"
        return f"{cause} ({', '.join(facts)})" if facts else cause

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


def status_of(ledger: Ledger, view: HandleView, merged: MergedWork) -> HandleStatus:
    handle, generation, invocation = view.handle, view.generation, view.invocation
    claude = view.process if invocation else None
    assessment = assess(ledger, view)
    cause = ledger.cause_of(view.turn).error
    error = None if view.busy else cause
    running_s = age_of(view.process) if view.process and view.process.turn else 0.0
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
        error=error.code if error else None,
        resets_at=cause.resets_at if cause and not invocation else None,
        trouble=trouble_of(view, assessment),
        elapsed_s=round(view.turn.run_s + running_s, 1),
        error_message=mask(error.message, view.secrets) if error else None,
        denied_calls=len(view.turn.denied),
        work=None if view.busy else merged.of_handle(ledger, handle, view.turn),
    )
