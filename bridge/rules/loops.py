"""Detects a worker in a loop: a cycle of up to three calls that repeats with the same results."""

from typing import NamedTuple

LOOPING_FROM = 5
_LONGEST_CYCLE = 3


class Step(NamedTuple):
    """One tool call and its result."""

    checksum: int
    """The checksum of the whole call and the whole result."""
    call: str
    result: str
    """The start of the result. `call` likewise holds only the start of the call."""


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
