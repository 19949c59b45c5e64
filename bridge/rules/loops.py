"""Knowing a loop: one call with one result, or a cycle of up to three, again and again."""

from typing import NamedTuple

LOOPING_FROM = 5
_LONGEST_CYCLE = 3


class Step(NamedTuple):
    checksum: int
    """Of the call and its result, whole."""
    call: str
    result: str
    """The start of each."""


class Repeats(NamedTuple):
    recent: tuple[Step, ...] = ()
    runs: tuple[int, ...] = (0,) * _LONGEST_CYCLE
    """For each length of cycle, how many steps running have equalled the one a cycle earlier."""

    def after(self, step: Step) -> "Repeats":
        runs = []
        for length, run in enumerate(self.runs, 1):
            again = length <= len(self.recent) and self.recent[-length].checksum == step.checksum
            runs.append(run + 1 if again else 0)
        return Repeats((*self.recent, step)[-_LONGEST_CYCLE:], tuple(runs))

    @property
    def rounds(self) -> int:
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
