"""A turn's row and files, put together as its caller sees it."""

from bridge.rules.endings import TurnWarning
from bridge.rules.results import TurnResult
from bridge.rules.states import TurnState
from bridge.store.files import read_text
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Turn


def turn_result(ledger: Ledger, turn: Turn) -> TurnResult:
    handle = ledger.handle(turn.handle_id)
    answer, warnings = None, list(turn.warnings)
    if turn.state is TurnState.DONE:
        try:
            answer = read_text(HandleFiles(ledger.project, handle).answer(turn.number))
        except FileNotFoundError:
            who = "`gc`" if handle.pruned else "someone"
            warnings.append(TurnWarning("pruned", f"{who} has removed the answer; see its report"))
    return TurnResult(
        handle=handle.name,
        turn=turn.number,
        state=turn.state,
        generation=turn.generation,
        session_id=turn.session_id,
        effort=turn.effort,
        effort_observed=turn.effort_observed,
        result=answer,
        error=turn.error if turn.state.ended else None,
        warnings=warnings,
        usage=turn.usage,
        cost_usd=turn.cost_usd,
        report_path=turn.report_path,
        duration_s=round(turn.run_s, 3),
        tokens=turn.meter.tokens,
        max_tokens=handle.launch.max_tokens,
        resumes=turn.meter.resumes,
        max_resumes=handle.launch.max_resumes,
        retired=turn.retired,
        role=turn.role,
        steps=list(turn.steps),
    )
