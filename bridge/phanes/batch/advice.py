"""The hints that several refusals share. Each command in one runs as it is printed."""

import os

from bridge.model.hints import Hint, advise, to_run
from bridge.phanes.batch import triggers
from bridge.phanes.batch.state import State

NEXT = advise("run {} to see what is due", ["batch", "next"])
_HOW_TO_OPEN = ("batch", "open", "--help")


def to_wait(state: State) -> Hint:
    workers = [began.worker for began in state.in_flight.values() if began.worker]
    return to_run("wait", *dict.fromkeys(workers))


def to_dispose(state: State, step: str, letter: str) -> Hint:
    command = ["batch", "trigger", step, letter]
    decline = [*command, "--decline", "no elevation needed"]
    if ready := state.progress[step].ready:
        return advise("run {}, or {}", decline, [*command, "--elevate", ready[0]])
    return to_run(*decline)


def to_close_failed(state: State) -> Hint:
    if state.in_flight:
        return to_wait(state)
    commands = [
        ["batch", "trigger", step, letter, "--decline", "the batch has failed"]
        for step, letter in triggers.undisposed(state)
    ]
    commands.append(["batch", "close"])
    places = ", then ".join("{}" for _ in commands)
    return advise(f"run {places}", *commands)


def to_open(last: State | None) -> Hint:
    if last is None:
        return advise("write a plan and open a batch on it; {} says how", _HOW_TO_OPEN)
    opened, record = last.opened, ["batch", "status"]
    if len(last.completed) == len(opened.plan) or not os.path.isfile(opened.plan_path):
        words = "open one on a new plan ({} says how), or run {} for the last one's record"
        return advise(words, _HOW_TO_OPEN, record)
    again = ["batch", "open", "-f", opened.plan_path, "--continue"]
    if opened.strict:
        again.append("--strict")
    return advise("run {} to go on with the plan, or {} for the last one's record", again, record)
