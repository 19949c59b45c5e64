"""A sandboxed project to measure in, and timing that is paired and interleaved."""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from bridge.testing import ScriptedAPI, sandbox_env

T = TypeVar("T")
PROGRAM = str(Path(sys.executable).with_name("phanes-bridge"))
NEVER_RECYCLE = ("--max-resumes", "1000000")
_WARM_UPS = 2
_PATIENCE_S = 120


class Row(NamedTuple):
    what: str
    measured: str
    target: str = ""
    met: bool | None = None


@dataclass
class Rig:
    folder: Path
    api: ScriptedAPI
    env: dict[str, str]
    rounds: int

    def project(self, name: str = "project") -> Path:
        (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name

    def start(self, *command: str, at: str = "project") -> "subprocess.Popen[str]":
        return subprocess.Popen(
            command,
            env=self.env,
            cwd=self.project(at),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *command: str, at: str = "project") -> str:
        """All that the command printed."""
        process = self.start(*command, at=at)
        printed = process.communicate(timeout=_PATIENCE_S)[0]
        if process.returncode:
            raise RuntimeError(f"{command} exited {process.returncode}: {printed}")
        return printed

    def bridge(self, *args: str, at: str = "project") -> str:
        return self.run(PROGRAM, *args, at=at)

    def handles(self, at: str = "project") -> list[dict[str, Any]]:
        return list(json.loads(self.bridge("status", "--json", at=at))["handles"])

    def come_to_rest(self, at: str = "project") -> None:
        until(lambda: all(h["state"] == "idle" and not h["runner_pid"] for h in self.handles(at)))

    def race(
        self, contenders: Mapping[str, Callable[[], object]], between: Callable[[], object] = int
    ) -> dict[str, list[float]]:
        """Each contender's times. A round runs them all once, in an order of its own."""
        times: dict[str, list[float]] = {name: [] for name in contenders}
        dice = random.Random(1)
        for _ in range(_WARM_UPS + self.rounds):
            for name in dice.sample(list(contenders), len(contenders)):
                started = time.perf_counter()
                contenders[name]()
                times[name].append(time.perf_counter() - started)
                between()
        return {name: taken[_WARM_UPS:] for name, taken in times.items()}


@contextmanager
def open_rig(rounds: int) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory(prefix="pb", dir="/tmp") as name, ScriptedAPI() as api:
        folder = Path(name).resolve()
        rig = Rig(folder, api, sandbox_env(api, folder / "home"), rounds)
        try:
            yield rig
        finally:
            for state in folder.glob("*/.phanes"):
                rig.bridge("stop", "--all", at=state.parent.name)
                rig.come_to_rest(state.parent.name)


def until(condition: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + _PATIENCE_S
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("the benchmark is stuck")
        time.sleep(0.005)
    return value


def spread(values: Sequence[float], form: str, unit: str) -> str:
    low, median, high = statistics.quantiles(values, n=4)
    return f"{median:{form}}{unit} ({low:{form}} to {high:{form}})"


def millis(seconds: Sequence[float]) -> str:
    return spread([1000 * value for value in seconds], ".0f", " ms")


def ratio_row(what: str, times: list[float], base: list[float], limit: float | None = None) -> Row:
    """The ratios are taken round by round, so that a slow spell of the machine cancels out."""
    ratios = [one / other for one, other in zip(times, base, strict=True)]
    measured = f"{spread(ratios, '.2f', 'x')}; {millis(times)}"
    if limit is None:
        return Row(what, measured)
    return Row(what, measured, f"at most {limit}x", statistics.median(ratios) <= limit)
