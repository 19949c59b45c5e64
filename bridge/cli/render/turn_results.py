"""Printing turns: the answer on standard output, and one line about it on standard error."""

from bridge.api.turns.deliver import Collector
from bridge.claude.shell_tool_timeout import default_wait
from bridge.claude.transcript.entries import size_of
from bridge.cli.context import current
from bridge.cli.prompt_input import late_input
from bridge.cli.render import output, shell_tool_output
from bridge.cli.render.batch_text import View, closing_lines
from bridge.cli.render.shell_tool_output import Portion
from bridge.diagnosis import shared_failures
from bridge.model import parsing
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnError, TurnWarning
from bridge.model.errors import Exit, combined_exit
from bridge.model.hints import to_run
from bridge.model.results import TurnResult
from bridge.util.formatting import dollars, duration, plural, tokens


def accepted(turns: list[TurnResult], as_json: bool, single: bool, how: str | None = None) -> Exit:
    late = late_input()
    turns, exit_code = _with_error(turns, late), Exit.FAILED if late else Exit.OK
    if as_json:
        _print_json(turns, single, {})
        return exit_code
    for turn in turns:
        usual = (
            f"is {turn.state} already" if turn.state.ended else f"accepted at effort {turn.effort}"
        )
        output.note(f"{turn.ref} {how or usual}; {_wait_command(turn)}")
        print_warnings(turn)
    _print_late_input(late)
    return exit_code


def show(collecting: Collector, turns: list[TurnResult], as_json: bool, single: bool) -> Exit:
    """Print the turns, and only then mark them delivered."""
    late, batch = late_input(), collecting.batch_after(turns)
    turns = [turn._replace(strict=turn.strict or current().strict) for turn in turns]
    turns = _with_error(turns, late) if as_json else turns
    exit_code = Exit.FAILED if late else combined_exit(turn.exit_code for turn in turns)

    def print_it(portion: Portion) -> None:
        cut = [_cut(collecting, turn, portion.max_bytes) for turn in turns[: portion.turns]]
        _print_turns(cut, batch, as_json, single)
        _print_late_input(None if as_json else late)
        if left_out := len(turns) - len(cut):
            collect = to_run("wait").worded(current().project)
            output.note(f"{plural(left_out, 'more turn')} did not fit; {collect}")

    portion = Portion(len(turns), current().max_bytes)
    if room := shell_tool_output.room(current().env, exit_code):
        portion = shell_tool_output.largest_portion(portion, room, print_it)
    print_it(portion)
    collecting.deliver(turns[: portion.turns])
    return exit_code


def _print_turns(turns: list[TurnResult], batch: View | None, as_json: bool, single: bool) -> None:
    if as_json:
        _print_json(turns, single, {"batch": batch} if batch else {})
    requests = {(one.handle, one.id): one for turn in turns for one in turn.requests}
    for turn, *alike in shared_failures.by_cause(turns):
        if not turn.state.ended:
            _print_unfinished(turn)
            if not requests:  # an open request has its own next step, below
                output.note(f"next: {_wait_command(turn)}")
        elif alike and not as_json:
            _print_shared_failure([turn, *alike])
        elif not as_json:
            _print_ending(turn, headed=len(turns) > 1)
    for request in requests.values():
        output.note(request.question())
        output.note(f"next: {request.hint(_size_limit()).worded(current().project)}")
    if batch and not as_json:
        for text in closing_lines(batch):
            output.note(text)


def _cut(collecting: Collector, turn: TurnResult, limit: int | None) -> TurnResult:
    """Return the turn with at most `limit` bytes of its answer."""
    start = b"" if limit is None or turn.result is None else turn.result[: limit + 1].encode()
    if len(start) <= (limit or 0):
        return turn
    path = collecting.answer_path(turn)
    said = f"these are the first {limit:,} of {size_of(path):,} bytes; the whole is in {path}"
    warnings = [*turn.warnings, TurnWarning(WarningCode.TRUNCATED, said)]
    return turn._replace(result=start[:limit].decode(errors="ignore"), data=None, warnings=warnings)


