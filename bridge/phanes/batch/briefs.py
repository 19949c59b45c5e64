"""What the bridge adds to the prompt of a turn with a role."""

from collections.abc import Sequence

from bridge.phanes.batch.events import Role
from bridge.phanes.batch.plan import lookahead
from bridge.phanes.batch.state import State
from bridge.prompts import built_in, fill


def brief(state: State, role: Role, steps: Sequence[str]) -> str:
    first = state.steps[0]
    if role is Role.PRODUCER and first.step.id in steps and not (state.resized or first.loops):
        return lookahead(state.opened.plan, state.size) or ""
    if role in (Role.PRODUCER, Role.SCOUT):
        return ""
    if role is Role.EXECUTOR:
        return fill(built_in("batch-executor"), steps=", ".join(steps))
    parts = []
    if role is Role.VISUAL:
        screens, viewports = (", ".join(union) or "any" for union in visual_scope(state, steps))
        parts.append(fill(built_in("batch-visual"), screens=screens, viewports=viewports))
    if role is Role.VERIFIER and (diffs := approved_diffs(state, steps)):
        parts.append(fill(built_in("batch-verifier"), diffs="\n".join(diffs)))
    pairs = ", ".join(f'"{step}": {{"spec_compliance": V, "quality": V}}' for step in steps)
    return "\n\n".join([*parts, fill(built_in("batch-reviewer"), pairs=pairs)])


def visual_scope(state: State, steps: Sequence[str]) -> tuple[list[str], list[str]]:
    """The union of these steps' screens, and of their viewports."""
    chosen = [state.progress[step].step for step in steps]
    screens = dict.fromkeys(screen for step in chosen for screen in step.screens)
    return list(screens), list(dict.fromkeys(size for step in chosen for size in step.viewports))


def approved_diffs(state: State, steps: Sequence[str]) -> list[str]:
    return [fix.diff_path for fix in state.self_fixes if fix.step in steps]
