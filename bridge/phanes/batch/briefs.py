"""What the bridge adds to the prompt of a turn with a role."""

import json
from collections.abc import Iterator, Sequence

from bridge.model.codes import WarningCode
from bridge.phanes.batch import selffix
from bridge.phanes.batch.events import Role
from bridge.phanes.batch.plan import lookahead
from bridge.phanes.batch.state import State
from bridge.prompts import built_in, fill
from bridge.prompts.quoting import quote


def brief(state: State, role: Role, steps: Sequence[str], may_be_recycled: bool = False) -> str:
    """Return the brief. A critic that `may_be_recycled` since its review gets its own findings."""
    return "\n\n".join(_parts(state, role, steps, may_be_recycled))


def visual_scope(state: State, steps: Sequence[str]) -> tuple[list[str], list[str]]:
    """The union of these steps' screens, and of their viewports."""
    chosen = [state.progress[step].step for step in steps]
    screens = dict.fromkeys(screen for step in chosen for screen in step.screens)
    viewports = dict.fromkeys(size for step in chosen for size in step.viewports)
    return list(screens), list(viewports)


def approved_diffs(state: State, steps: Sequence[str]) -> list[str]:
    return [fix.diff_path for fix in state.self_fixes if fix.step in steps]


def _parts(state: State, role: Role, steps: Sequence[str], with_own: bool) -> Iterator[str]:
    if role is Role.SCOUT:
        return
    if role is Role.EXECUTOR:
        yield fill(built_in("batch-executor"), steps=", ".join(steps))
        return
    if role in (Role.PRODUCER, Role.CRITIC):
        yield from _findings(state, role, steps, with_own)
    if role is Role.PRODUCER:
        first = state.steps[0]
        is_planner = first.step.id in steps and role in first.ready and not first.loops
        if is_planner and not state.resized and (block := lookahead(state.opened.plan, state.size)):
            yield block
        return
    if role is Role.VISUAL:
        screens, viewports = (", ".join(union) or "any" for union in visual_scope(state, steps))
        yield fill(built_in("batch-visual"), screens=screens, viewports=viewports)
    if role is Role.VERIFIER:
        yield fill(built_in("batch-verifier"), steps=", ".join(steps))
        if approved := approved_diffs(state, steps) + _approved_edits(state, steps):
            yield fill(built_in("batch-approved"), changes=quote("files", "\n".join(approved)))
    keys = (json.dumps(step, ensure_ascii=False) for step in steps)
    pairs = ", ".join(f'{key}: {{"spec_compliance": V, "quality": V}}' for key in keys)
    yield fill(built_in("batch-reviewer"), pairs=pairs)


def _approved_edits(state: State, steps: Sequence[str]) -> list[str]:
    return [
        f"{path} ({lines} lines, by the {edited.role})"
        for edited in selffix.unattached(state)
        if set(edited.steps) & set(steps)
        for path, lines in edited.files.items()
    ]


def _findings(state: State, role: Role, steps: Sequence[str], with_own: bool) -> Iterator[str]:
    """Yield each report that sent one of these steps back, the role's own only if `with_own`."""
    for number, (began, ended) in enumerate(state.turns):
        sent_back = [step for step in steps if number in state.progress[step].sent_back_by]
        if not sent_back or (began.role is role and not with_own):
            continue
        yield from (
            quote("warning", one.message)
            for one in ended.warnings
            if one.code == WarningCode.SELF_FIX_EXCEEDED
        )
        if ended.findings:
            yield fill(
                built_in("batch-findings"),
                role=began.role,
                steps=", ".join(sent_back),
                task="Answer" if role is Role.PRODUCER else "Check that the rework answers",
                report=ended.report_path or "not kept",
                findings=quote("findings", ended.findings),
            )
