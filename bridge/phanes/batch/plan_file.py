"""Reading a plan."""

import os
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, ValidationError

from bridge.phanes.batch.documents import Document, fault_in, objects, plain_word, step_named
from bridge.phanes.batch.plan import Step, Tier, folded
from bridge.rules.errors import InvalidInput
from bridge.rules.text import one_line

D = TypeVar("D", bound=Document)
_Id = Annotated[str, Field(pattern=r"^[^,\x00-\x1f]{1,80}$")]
_Words = Annotated[str, Field(pattern=r"^[^\x00]+$")]
_one_or_more = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


class _Step(Document):
    id: _Id
    phase: _Words
    tier: Annotated[Tier, BeforeValidator(lambda value: str(value).strip().upper())]
    summary: str = ""
    files: Annotated[tuple[_Words, ...], _one_or_more] = ()
    needs: Annotated[tuple[_Id, ...], _one_or_more] = ()
    security: bool = False
    security_reviewer: bool | None = None
    screens: Annotated[tuple[_Words, ...], _one_or_more] = ()
    viewports: Annotated[tuple[_Words, ...], _one_or_more] = ()


class _Plan(Document):
    steps: Annotated[list[Any], Field(min_length=1)]
    security_reviewer: bool = True


def read_plan(text: str, path: str, root: str) -> list[Step]:
    """The steps, with their paths normalised against the project's `root`."""
    try:
        plan = _validated(_Plan, _find_plan(text), "")
        steps: dict[str, Step] = {}
        for number, written in enumerate(plan.steps, 1):
            step = _step(written, number, plan, root)
            if step.id in steps:
                raise ValueError(f"step {step.id}: id: is used twice")
            steps[step.id] = step
    except ValueError as fault:
        hint = "correct the plan, and run the command again"
        raise InvalidInput("bad_plan", f"the plan {path}: {fault}", hint) from None
    return [s._replace(needs=[step_named(one, steps) for one in s.needs]) for s in steps.values()]


def normalised(path: str, root: str) -> str:
    """One spelling for each file: from the root if it is below it, and `.` if it holds the root."""
    real = os.path.realpath(os.path.join(root, path.replace("\\", "/")))
    root_folder = root.rstrip("/") + "/"
    if root_folder.startswith(real.rstrip("/") + "/"):
        return "."
    return folded(real.removeprefix(root_folder))


def _find_plan(text: str) -> dict[str, Any]:
    found = [one for one, _ in objects(text)]
    plans = [one for one in found if isinstance(one, dict) and "steps" in map(plain_word, one)]
    if len(plans) > 1:
        raise ValueError("it holds more than one plan")
    if plans:
        return plans[0]
    broken = next((one for one in found if isinstance(one, ValueError)), None)
    raise ValueError(f"it is not valid JSON: {broken}" if broken else 'it has no {"steps": [...]}')


def _step(written: object, number: int, plan: _Plan, root: str) -> Step:
    named = {plain_word(k): v for k, v in written.items()} if isinstance(written, dict) else {}
    name = named.get("id") or f"number {number}"
    step = _validated(_Step, written, f"step {name}: ")
    reviewer = plan.security_reviewer if step.security_reviewer is None else step.security_reviewer
    return Step(
        id=step.id,
        phase=step.phase.casefold(),
        tier=step.tier,
        summary=one_line(step.summary, 300),
        files=[normalised(path, root) for path in step.files],
        needs=step.needs,
        security=step.security,
        security_reviewer=reviewer,
        screens=step.screens,
        viewports=step.viewports,
    )


def _validated(model: type[D], written: object, where: str) -> D:
    try:
        document = model.model_validate(written)
    except ValidationError as error:
        raise ValueError(where + fault_in(error)) from None
    for typo in document.typos():
        raise ValueError(where + typo)
    return document
