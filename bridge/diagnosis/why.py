"""Builds the answer to `why`: what a handle is doing, the evidence, and what to run next."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from bridge.checks.failures import end_of_output
from bridge.claude.transcript import entries
from bridge.claude.transcript.progress import Thread
from bridge.diagnosis import launch_details, tool_output
from bridge.diagnosis.activity import Assessment, assess
from bridge.diagnosis.error_line import error_line
from bridge.diagnosis.handle_view import HandleView
from bridge.lifecycle.approvals import waited_s
from bridge.lifecycle.turn_hints import hint_of, with_remedy
from bridge.model.checks import Stage
from bridge.model.states import Activity, ProcessKind, TurnState
from bridge.model.usage import Spend
from bridge.rules.ending_hints import LEAVE_THE_LOOP
from bridge.rules.masking import mask
from bridge.store.disk_full import is_short
from bridge.store.files import read_end
from bridge.store.layout import HandleFiles, ProcessFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Invocation
from bridge.supervision.process import age_of, tree_of
from bridge.system.identity import how_to_resume
from bridge.system.measuring import ProcessFacts, measure
from bridge.util.formatting import dollars, duration, iso_utc, plural, tokens
from bridge.util.text import one_line
from bridge.util.values import plain

_SAMPLE_S = 0.25
_END_LINES = 8
_LINE_WIDTH = 300
_EVENT_WIDTH = 160
_MEANING = {
    Activity.WAITING_ON_MODEL: "A request is out and unanswered; a long answer can take minutes.",
    Activity.WAITING_ON_BACKGROUND_TASK: (
        "The answer is written, but claude prints it only when its background tasks and its Stop "
        "hooks end."
    ),
    Activity.UNKNOWN: "The bridge can't read a transcript, so it knows only about the processes.",
}


@dataclass(frozen=True)
class Diagnosis:
    """The answer to `why` for one handle. The fields are the keys of its JSON."""

    handle: str
    activity: Activity
    quiet_s: float | None
    summary: str
    evidence: list[str]
    next_steps: list[str]
    processes: list[ProcessFacts]
    command: str | None
    stderr: str
    files: dict[str, str]
    take_over: str | None
    """The command that opens the session by hand, once the handle is stopped."""
    check_output: str
    """The end of what the check has printed, if it is running or has last failed."""
    project: str
    tool_output: str
    """The end of what the running tool has printed, or of the last tool's error."""
    handles: tuple[str, ...] = ()
    """The handles that failed for this one cause, if there are several. `handle` is the first."""

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


def diagnose(ledger: Ledger, view: HandleView) -> Diagnosis:
    handle, running = view.handle, view.invocation
    if not view.busy:
        view = view._replace(turn=ledger.cause_of(view.turn))
    assessment = assess(ledger, view)
    processes = measure(tree_of(ledger, view.process), _SAMPLE_S) if view.process else []
    children = _waited_for(assessment.activity, processes)
    if held := [process for process in children if process.suspended]:
        phrase = f"{assessment.phrase}, and `{held[0].name}` (pid {held[0].pid}) is suspended"
        assessment = assessment._replace(
            activity=Activity.SUSPENDED, phrase=phrase, suspended_pid=held[0].pid
        )
    invocation = running or ledger.last_invocation(view.turn)
    files = launch_details.files_of(ledger, view, invocation)
    secrets = view.secrets
    stderr = mask(read_end(files["stderr"]), secrets) if "stderr" in files else ""
    if check := _check_files(ledger, view):
        files["check_log"] = check.stdout
    return Diagnosis(
        handle=handle.name,
        activity=assessment.activity,
        quiet_s=None if assessment.quiet_s is None else round(max(assessment.quiet_s, 0.0), 1),
        summary=_summary(view, assessment, [] if held else children),
        evidence=[mask(fact, secrets) for fact in _evidence(ledger, view, assessment)],
        next_steps=list(dict.fromkeys(_next_steps(ledger, view, assessment))),
        processes=processes,
        command=invocation and launch_details.command_of(ledger, view, invocation, secrets),
        stderr="\n".join(stderr.splitlines()[-_END_LINES:]),
        files=files,
        take_over=launch_details.take_over(ledger, view, files, secrets),
        check_output=_last_lines(end_of_output(handle, check)) if check else "",
        project=ledger.project.root,
        tool_output=_last_lines(mask(_tool_output(ledger, view, invocation, children), secrets)),
    )


