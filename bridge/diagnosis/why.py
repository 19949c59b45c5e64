"""Builds the answer to `why`: what a handle is doing, the evidence, and what to run next."""

import math
import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from bridge.claude.launch import command
from bridge.claude.transcript import entries
from bridge.claude.transcript.progress import Thread
from bridge.diagnosis.activity import Assessment, assess
from bridge.diagnosis.handle_view import HandleView
from bridge.invocation.worker_settings import profile_to_launch
from bridge.lifecycle.approvals import waited_s
from bridge.lifecycle.turn_hints import hint_of
from bridge.model.endings import LEAVE_THE_LOOP
from bridge.model.states import Activity, Job
from bridge.model.usage import Spend
from bridge.rules.masking import MASK, Secret, mask
from bridge.store.disk_full import is_short
from bridge.store.files import read_end
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Invocation
from bridge.supervision.process import age_of, tree_of
from bridge.system.identity import how_to_resume
from bridge.system.measuring import ProcessFacts, measure
from bridge.util.formatting import dollars, duration, iso_utc, plural, tokens
from bridge.util.text import one_line
from bridge.util.values import plain

_SAMPLE_S = 0.25
_STDERR_LINES = 8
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

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


def diagnose(ledger: Ledger, view: HandleView) -> Diagnosis:
    handle, running = view.handle, view.invocation
    # The cause is in the earlier turn that stopped this one.
    if view.turn.behind and not view.busy:
        view = view._replace(turn=ledger.turn(handle.id, view.turn.behind))
    assessment = assess(ledger, view)
    processes = measure(tree_of(ledger, view.process), _SAMPLE_S) if view.process else []
    children = _waited_for(assessment.activity, processes)
    if held := [process for process in children if process.suspended]:
        phrase = f"{assessment.phrase}, and `{held[0].name}` (pid {held[0].pid}) is suspended"
        assessment = assessment._replace(
            activity=Activity.SUSPENDED, phrase=phrase, suspended_pid=held[0].pid
        )
    invocation = running or ledger.last_invocation(view.turn)
    files = _files(ledger, view, invocation)
    secrets = view.secrets
    stderr = mask(read_end(files["stderr"]), secrets) if "stderr" in files else ""
    return Diagnosis(
        handle=handle.name,
        activity=assessment.activity,
        quiet_s=None if assessment.quiet_s is None else round(max(assessment.quiet_s, 0.0), 1),
        summary=_summary(view, assessment, [] if held else children),
        evidence=[mask(fact, secrets) for fact in _evidence(ledger, view, assessment)],
        next_steps=list(dict.fromkeys(_next_steps(ledger, view, assessment))),
        processes=processes,
        command=_command(ledger, view, invocation, secrets) if invocation else None,
        stderr="\n".join(stderr.splitlines()[-_STDERR_LINES:]),
        files=files,
        take_over=_take_over(ledger, view, files, secrets),
    )


def _waited_for(activity: Activity, processes: list[ProcessFacts]) -> list[ProcessFacts]:
    """Return the processes that the worker is waiting for.

    For a tool call, these are the newest child and its descendants, because MCP servers and
    background tasks started earlier.
    """
    if activity is Activity.WAITING_ON_BACKGROUND_TASK:
        return processes[1:]
    own = [at for at, process in enumerate(processes) if process.depth == 1]
    if activity is not Activity.RUNNING_TOOL or not own:
        return []
    at = max(own, key=lambda at: (processes[at].started, at))
    return [processes[at], *takewhile(lambda process: process.depth > 1, processes[at + 1 :])]


def _summary(view: HandleView, assessment: Assessment, children: list[ProcessFacts]) -> str:
    turn, name = view.turn, view.handle.name
    if not view.busy:
        ended = turn.error.ending(turn.state).rstrip(".") if turn.error else "is done"
        return f"{name} is {view.state_now or view.state}; {view.ref} {ended}."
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
    yield from (request.question() for request in view.requests)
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
    if view.unfinished > 1:
        yield f"Queued behind it: {plural(view.unfinished - 1, 'turn')}."
    if assessment.needs_runner:
        yield "No runner is alive, so nothing will be launched or timed until one is started."
    for warning in turn.warnings:
        yield f"Warning {warning.code}: {warning.message}"
    if not invocation:
        for event in ledger.latest_events(view.handle.id, 4):
            yield f"{iso_utc(event.at)} {event.kind}: {event.words(view.handle.name)}"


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
        yield from (project.command(*args) for args in view.requests[0].hint().commands)
    if assessment.activity is Activity.LOOPING:
        yield project.command("tell", name, LEAVE_THE_LOOP)
    stalled = (assessment.quiet_s or 0.0) >= view.handle.settings.stall_after
    if view.invocation and (stalled or view.looping) and not view.requests:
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


def _files(ledger: Ledger, view: HandleView, invocation: Invocation | None) -> dict[str, str]:
    own = HandleFiles(ledger.project, view.handle)
    paths = {"prompt": own.prompt(view.turn.number)}
    if invocation:
        files = own.invocation(invocation.folder)
        transcript = entries.find_transcript(invocation.claude_home, invocation.session_id)
        paths |= {"stdout": files.stdout, "stderr": files.stderr, "settings": files.settings}
        paths["transcript"] = transcript or ""
    elif process := view.process:
        paths["stdout"] = own.process(process.kind, process.folder).stdout
    if entries.size_of(own.runner_log):
        paths["runner_log"] = own.runner_log
    return {name: path for name, path in paths.items() if os.path.exists(path)}


def _command(
    ledger: Ledger, view: HandleView, invocation: Invocation, secrets: Sequence[Secret]
) -> str:
    files = HandleFiles(ledger.project, view.handle).invocation(invocation.folder)
    generation = ledger.generation(view.handle.id, invocation.generation)
    is_pinned = invocation.resumed or invocation.forked or ledger.predecessor(generation)
    profile = profile_to_launch(ledger.project, view.handle, os.environ)
    profile = profile.defaulting_to(generation.pinned_model if is_pinned else None)
    argv = command.command_line(
        profile if invocation.job is Job.TURN else profile.for_a_digest(),
        invocation.session_id,
        invocation.resumed,
        invocation.effort,
        files.settings,
        invocation.budget_usd,
    )
    words = (mask(word, secrets) for word in argv)
    return shlex.join(word if os.path.isabs(word) else one_line(word, 200) for word in words)


def _take_over(
    ledger: Ledger, view: HandleView, files: dict[str, str], secrets: Sequence[Secret]
) -> str | None:
    if "transcript" not in files:
        return None
    profile = view.handle.profile
    session = os.path.basename(files["transcript"]).removesuffix(".jsonl")
    settings = files.get("settings")
    if view.invocation and view.invocation.job is Job.DIGEST:
        # A digest's settings block every tool, so use those of the last turn.
        for turn in ledger.latest_turns(view.generation, 1):
            last = ledger.last_invocation(turn) or view.invocation
            settings = HandleFiles(ledger.project, view.handle).invocation(last.folder).settings
    flags = [*(["--settings", settings] if settings else []), *command.replayed_flags(profile)]
    shown = shlex.join(
        mask(word, secrets) for word in [profile.claude, "--resume", session, *flags]
    )
    shown += f"  # put back what {MASK} hides" if MASK in shown else ""
    config = f"CLAUDE_CONFIG_DIR={shlex.quote(profile.config_dir)} " if profile.config_dir else ""
    return f"cd {shlex.quote(profile.cwd)} && {config}{shown}"
