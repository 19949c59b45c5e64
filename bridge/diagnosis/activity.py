"""Describes what a handle is doing in one phrase, cheaply enough for `status` and the spinner."""

import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from bridge.claude.transcript import entries
from bridge.claude.transcript.last_step import LastStep, background_step, read_last_step
from bridge.diagnosis.handle_view import HandleView
from bridge.invocation.live_progress import last_decision
from bridge.model.checks import Stage
from bridge.model.codes import ErrorCode
from bridge.model.states import Activity, Job, TurnState
from bridge.model.tool_calls import Call, shown
from bridge.rules.loops import Repeats
from bridge.rules.masking import Secret, mask
from bridge.runner.liveness import runner_is_suspended
from bridge.store.files import read_end
from bridge.store.layout import process_files
from bridge.store.ledger import Ledger
from bridge.store.rows import Invocation, Process, Turn
from bridge.supervision.process import age_of, is_running
from bridge.system.identity import is_suspended
from bridge.util.formatting import duration, iso_utc, plural
from bridge.util.text import one_line

# A runner or a `claude` that is younger than this may not have written anything yet.
_START_S = 2.0
_SUBJECT_WIDTH = 60


class Assessment(NamedTuple):
    """What a handle is doing, and how long it has been quiet."""

    activity: Activity
    phrase: str
    """The words that complete "critic#3 is ...". For an idle handle they describe its last turn."""
    quiet_s: float | None = None
    step: LastStep | None = None
    suspended_pid: int | None = None
    needs_runner: bool = False


def assess(ledger: Ledger, view: HandleView) -> Assessment:
    """Work out what a handle is doing, from the ledger, its processes and its transcript."""
    now = time.time()
    if not view.busy:
        return _idle(ledger, view)
    invocation = view.invocation
    assessment = (
        _running(ledger, view, invocation, now) if invocation else _waiting(ledger, view, now)
    )
    if view.looping and assessment.step:
        assessment = _looping(view, view.looping.repeats, assessment)
    if view.requests and assessment.activity is not Activity.SUSPENDED:
        assessment = _awaiting_approval(view, assessment)
    if not view.has_runner and assessment.activity is not Activity.STARTING:
        return assessment._replace(phrase=f"{assessment.phrase}, with no runner", needs_runner=True)
    if view.runner_pid and runner_is_suspended(view.handle):
        held = f"its runner (pid {view.runner_pid}) is suspended"
        phrase = f"{assessment.phrase}, and {held}" if invocation else f"held up, since {held}"
        pid = view.runner_pid
        return Assessment(Activity.SUSPENDED, phrase, assessment.quiet_s, suspended_pid=pid)
    return assessment


def describe(step: LastStep, now: float, secrets: Sequence[Secret] = ()) -> str:
    """Put a step into words, such as "running Bash `make` for 2m"."""
    clip = partial(_clip, secrets)
    lasting = f" for {duration(now - step.at)}" if step.at else ""
    detail = clip(step.detail)
    phrase = {
        Activity.RUNNING_TOOL: f"running {clip(step.tool)}{detail and f' `{detail}`'}{lasting}",
        Activity.RETRYING_API: f"retrying the API after {clip(step.detail, 120)}",
        Activity.WAITING_ON_MODEL: f"waiting on the model{lasting}",
        Activity.WAITING_ON_BACKGROUND_TASK: f"waiting on a background task or a hook{lasting}",
        Activity.STARTING: "starting",
    }[step.activity]
    return f"{phrase} in subagent `{clip(step.subagent, 30)}`" if step.subagent else phrase


def _clip(secrets: Sequence[Secret], text: str, width: int = _SUBJECT_WIDTH) -> str:
    return one_line(mask(text[:2000], secrets), width)


def _looping(view: HandleView, repeats: Repeats, otherwise: Assessment) -> Assessment:
    calls = _clip(view.secrets, repeats.calls)
    phrase = f"looping: {calls}, {repeats.rounds} times with the same result"
    return Assessment(Activity.LOOPING, phrase, otherwise.quiet_s)


