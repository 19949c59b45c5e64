"""Detects a worker in a loop: a cycle of up to three calls that repeats with the same results."""

import re
from typing import NamedTuple

LOOPING_FROM = 5
_LONGEST_CYCLE = 3
_UNIT = r"(?:[nuµμm]?s|[mh]|(?:milli|micro|nano)?sec(?:ond)?s?|min(?:ute)?s?|hours?)"
_DURATION = rf"(?:\d{{1,12}}(?:[.,]\d{{1,9}})? ?{_UNIT} ?){{1,3}}(?<! )(?!\w)"
_CLOCK = r"\d{1,2}:[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?(?![\d:])"
# What differs between two runs of one command, although nothing has changed.
_NOISE = (
    # Test runners print these only for a run that is slow enough, or is not the first.
    rf"\((?:{_DURATION}|{_CLOCK}|cached)\)|, estimated {_DURATION}",
    rf"(?<![\w.]){_DURATION}",
    rf"(?:(?<![\w:.])|(?<=\dT)){_CLOCK}",
    # An address, also where pytest has cut it short.
    r"0x[0-9a-fA-F]{8,}|0x[0-9a-f]*\.\.\.[0-9a-f]*|\.\.\.x?[0-9a-f]+>|(?<= id=')\d+",
    # The numbers of a thread, of pytest's temporary folder and of a random seed.
    r"\(\d+\)(?= panicked)|(?<=goroutine )\d+|(?<=/pytest-)\d+|(?<=[Ss]eed[=: ]) *-?\d+",
    # Durations and rates as node, PHPUnit, JUnit and minitest print them, and npm's log file.
    r"duration_ms:? [\d.]+|Time: [\d:.,]+|[\d.]+ (?:runs|assertions)/s|(?<=/_logs/)[\w-]+",
    # The names that each run gets afresh: a temporary file, a process and a Java object.
    r"(?<=/tmp)[\w.]\w{5,}|(?<=/go-build)\d+|(?<=\(node:)\d+|(?<=\b(?:pid|PID)[ =])\d+",
    r"(?<=\w)@[0-9a-f]{6,8}\b",
    # A rule of `=` fills what is left of its line.
    r"(?<===)=+",
)


def without_noise(output: str) -> str:
    """Return a command's output without its durations, times of day and addresses.

    The lines are sorted, since tests that run in parallel end in any order.
    """
    lines = re.sub("|".join(_NOISE), "", output).splitlines()
    return "\n".join(sorted(" ".join(line.split()) for line in lines))


class Step(NamedTuple):
    """One tool call and its result."""

    checksum: int
    """The checksum of the whole call and of the result without its noise."""
    call: str
    result: str
    """The end of the result, where an error is. `call` holds only the start of the call."""


class Repeats(NamedTuple):
    """A running count of how often the latest steps have repeated."""

    recent: tuple[Step, ...] = ()
    runs: tuple[int, ...] = (0,) * _LONGEST_CYCLE
    """For each cycle length, how many steps in a row have equalled the step one cycle earlier."""

    def after(self, step: Step) -> "Repeats":
        runs = []
        for length, run in enumerate(self.runs, 1):
            again = length <= len(self.recent) and self.recent[-length].checksum == step.checksum
            runs.append(run + 1 if again else 0)
        return Repeats((*self.recent, step)[-_LONGEST_CYCLE:], tuple(runs))

    @property
    def rounds(self) -> int:
        """The number of times in a row that the cycle has run."""
        return max(self._rounds_by_length())

    @property
    def cycle(self) -> tuple[Step, ...]:
        length = self._rounds_by_length().index(self.rounds) + 1
        return self.recent[-length:]

    @property
    def calls(self) -> str:
        return " then ".join(step.call for step in self.cycle)

    def _rounds_by_length(self) -> list[int]:
        return [1 + run // length for length, run in enumerate(self.runs, 1)]
