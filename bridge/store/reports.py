"""A turn's row and files, put together as its caller sees it."""

from bridge.rules import endings
from bridge.rules.endings import Code, TurnError, TurnWarning
from bridge.rules.hints import Hint
from bridge.rules.results import TurnResult
from bridge.rules.states import TurnState
from bridge.store.files import read_text
from bridge.store.layout import HandleFiles
from bridge.store.reader import Reader
from bridge.store.rows import Turn


def turn_result(ledger: Reader, turn: Turn) -> TurnResult:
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
        error=error_of(ledger, handle.name, turn) if turn.state.ended else None,
        warnings=warnings,
        usage=turn.usage,
        cost_usd=turn.cost_usd,
        report_path=turn.report_path,
        duration_s=round(turn.run_s, 3),
        tokens=turn.meter.tokens,
        max_tokens=handle.profile.max_tokens,
        resumes=turn.meter.resumes,
        max_resumes=handle.profile.max_resumes,
        retired=turn.retired,
        role=turn.role,
        steps=list(turn.steps),
    )


def hint_of(name: str, turn: Turn) -> Hint | None:
    """Format 1 kept a hint's words alone, so its turns get the usual hint for their code."""
    return turn.error and (turn.hint or endings.hint(Code(turn.error.code), name))


def error_of(ledger: Reader, name: str, turn: Turn) -> TurnError | None:
    hint = hint_of(name, turn)
    return hint and turn.error and turn.error._replace(hint=ledger.project.worded(hint))
