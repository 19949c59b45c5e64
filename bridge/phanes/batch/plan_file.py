"""Reading a plan."""

import os
from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BeforeValidator, Field, ValidationError

from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput
from bridge.phanes.batch.documents import Document, fault_in, objects, plain_word, step_named
from bridge.phanes.batch.plan import Step, Tier, folded
from bridge.util.text import one_line

D = TypeVar("D", bound=Document)
_Id = Annotated[str, Field(pattern=r"^[^,\x00-\x1f]{1,80}$")]
_Words = Annotated[str, Field(pattern=r"^[^\x00]+$")]
_Path = Annotated[_Words, Field(max_length=4096)]
_one_or_more = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


class _WrittenStep(Document):
    id: _Id
    phase: _Words
    tier: Annotated[Tier, BeforeValidator(lambda value: str(value).strip().upper())]
    summary: str = ""
    files: Annotated[tuple[_Path, ...], _one_or_more] = ()
    needs: Annotated[tuple[_Id, ...], _one_or_more] = ()
    security: bool = False
    security_reviewer: bool | None = None
    screens: Annotated[tuple[_Words, ...], _one_or_more] = ()
    viewports: Annotated[tuple[_Words, ...], _one_or_more] = ()


class _WrittenPlan(Document):
    steps: Annotated[list[Any], Field(min_length=1)]
    security_reviewer: bool = True


class Plan(NamedTuple):
    steps: list[Step]
    ignored: list[str]
    """What it says to no effect."""


def read_plan(text: str, path: str, root: str) -> Plan:
    """The steps' paths are normalised against the project's `root`."""
    try:
        plan = _whole_plan(text)
        written: dict[str, _WrittenStep] = {}
        for number, entry in enumerate(plan.steps, 1):
            step = _written_step(entry, number)
            if step.id in written:
                raise ValueError(f"step {step.id}: id: is used twice")
            written[step.id] = step
    except ValueError as fault:
        hint = "correct the plan, and run the command again"
        raise InvalidInput(ErrorCode.BAD_PLAN, f"the plan {path}: {fault}", hint) from None
    steps = [_step(step, written, plan, root) for step in written.values()]
    return Plan(steps, [*_unknown_keys([plan, *written.values()]), *_without_effect(steps)])


def normalised(path: str, root: str) -> str:
    """One spelling for each file: from the root if it is below it, and `.` if it holds the root."""
    real = os.path.realpath(os.path.join(root, path.replace("\\", "/")))
    root_folder = root.rstrip("/") + "/"
    if root_folder.startswith(real.rstrip("/") + "/"):
        return "."
    return folded(real.removeprefix(root_folder))


def _whole_plan(text: str) -> _WrittenPlan:
    plan = _validated(_WrittenPlan, _find_plan(text), "")
    for key in ("security", "screens"):  # to pass over one would switch a review off
        if (plan.model_extra or {}).get(key):
            raise ValueError(f"{key}: belongs on each step that it is meant for")
    return plan


def _find_plan(text: str) -> dict[str, Any]:
    found = [one for one, _ in objects(text)]
    plans = [one for one in found if isinstance(one, dict) and "steps" in map(plain_word, one)]
    if len(plans) > 1:
        raise ValueError("it holds more than one plan")
    if plans:
        return plans[0]
    broken = next((one for one in found if isinstance(one, ValueError)), None)
    raise ValueError(f"it is not valid JSON: {broken}" if broken else 'it has no {"steps": [...]}')


def _written_step(written: object, number: int) -> _WrittenStep:
    named = {plain_word(k): v for k, v in written.items()} if isinstance(written, dict) else {}
    name = named.get("id") or f"number {number}"
    return _validated(_WrittenStep, written, f"step {name}: ")


def _step(step: _WrittenStep, ids: Collection[str], plan: _WrittenPlan, root: str) -> Step:
    reviewer = plan.security_reviewer if step.security_reviewer is None else step.security_reviewer
    return Step(
        id=step.id,
        phase=step.phase.casefold(),
        tier=step.tier,
        summary=one_line(step.summary, 300),
        files=[normalised(path, root) for path in step.files],
        needs=[step_named(needed, ids) for needed in step.needs],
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
    if typo := next(document.typos(), None):
        raise ValueError(where + typo)
    return document


def _unknown_keys(documents: Sequence[Document]) -> Iterator[str]:
    if keys := dict.fromkeys(key for one in documents for key in one.model_extra or {}):
        yield f"these keys are not read: {', '.join(keys)}"


def _without_effect(steps: Sequence[Step]) -> Iterator[str]:
    earlier: set[str] = set()
    for step in steps:
        if step.viewports and not step.screens:
            yield f"{step.id} has viewports but no screens, so it gets no visual check"
        for needed in step.needs:
            if needed not in earlier:
                yield f"{step.id} needs {needed}, which is no earlier step and is taken as done"
        earlier.add(step.id)