def _tool_output(
    ledger: Ledger, view: HandleView, invocation: Invocation | None, children: list[ProcessFacts]
) -> str:
    if view.turn.stage is Stage.CHECK:  # the worker has answered, so its tools explain nothing
        return ""
    if children or invocation is None:
        return tool_output.of_running_tool(children)
    loop = view.looping
    subagent = loop.path if loop and loop is not view.progress.threads[0] else None
    is_done = view.turn.state is TurnState.DONE
    return "" if is_done else tool_output.of_failed_tool(ledger, invocation, subagent)


def _last_lines(text: str) -> str:
    lines = [line.rstrip() for line in text.splitlines() if line.strip()][-_END_LINES:]
    return "\n".join(one if len(one) <= _LINE_WIDTH else f"…{one[-_LINE_WIDTH:]}" for one in lines)


def _check_files(ledger: Ledger, view: HandleView) -> ProcessFiles | None:
    """Return the files of the running check, or else of the turn's last one if that failed."""
    own, runs = HandleFiles(ledger.project, view.handle), view.turn.checks
    if view.check:
        return own.process(ProcessKind.CHECK, view.check.folder)
    has_failed = runs and not runs[-1].passed
    return own.process(ProcessKind.CHECK, runs[-1].folder) if has_failed else None


def _waited_for(activity: Activity, processes: list[ProcessFacts]) -> list[ProcessFacts]:
    """Return the processes that the worker is waiting for.

    For a tool call, these are the newest child and its descendants, because MCP servers and
    background tasks started earlier.
    """
    if activity in (Activity.WAITING_ON_BACKGROUND_TASK, Activity.CHECKING):
        return processes[1:]
    own = [at for at, process in enumerate(processes) if process.depth == 1]
    if activity is not Activity.RUNNING_TOOL or not own:
        return []
    at = max(own, key=lambda at: (processes[at].started, at))
    return [processes[at], *takewhile(lambda process: process.depth > 1, processes[at + 1 :])]


def _summary(view: HandleView, assessment: Assessment, children: list[ProcessFacts]) -> str:
    turn, name = view.turn, view.handle.name
    if not view.busy:
        ended = mask(turn.error.ending(turn.state), view.secrets) if turn.error else "is done"
        purpose = "its landing" if view.handle.task else "a merge"
        doing = f"being checked for {purpose}" if view.check else view.state_now or view.state
        stop = "" if ended.endswith((".", "?", "!")) else "."
        return f"{name} is {doing}; {view.ref} {ended}{stop}"
    if assessment.activity is Activity.AWAITING_APPROVAL:
        more = f", and {len(view.requests) - 1} more" if view.requests[1:] else ""
        return f"{mask(view.requests[0].question(), view.secrets)}{more}."
    subject = name if assessment.activity is Activity.RECYCLING else view.ref
    timed = (
        assessment.activity is not Activity.RETRYING_API and assessment.step and assessment.step.at
    )
    verb = "has been" if timed and assessment.activity is not Activity.RECYCLING else "is"
    child = ""
    if children:
        # Name the busiest child. If all are idle, name the newest, since the older ones are shells.
        busiest = max(children, key=lambda p: (p.cpu_percent, p.started, p.depth))
        used = f"{busiest.cpu_percent:.0f}% of a core" if busiest.cpu_percent else "no CPU"
        child = (
            f"; its child `{busiest.name}` (pid {busiest.pid}) has used {used} in the last sample"
        )
    return f"{subject} {verb} {assessment.phrase}{child}."