def _awaiting_approval(view: HandleView, otherwise: Assessment) -> Assessment:
    first, *others = view.requests
    call = _clip(view.secrets, shown(Call(first.tool, first.input)), _SUBJECT_WIDTH + 10)
    more = f", and {len(others)} more" if others else ""
    if first.handle != view.handle.name:
        phrase = f"{otherwise.phrase}; {first.ref} awaits approval of request {first.id}{more}"
        return otherwise._replace(phrase=phrase)
    where = " in a subagent" if first.subagent else ""
    phrase = f"awaiting approval of {call}{where} (request {first.id}){more}"
    return Assessment(Activity.AWAITING_APPROVAL, phrase, otherwise.quiet_s)


def _idle(ledger: Ledger, view: HandleView) -> Assessment:
    turn = view.turn
    phrase = f"turn {turn.number} {turn.state}{_failure(turn)}"
    if turn.state is TurnState.DONE and turn.checks and turn.checks[-1].passed:
        phrase += ", check passed"
    if turn.behind:
        phrase += f" behind turn {turn.behind}{_failure(ledger.cause_of(turn))}"
    elif turn.blocked and turn.error:
        phrase += f" ({mask(turn.error.message, view.secrets)})"
    if not turn.delivered:
        phrase += ", not delivered"
    if view.check:
        checking = _checking(ledger, view, view.check, time.time()).phrase
        phrase += f", and its {'landing' if view.handle.task else 'merge'} is {checking}"
    return Assessment(Activity.IDLE, phrase)


def _failure(turn: Turn) -> str:
    if not turn.error or turn.state is not TurnState.FAILED:
        return ""
    reset = f", resets at {turn.error.resets_at}" if turn.error.resets_at else ""
    return f" ({turn.error.code}){reset}"


def _waiting(ledger: Ledger, view: HandleView, now: float) -> Assessment:
    turn, generation = view.turn, view.generation
    quiet = now - max(turn.queued_at, turn.not_before) if view.unfinished else None
    if view.check:
        return _checking(ledger, view, view.check, now)
    if view.process:
        activity = Activity.STARTING if view.has_runner else Activity.QUEUED
        return Assessment(activity, f"running {view.process.kind}", quiet)
    if generation.digest_due:
        phrase = f"recycling ({generation.retired}), waiting to ask for its digest"
        return Assessment(Activity.RECYCLING, phrase, quiet)
    if turn.state is TurnState.RUNNING and turn.stage is Stage.CHECK:
        return Assessment(Activity.CHECKING, "about to be checked")
    if turn.state is TurnState.RUNNING:
        activity = Activity.STARTING if view.has_runner else Activity.QUEUED
        return Assessment(activity, f"about to start rework {turn.reworks}")
    if turn.blocked:
        awaited = [one for one in map(ledger.turn_by_id, turn.awaited) if not one.state.ended]
        refs = ", ".join(f"{ledger.handle(one.handle_id).name}#{one.number}" for one in awaited)
        return Assessment(
            Activity.QUEUED, f"waiting for {refs or 'its turn to be released'}", quiet
        )
    if turn.error and turn.paused_at <= now < turn.not_before:
        left = duration(turn.not_before - now)
        if turn.error.code == ErrorCode.USAGE_LIMIT:
            phrase = f"waiting out a usage limit until {iso_utc(turn.not_before)}, {left} from now"
            return Assessment(Activity.USAGE_LIMITED, phrase, now - turn.queued_at)
        phrase = f"retrying in {left} after {_clip(view.secrets, turn.error.message, 120)}"
        return Assessment(Activity.RETRYING_API, phrase, now - turn.queued_at)
    cap, line = view.handle.settings.max_in_flight, ledger.slot_line()
    holders = [ledger.handle(holder).name for holder in ledger.slot_holders()]
    if len(holders) >= cap:
        place = line.index(turn.handle_id) + 1 if turn.handle_id in line else 1
        held = f"{len(holders)} of {cap} held by {one_line(', '.join(holders), _SUBJECT_WIDTH)}"
        phrase = f"waiting for a slot for {duration(quiet or 0)} (number {place} in line; {held})"
        return Assessment(Activity.QUEUED, phrase, quiet)
    runner_died = view.handle.runner_pid is not None and not view.has_runner
    if view.has_runner or (not runner_died and not turn.launches and (quiet or 0) < _START_S):
        return Assessment(Activity.STARTING, "starting", quiet)
    return Assessment(Activity.QUEUED, f"queued for {duration(quiet or 0)}", quiet)


