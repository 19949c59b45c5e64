"""Tokens and dollars, and their arithmetic."""

from typing import NamedTuple

_CENT_FRACTIONS = 8  # enough for any price, and it drops the noise of float subtraction


class Usage(NamedTuple):
    """Tokens, by the four kinds that the API bills."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":  # type: ignore[override]
        return Usage(*(a + b for a, b in zip(self, other, strict=True)))

    def __sub__(self, other: "Usage") -> "Usage":
        """The difference, never negative."""
        return Usage(*(max(a - b, 0) for a, b in zip(self, other, strict=True)))

    @property
    def context(self) -> int:
        """For the usage of one request: the size of that request."""
        return self.input_tokens + self.cache_creation_input_tokens + self.cache_read_input_tokens

    def counted(self, cache_reads: bool) -> int:
        """The tokens that count toward a generation's limit."""
        new = self.input_tokens + self.cache_creation_input_tokens + self.output_tokens
        return new + self.cache_read_input_tokens if cache_reads else new


NO_USAGE = Usage()


class Spend(NamedTuple):
    usage: Usage = NO_USAGE
    cost_usd: float | None = 0.0
    """None when it can't be known."""

    def less(self, carried: "Spend") -> "Spend":
        """What is new since `carried`, never negative."""
        cost = add_costs(self.cost_usd, -(carried.cost_usd or 0.0))
        return Spend(self.usage - carried.usage, None if cost is None else max(cost, 0.0))


def add_costs(*costs: float | None) -> float | None:
    """The sum, which is unknown if any part is."""
    known = [cost for cost in costs if cost is not None]
    return round(sum(known, 0.0), _CENT_FRACTIONS) if len(known) == len(costs) else None