def _evidence(ledger: Ledger, view: HandleView, assessment: Assessment) -> Iterator[str]:
    invocation, step, turn = view.invocation, assessment.step, view.turn
    if is_short(ledger.project):
        yield f"The disk of {ledger.project.root} is full, so no new turn is taken."
    in_summary = assessment.activity is Activity.AWAITING_APPROVAL
    yield from (request.question() for request in view.requests[in_summary:])
    if view.looping:
        yield from _loop_evidence(view.looping)
    if assessment.activity in _MEANING:
        yield _MEANING[assessment.activity]
    open_calls = step.calls if step else ()
    for call in open_calls:
        tool, subject = entries.field(call, str, "name"), entries.tool_subject(call)
        shown = one_line(mask(subject[:4000], view.secrets), 300)
        yield f"The transcript has a call with no result: {tool} {shown}"
    if step and step.activity is Activity.RETRYING_API:
        yield f"The transcript ends on an API error: {step.detail}"
    if invocation:
        process = ledger.process_of(invocation)
        left = process.allowed_s - age_of(process) + waited_s(ledger, invocation)
        limit = "no time limit" if math.isinf(left) else f"{duration(left)} left of its time limit"
        yield (
            f"Launched {duration(age_of(process))} ago at effort {invocation.effort}, "
            f"quiet for {duration(assessment.quiet_s or 0)}, with {limit}."
        )
    if view.check:
        if math.isinf(view.check.allowed_s):
            yield "The check has no time limit."
        else:
            yield f"The check fails if it takes over {duration(view.check.allowed_s)}."
    if view.unfinished > 1:
        yield f"Queued behind it: {plural(view.unfinished - 1, 'turn')}."
    if assessment.needs_runner:
        yield "No runner is alive, so nothing will be launched or timed until one is started."
    for warning in turn.warnings:
        yield f"Warning {warning.code}: {with_remedy(ledger, view.handle, turn, warning).message}"
    if not invocation:
        for event in ledger.latest_events(view.handle.id, 4):
            words = mask(event.words(view.handle.name), view.secrets)
            yield f"{iso_utc(event.at)} {event.kind}: {error_line(words, _EVENT_WIDTH)}"


def _loop_evidence(thread: Thread) -> Iterator[str]:
    for step in thread.repeats.cycle:
        yield f"{one_line(step.call, 300)} gives, each time: {one_line(step.result, 300)}"
    usage, cost = Spend(thread.usage, thread.cost_usd).less(thread.before_repeats)
    in_dollars = f" and {dollars(cost)}" if cost else ""
    yield f"The repeats have cost {tokens(usage.counted(cache_reads=True))} tokens{in_dollars}."


def _next_steps(ledger: Ledger, view: HandleView, assessment: Assessment) -> Iterator[str]:
    project, name, turn = ledger.project, view.handle.name, view.turn
    if assessment.suspended_pid:
        yield how_to_resume(assessment.suspended_pid)
    if view.requests:
        yield from (project.command(*args) for args in _to_decide(view, assessment))
    if assessment.activity is Activity.LOOPING:
        yield project.command("tell", name, LEAVE_THE_LOOP)
    stalled = (assessment.quiet_s or 0.0) >= view.handle.settings.stall_after
    is_at_work = view.invocation or assessment.activity is Activity.CHECKING
    if is_at_work and (stalled or view.looping) and not view.requests:
        yield project.command("stop", name)
    if view.busy:
        yield project.command("wait", view.ref)
        yield project.command("logs", name, "--follow")
        yield project.command("stop", name)
        return
    hint = hint_of(ledger, view.handle, turn)
    if hint and view.handle.closed_at is None:
        sends_here = ("why", name) in hint.commands
        yield project.command("retry", name) if sends_here else project.worded(hint)
    elif not turn.delivered:
        yield project.command("result", view.ref)
    yield project.command("logs", name)


def _to_decide(view: HandleView, assessment: Assessment) -> Sequence[Sequence[str]]:
    """Return the commands for the first request. `approve` is one only if the summary shows it."""
    request = view.requests[0]
    if assessment.activity is not Activity.AWAITING_APPROVAL:
        return [["why", request.handle]] if request.handle != view.handle.name else []
    *_, approve, deny = request.hint().commands
    if mask(request.question(), view.secrets) == request.question(None):
        return [approve, deny]
    return [["result", request.ref, "--json"], deny]