def _print_unfinished(turn: TurnResult) -> None:
    if not any(request.ref == turn.ref for request in turn.requests):
        output.note(f"{turn.ref} is still {turn.state}: {turn.verdict}{_so_far(turn)}")


def _so_far(turn: TurnResult) -> str:
    used = turn.usage.counted(cache_reads=False)
    cost = f", {dollars(turn.cost_usd, turn.cost_partial)}" if turn.cost_usd else ""
    return f"; {tokens(used)} tokens{cost} so far" if used else ""


def _print_json(turns: list[TurnResult], single: bool, extra: dict[str, object]) -> None:
    output.json((turns[0]._asdict() if single else {"turns": iter(turns)}) | extra)


def _print_ending(turn: TurnResult, headed: bool) -> None:
    if turn.result is not None:
        if headed:
            output.line(f"==> {turn.ref} <==")
        output.content(turn.result)
    changed = f"{plural(len(turn.changes), 'file')} changed" if turn.changes else ""
    successor = f"generation {turn.generation} (recycled: {turn.recycled})" if turn.recycled else ""
    if turn.error:
        facts = [turn.error.ending(turn.state), changed, successor]
        output.note(f"{turn.ref} {'; '.join(filter(None, facts))}")
    else:
        effort = f"effort {turn.effort}" if turn.effort_applied else "no effort applied"
        output.note(
            f"{turn.ref} done in {duration(turn.duration_s)}, {effort}, "
            f"{tokens(turn.tokens)}/{tokens(turn.max_tokens)} tokens, "
            f"{turn.resumes}/{turn.max_resumes} resumes, "
            f"{dollars(turn.cost_usd, turn.cost_partial)}"
            + (changed and f", {changed}")
            + _check_passed(turn)
            + (successor and f", {successor}")
            + (f", recycling ({turn.retired})" if turn.retired else "")
        )
    print_warnings(turn)
    if turn.error:
        output.note(f"next: {turn.error.hint}")


def _print_shared_failure(turns: list[TurnResult]) -> None:
    summary, hint = shared_failures.summary(turns, [turn.ref for turn in turns])
    output.note(summary)
    for turn in turns:
        if turn.changes or turn.warnings:
            changed = f" {plural(len(turn.changes), 'file')} changed" if turn.changes else ""
            output.note(f"{turn.ref}:{changed}")
            print_warnings(turn)
    output.note(f"next: {hint.worded(current().project)}")


def _check_passed(turn: TurnResult) -> str:
    if not (turn.checks and turn.checks[-1].passed):
        return ""
    return ", check passed" + (f" after {plural(turn.reworks, 'rework')}" if turn.reworks else "")


def print_warnings(turn: TurnResult, only: WarningCode | None = None) -> None:
    for warning in turn.warnings:
        if only in (None, warning.code):
            output.note(warning.line())


def _with_error(turns: list[TurnResult], error: TurnError | None) -> list[TurnResult]:
    """Give the turns an error of this call, which the ledger doesn't know."""
    return [turn._replace(error=turn.error or error) for turn in turns]


def _print_late_input(late: TurnError | None) -> None:
    if late:
        output.note(f"error ({late.code}): {late.message}")
        output.note(f"next: {late.hint}")


def _size_limit() -> list[str]:
    return [] if current().max_bytes is None else ["--max-bytes", str(current().max_bytes)]


def _wait_command(turn: TurnResult) -> str:
    """Return the hint to run `wait`, with the options that this call was given."""
    again = ["wait", turn.ref]
    if current().strict:
        again.append("--strict")
    again += _size_limit()
    # A wait shorter than the default was only a quick check, so it is not suggested again.
    wait_for = current().wait_for
    if wait_for and parsing.seconds(wait_for) > default_wait(current().env):
        again += ["--wait-for", wait_for]
    return to_run(*again).worded(current().project)
