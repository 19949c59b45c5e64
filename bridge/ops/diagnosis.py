"""The whole answer to `why`: the verdict, the evidence for it, and what to run next."""

import math
import os
import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from bridge.claude import command, entries
from bridge.ops.snapshot import Snapshot
from bridge.ops.verdict import Verdict, verdict_of
from bridge.rules.figures import duration, iso_utc, plural
from bridge.rules.masking import MASK, mask
from bridge.rules.states import Activity
from bridge.rules.text import one_line
from bridge.runner.recovery import process_of
from bridge.store.files import read_end
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Invocation
from bridge.store.settings import MARKER_VARIABLE
from bridge.system import tree
from bridge.system.tree import ProcessFacts

_SAMPLE_S = 0.25
_STDERR_LINES = 8
_MEANING = {
    Activity.WAITING_ON_MODEL: "A request is out and unanswered; a long answer can take minutes.",
    Activity.WAITING_ON_BACKGROUND_TASK: (
        "The answer is written, but claude prints it only when its background tasks and its Stop "
        "hooks end."
    ),
    Activity.UNKNOWN: "Without a transcript that it knows, the bridge has only the process facts.",
}


@dataclass(frozen=True)
class Diagnosis:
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
    """The command that opens its session by hand, once it is stopped."""


def diagnose(ledger: Ledger, snapshot: Snapshot) -> Diagnosis:
    handle, running = snapshot.handle, snapshot.invocation
    if snapshot.turn.behind and not snapshot.busy:  # the turn that stopped it has the cause
        snapshot = snapshot._replace(turn=ledger.turn(handle.id, snapshot.turn.behind))
    verdict = verdict_of(ledger, snapshot)
    processes = _processes(running) if running else []
    children = _waited_for(verdict.activity, processes)
    if held := [process for process in children if process.suspended]:
        phrase = f"{verdict.phrase}, and `{held[0].name}` (pid {held[0].pid}) is suspended"
        verdict = verdict._replace(
            activity=Activity.SUSPENDED, phrase=phrase, suspended_pid=held[0].pid
        )
    invocation = running or ledger.last_invocation(snapshot.turn)
    files = _files(ledger, snapshot, invocation)
    secrets = snapshot.secrets
    stderr = mask(read_end(files["stderr"]), secrets) if "stderr" in files else ""
    return Diagnosis(
        handle=handle.name,
        activity=verdict.activity,
        quiet_s=None if verdict.quiet_s is None else round(max(verdict.quiet_s, 0.0), 1),
        summary=_summary(snapshot, verdict, [] if held else children),
        evidence=[mask(fact, secrets) for fact in _evidence(ledger, snapshot, verdict)],
        next_steps=list(_next_steps(snapshot, verdict)),
        processes=processes,
        command=_command(ledger, snapshot, invocation, secrets) if invocation else None,
        stderr="\n".join(stderr.splitlines()[-_STDERR_LINES:]),
        files=files,
        take_over=_take_over(ledger, snapshot, files, secrets),
    )


def _processes(invocation: Invocation) -> list[ProcessFacts]:
    root = process_of(invocation)
    return tree.measure(tree.family(root, MARKER_VARIABLE, invocation.marker), root, _SAMPLE_S)


def _waited_for(activity: Activity, processes: list[ProcessFacts]) -> list[ProcessFacts]:
    """For a tool, the newest child and its own: servers and background tasks are older."""
    if activity is Activity.WAITING_ON_BACKGROUND_TASK:
        return processes[1:]
    own = [at for at, process in enumerate(processes) if process.depth == 1]
    if activity is not Activity.RUNNING_TOOL or not own:
        return []
    at = max(own, key=lambda at: (processes[at].started, at))
    return [processes[at], *takewhile(lambda process: process.depth > 1, processes[at + 1 :])]


def _summary(snapshot: Snapshot, verdict: Verdict, children: list[ProcessFacts]) -> str:
    turn, name = snapshot.turn, snapshot.handle.name
    if not snapshot.busy:
        ended = turn.error.ending(turn.state).rstrip(".") if turn.error else "is done"
        return f"{name} is {snapshot.state}; {snapshot.ref} {ended}."
    subject = name if verdict.activity is Activity.RECYCLING else snapshot.ref
    timed = verdict.activity is not Activity.RETRYING_API and verdict.sign and verdict.sign.at
    verb = "has been" if timed and verdict.activity is not Activity.RECYCLING else "is"
    child = ""
    if children:
        # The busiest, and of the idle ones the newest: shells are older than the work.
        busiest = max(children, key=lambda p: (p.cpu_percent, p.started, p.depth))
        used = f"{busiest.cpu_percent:.0f}% of a core" if busiest.cpu_percent else "no CPU"
        child = (
            f"; its child `{busiest.name}` (pid {busiest.pid}) has used {used} in the last sample"
        )
    return f"{subject} {verb} {verdict.phrase}{child}."


