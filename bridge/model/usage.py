"""Token counts and costs, and their arithmetic."""

from typing import NamedTuple

# Costs are rounded to this many decimals, which fits any price and removes float noise.
_CENT_FRACTIONS = 8


class Usage(NamedTuple):
    """Token counts, for the four kinds that the API bills."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":  # type: ignore[override]
        return Usage(*(a + b for a, b in zip(self, other, strict=True)))

    def __sub__(self, other: "Usage") -> "Usage":
        """Subtract each count, stopping at zero."""
        return Usage(*(max(a - b, 0) for a, b in zip(self, other, strict=True)))

    @property
    def context(self) -> int:
        """The size of the request, if this is the usage of a single request."""
        return self.input_tokens + self.cache_creation_input_tokens + self.cache_read_input_tokens

    def counted(self, cache_reads: bool) -> int:
        """Return the tokens that count toward a generation's limit."""
        new = self.input_tokens + self.cache_creation_input_tokens + self.output_tokens
        return new + self.cache_read_input_tokens if cache_reads else new


NO_USAGE = Usage()


class Spend(NamedTuple):
    usage: Usage = NO_USAGE
    cost_usd: float | None = 0.0
    """The cost, or None if it can't be known."""

    def less(self, carried: "Spend") -> "Spend":
        """Return what was spent since `carried`, which is never negative."""
        cost = add_costs(self.cost_usd, -(carried.cost_usd or 0.0))
        return Spend(self.usage - carried.usage, None if cost is None else max(cost, 0.0))


def add_costs(*costs: float | None) -> float | None:
    """Return the sum of the costs, or None if any of them is unknown."""
    known = [cost for cost in costs if cost is not None]
    return round(sum(known, 0.0), _CENT_FRACTIONS) if len(known) == len(costs) else None
