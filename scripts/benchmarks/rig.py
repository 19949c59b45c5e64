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
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from bridge.runner.liveness import has_runner
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.store.rows import Handle
from bridge.testing import ScriptedAPI, sandbox_env

T = TypeVar("T")
PROGRAM = str(Path(sys.executable).with_name("phanes-bridge"))
NEVER_RECYCLE = ("--max-resumes", "1000000")
WARM_UPS = 2
_PATIENCE_S = 120


class Row(NamedTuple):
    what: str
    measured: str


@dataclass
class Rig:
    folder: Path
    api: ScriptedAPI
    env: dict[str, str]
    rounds: int

    @property
    def home(self) -> Path:
        return Path(self.env["HOME"])

    def project(self, name: str = "project") -> Path:
        (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name

    def with_rounds(self, at_most: int) -> "Rig":
        """Return this rig with fewer rounds, for a measure whose rounds are slow."""
        return replace(self, rounds=min(self.rounds, at_most))

    def configure(self, settings: str, at: str = "project") -> None:
        file = self.project(at) / ".phanes/bridge.toml"
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"{settings}\n")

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
        """Run a command that must succeed, and return all that it printed."""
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
        """Wait until the project has no runner. This polls the ledger, and starts no process."""
        with Ledger(Project(str(self.project(at)))) as ledger:

            def is_busy(handle: Handle) -> bool:
                return ledger.has_work(handle.id) or has_runner(ledger.project, handle.id)

            until(lambda: not any(map(is_busy, ledger.handles())))

    def race(
        self, contenders: Mapping[str, Callable[[], object]], between: Callable[[], object] = int
    ) -> dict[str, list[float]]:
        """Return each contender's times. `between` runs after each, and is not timed."""

        def time_of(contender: Callable[[], object]) -> float:
            started = time.perf_counter()
            contender()
            taken = time.perf_counter() - started
            between()
            return taken

        return self.compare({name: partial(time_of, one) for name, one in contenders.items()})

    def compare(self, contenders: Mapping[str, Callable[[], float]]) -> dict[str, list[float]]:
        """Collect what each contender returns. A round runs them all once, in a random order."""
        values: dict[str, list[float]] = {name: [] for name in contenders}
        dice = random.Random(1)
        for _ in range(WARM_UPS + self.rounds):
            for name in dice.sample(list(contenders), len(contenders)):
                values[name].append(contenders[name]())
        return {name: taken[WARM_UPS:] for name, taken in values.items()}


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


def added_row(what: str, times: list[float], base: list[float]) -> Row:
    """Return a row with the time that is added to the base, taken round by round."""
    added_ms = [1000 * (one - other) for one, other in zip(times, base, strict=True)]
    measured = spread(added_ms, ".1f", " ms")
    return Row(what, measured)


def ratio_row(what: str, times: list[float], base: list[float]) -> Row:
    """Return a row with the ratio to the base, round by round, so that slow spells cancel out."""
    ratios = [one / other for one, other in zip(times, base, strict=True)]
    measured = f"{spread(ratios, '.2f', 'x')}; {millis(times)}"
    return Row(what, measured)
