"""The text that the `batch` commands print. Each ends with what is due next."""

import shlex
from collections.abc import Iterator
from typing import Any

from bridge.util.formatting import plural

View = dict[str, Any]


def summary(batch: View) -> str:
    state = f"{batch['state']}, strict" if batch["strict"] else batch["state"]
    return (
        f"batch {batch['batch']} {state}: steps {', '.join(batch['steps'])}, "
        f"{batch['mode']} ({batch['mode_reason']}), baseline {batch['baseline']}, "
        f"{plural(batch['chain_turns'], 'chain turn')} run, {batch['planned_turns']} planned"
    )


def detail_lines(batch: View) -> Iterator[str]:
    for step in batch["progress"]:
        facts = ["applied"] if step["applied"] else []
        facts += [f"failed: {step['failure']}"] if step["failure"] else []
        facts += [f"waits for {' and '.join(step['waits_for'])}"] if step["waits_for"] else []
        facts += [f"sent back {plural(step['sent_back'], 'time')}"] if step["sent_back"] else []
        facts += [f"{role} was {worker}" for role, worker in step["workers"].items()]
        yield f"  {step['step']}: {', '.join(facts)}"
    if resized := batch["renegotiation"]:
        yield f"  {resized.by} recommended {resized.asked}; {resized.outcome}"
    for one in batch["dispositions"]:
        yield f"  trigger {one.step}/{one.letter}: {one.disposition} {one.agent or one.reason}"
    for one in batch["reports"]:
        yield f"  report of {one['role']} {','.join(one['steps'])}: {one['path']}"


def closing_lines(batch: View) -> Iterator[str]:
    for warning in batch["warnings"]:
        yield warning.line()
    for turn in batch["in_flight"]:
        yield f"in flight: {turn['role']} {','.join(turn['steps'])}; `wait {turn['handle']}`"
    for one in batch["undisposed"]:
        step = shlex.quote(one["step"])
        command = f"batch trigger {step} {one['letter']} --elevate AGENT | --decline REASON"
        yield f"due: {command} ({batch['trigger_meanings'][one['letter']]})"
    for turn in batch["due"]:
        steps = shlex.quote(",".join(turn["steps"]))
        yield f"due: {turn['role']} --steps {steps}{_extra(batch, turn['role'])}"
    if batch["state"] == "closed":
        step = batch["receipt"]["register_lines"]["next"]
        again = f"batch open, on a plan that starts at step {step} or with --continue"
        yield f"due: {'nothing, the plan is done' if step == 'done' else again}"
    elif not batch["due"]:
        yield "due: nothing until that turn ends" if batch["in_flight"] else "due: batch close"


def _extra(batch: View, role: str) -> str:
    if role == "visual":
        screens, viewports = (", ".join(batch[key]) or "any" for key in ("screens", "viewports"))
        return f" (screens {screens}; viewports {viewports})"
    if role == "verifier" and batch["approved_diffs"]:
        return f" (approved diffs: {', '.join(batch['approved_diffs'])})"
    return ""