def _evidence(ledger: Ledger, snapshot: Snapshot, verdict: Verdict) -> Iterator[str]:
    invocation, sign, turn, now = snapshot.invocation, verdict.sign, snapshot.turn, time.time()
    if verdict.activity in _MEANING:
        yield _MEANING[verdict.activity]
    for call in sign.calls if sign else ():
        tool, subject = entries.field(call, str, "name"), entries.tool_subject(call)
        shown = one_line(mask(subject[:4000], snapshot.secrets), 300)
        yield f"The transcript has a call with no result: {tool} {shown}"
    if sign and sign.activity is Activity.RETRYING_API:
        yield f"The transcript ends on an API error: {sign.detail}"
    if invocation:
        left = invocation.deadline - now
        limit = "no time limit" if math.isinf(left) else f"{duration(left)} left of its time limit"
        yield (
            f"Launched {duration(now - invocation.started_at)} ago at effort {invocation.effort}, "
            f"quiet for {duration(verdict.quiet_s or 0)}, with {limit}."
        )
    if snapshot.unfinished > 1:
        yield f"Queued behind it: {plural(snapshot.unfinished - 1, 'turn')}."
    if verdict.needs_runner:
        yield "No runner is alive, so nothing will be launched or timed until one is started."
    for warning in turn.warnings:
        yield f"Warning {warning.code}: {warning.message}"
    if not invocation:
        for event in ledger.latest_events(snapshot.handle.id, 4):
            yield f"{iso_utc(event.at)} {event.kind}: {event.text}"


def _next_steps(snapshot: Snapshot, verdict: Verdict) -> Iterator[str]:
    name, turn = snapshot.handle.name, snapshot.turn
    if verdict.suspended_pid:
        yield f"kill -CONT {verdict.suspended_pid}"
    if snapshot.busy:
        yield f"phanes-bridge wait {snapshot.ref}"
        yield f"phanes-bridge logs {name} --follow"
        yield f"phanes-bridge stop {name}"
        return
    if turn.error and snapshot.handle.closed_at is None:
        sends_here = "phanes-bridge why" in turn.error.hint
        yield f"phanes-bridge retry {name}" if sends_here else turn.error.hint
    elif not turn.delivered:
        yield f"phanes-bridge result {snapshot.ref}"
    yield f"phanes-bridge logs {name}"


def _files(ledger: Ledger, snapshot: Snapshot, invocation: Invocation | None) -> dict[str, str]:
    own = HandleFiles(ledger.project, snapshot.handle)
    paths = {"prompt": own.prompt(snapshot.turn.number)}
    if invocation:
        files = own.invocation(invocation.folder)
        transcript = entries.find_transcript(invocation.claude_home, invocation.session_id)
        paths |= {"stdout": files.stdout, "stderr": files.stderr, "settings": files.settings}
        paths["transcript"] = transcript or ""
    if entries.size_of(own.runner_log):
        paths["runner_log"] = own.runner_log
    return {name: path for name, path in paths.items() if os.path.exists(path)}


def _command(
    ledger: Ledger, snapshot: Snapshot, invocation: Invocation, secrets: Sequence[str]
) -> str:
    files = HandleFiles(ledger.project, snapshot.handle).invocation(invocation.folder)
    pinned = ledger.generation(snapshot.handle.id, invocation.generation).pinned_model
    launch = snapshot.handle.launch.defaulting_to(pinned if invocation.resumed else None)
    argv = command.command_line(
        launch if invocation.turn else launch.for_a_digest(),
        invocation.session_id,
        invocation.resumed,
        invocation.effort,
        files.settings,
        invocation.budget_usd,
    )
    words = (mask(word, secrets) for word in argv)
    return shlex.join(word if os.path.isabs(word) else one_line(word, 200) for word in words)


def _take_over(
    ledger: Ledger, snapshot: Snapshot, files: dict[str, str], secrets: Sequence[str]
) -> str | None:
    if "transcript" not in files:
        return None
    launch = snapshot.handle.launch
    session = os.path.basename(files["transcript"]).removesuffix(".jsonl")
    settings = files.get("settings")
    if snapshot.invocation and snapshot.invocation.turn is None:  # its settings block every tool
        for turn in ledger.latest_turns(snapshot.generation, 1):
            last = ledger.last_invocation(turn) or snapshot.invocation
            settings = HandleFiles(ledger.project, snapshot.handle).invocation(last.folder).settings
    flags = [*(["--settings", settings] if settings else []), *command.replayed_flags(launch)]
    shown = shlex.join(mask(word, secrets) for word in [launch.claude, "--resume", session, *flags])
    shown += f"  # put back what {MASK} hides" if MASK in shown else ""
    config = f"CLAUDE_CONFIG_DIR={shlex.quote(launch.config_dir)} " if launch.config_dir else ""
    return f"cd {shlex.quote(launch.cwd)} && {config}{shown}"
