"""Launching a handle's next invocation, in the order that starts nothing twice.

One transaction claims the slot, forks the child and records its pid and start time. Only after the
commit may the child `exec`. So a `claude` that runs is always in the ledger, and a runner that dies
at any point leaves either no trace or an invocation to adopt or settle.
"""

import os
import time

from bridge.claude import command
from bridge.claude.entries import find_transcript, size_of
from bridge.claude.settings import claude_home, invocation_settings
from bridge.rules.endings import Code, Fault, TurnWarning, budget_fault
from bridge.rules.errors import InvalidInput
from bridge.rules.states import TurnState
from bridge.runner import compose, generations, handoff, turns
from bridge.runner.start import has_runner
from bridge.store.database import file_fault
from bridge.store.files import write_new
from bridge.store.layout import HandleFiles, InvocationFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Generation, Handle, Invocation, Turn
from bridge.store.settings import MARKER_VARIABLE
from bridge.system import gate

_DIGEST_TIMEOUT_S = 600.0


def launch_next(ledger: Ledger, handle_id: int) -> Invocation | None:
    """Launch the digest request or turn that is next. None if it must wait, or can't run."""
    with ledger.transaction():
        handle = ledger.handle(handle_id)
        queue = ledger.unfinished(handle_id)
        turn = generations.place(ledger, handle, queue[0]) if queue else None
        generation = ledger.generation(handle_id)
        if not _slot_is_ours(ledger, handle):
            return None
        launched = _check(ledger, handle, turn) or _fork(ledger, handle, generation, turn)
        if isinstance(launched, Fault):
            if turn:
                turns.end(ledger, ledger.fresh(turn), launched)
            else:
                handoff.fall_back(ledger, generation, launched.message)
            return None
        invocation, child = launched
        _record(ledger, handle, generation, turn, invocation)
    gate.open_gate(child)
    return invocation


def _slot_is_ours(ledger: Ledger, handle: Handle) -> bool:
    """Whether a slot is left once those ahead in line, if they have a runner, have theirs."""
    free = handle.settings.max_in_flight - ledger.slots_taken()
    for waiting in ledger.slot_line() if free > 0 else ():
        if waiting == handle.id:
            return True
        if not (free := free - has_runner(ledger, waiting)):
            break
    return False


def _check(ledger: Ledger, handle: Handle, turn: Turn | None) -> Fault | None:
    launch = handle.launch
    if launch.agent_file:
        from bridge.claude.agents import agent_now

        agent = agent_now(launch)
        if isinstance(agent, str):
            return Fault(Code.AGENT_MISSING, f"the agent file {launch.agent_file} {agent}")
        if turn and agent.checksum != launch.agent_checksum:
            changed = f"{launch.agent_file} has changed since the spawn: so may model and tools"
            turns.warn(ledger, turn, TurnWarning("agent_changed", changed))
    return budget_fault(handle.name, handle.cost_usd, launch.max_cost)


def _fork(
    ledger: Ledger, handle: Handle, generation: Generation, turn: Turn | None
) -> tuple[Invocation, gate.Gated] | Fault:
    launch = handle.launch.defaulting_to(generation.pinned_model)
    effort, session_id = generation.effort, generation.session_id
    if turn:
        folder, allowed = f"turn-{turn.number}/try-{turn.launches + 1}", turn.timeout - turn.run_s
    else:
        launch = launch.for_a_digest()
        folder = f"digest-{generation.number}/try-{2 if generation.digest else 1}"
        allowed = min(launch.timeout or handle.settings.timeout, _DIGEST_TIMEOUT_S)
    files = HandleFiles(ledger.project, handle).invocation(folder)
    marker = os.urandom(16).hex()
    env = command.worker_environment(launch, effort, os.environ) | {MARKER_VARIABLE: marker}
    budget = None if launch.max_cost is None else launch.max_cost - handle.cost_usd
    argv = command.command_line(launch, session_id, generation.warm, effort, files.settings, budget)
    try:
        prompt = (
            compose.turn_prompt(ledger, handle, generation, turn)
            if turn
            else compose.digest_prompt(ledger, generation)
        )
        write_new(files.stdin, command.as_text(prompt))
        write_new(files.settings, invocation_settings(launch, effort, env, block_tools=not turn))
        child = _fork_on_files(argv, env, launch.cwd, files)
    except InvalidInput as error:
        return Fault(Code.LAUNCH_FAILED, error.message)
    except OSError as error:
        return Fault(Code.LAUNCH_FAILED, file_fault(error).message)
    home, now = claude_home(env), time.time()
    invocation = Invocation(
        handle_id=handle.id,
        generation=generation.number,
        turn=turn.number if turn else None,
        folder=folder,
        session_id=session_id,
        resumed=generation.warm,
        effort=effort,
        marker=marker,
        pid=child.process.pid,
        boot=child.process.boot,
        born=child.process.started,
        claude_home=home,
        transcript_from=size_of(find_transcript(home, session_id)),
        started_at=now,
        deadline=now + allowed,
        budget_usd=budget,
    )
    return ledger.insert(invocation), child


def _fork_on_files(
    argv: list[str], env: dict[str, str], cwd: str, files: InvocationFiles
) -> gate.Gated:
    """Files, never pipes, so that `claude` finishes even if nobody is there to read."""
    # New files: the child of a launch that was never committed may still hold the old ones.
    write_new(files.stdout, b"")
    write_new(files.stderr, b"")
    with (
        open(files.stdin, "rb") as stdin,
        open(files.stdout, "ab") as stdout,
        open(files.stderr, "ab") as stderr,
    ):
        return gate.fork_gated(argv, env, cwd, (stdin.fileno(), stdout.fileno(), stderr.fileno()))


def _record(
    ledger: Ledger, handle: Handle, generation: Generation, turn: Turn | None, launched: Invocation
) -> None:
    meter = generation.meter
    if turn:
        if generation.warm and not turn.launches:
            meter = meter._replace(resumes=meter.resumes + 1)
        ledger.move(turn, TurnState.RUNNING, launches=turn.launches + 1, meter=meter)
    ledger.update(generation, session_used=True, meter=meter)
    what = f"{handle.name}#{turn.number}" if turn else "the digest request"
    how = "resuming" if generation.warm else "starting"
    where = f"{how} generation {generation.number} at effort {generation.effort}"
    ledger.log(handle.id, "launched", f"{what}, {where}, pid {launched.pid}")