def _checking(ledger: Ledger, view: HandleView, process: Process, now: float) -> Assessment:
    age, files = age_of(process), process_files(ledger, process)
    quiet = min(max(now - entries.modified(files.stdout), 0.0), age)
    command = _clip(view.secrets, read_end(files.stdin))
    after = f", after {plural(view.turn.reworks, 'rework')}" if view.turn.reworks else ""
    return Assessment(
        Activity.CHECKING, f"checking with `{command}` for {duration(age)}{after}", quiet
    )


def _running(ledger: Ledger, view: HandleView, invocation: Invocation, now: float) -> Assessment:
    started = invocation.started_at
    transcript = entries.find_transcript(invocation.claude_home, invocation.session_id)
    subagents = entries.subagent_transcripts(transcript, started) if transcript else []
    written = max(started, *map(entries.modified, [transcript, *subagents[:1]]))
    process = ledger.process_of(invocation)
    age = age_of(process)
    since_decision = time.monotonic() - last_decision(ledger, invocation)
    quiet = min(max(now - written, 0.0), age, since_decision)
    if is_suspended(process.identity):
        phrase = f"suspended (pid {process.pid}), and quiet for {duration(quiet)}"
        return Assessment(Activity.SUSPENDED, phrase, quiet, suspended_pid=process.pid)
    if not is_running(ledger, process):
        fault = ledger.unsettled.get(invocation.handle_id)
        phrase = (
            f"over, but not recorded: {fault}" if fault else "ending: its claude has just exited"
        )
        return Assessment(Activity.UNKNOWN, phrase, quiet)

    step = read_last_step(transcript, invocation.transcript_from, started) if transcript else None
    understood_before = view.generation.meter.context_tokens is not None
    unchanged = transcript and entries.size_of(transcript) == invocation.transcript_from
    if step is None and (age < _START_S or (unchanged and understood_before)):
        step = LastStep(Activity.STARTING)
    if step is None:
        cause = "its transcript is not recognised" if transcript else "it has no transcript"
        assessment = Assessment(Activity.UNKNOWN, f"alive, doing something unknown: {cause}", quiet)
    else:
        secrets = view.secrets
        if step.at:  # Time spent waiting for approval does not count as the tool's running time.
            step = step._replace(at=max(step.at, now - since_decision))
        phrase = describe(step, now, secrets)
        if step.activity is Activity.STARTING:
            phrase += f", launched {duration(age)} ago"
        elif transcript and step.activity is Activity.WAITING_ON_BACKGROUND_TASK:
            inner = background_step(transcript, started)
            phrase += f": {describe(inner, now, secrets)}" if inner else ""
        assessment = Assessment(step.activity, phrase, quiet, step)
    if invocation.turn and view.turn.stage is Stage.REWORK:
        return assessment._replace(phrase=f"{assessment.phrase}, in rework {view.turn.reworks}")
    if invocation.job is Job.DIGEST:
        phrase = f"recycling ({view.generation.retired}); its digest request is {assessment.phrase}"
        return assessment._replace(activity=Activity.RECYCLING, phrase=phrase)
    return assessment
