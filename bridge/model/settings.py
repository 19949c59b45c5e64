"""The bridge's settings. Each field declares a setting's name, its parser and its default."""

from typing import Annotated, Any, NamedTuple

from bridge.model import parsing
from bridge.model.effort import Effort

ALARMS = ("failed", "approval", "looping", "stalled", "usage_limit", "budget")
"""The kinds of event that need a person."""
PREFIX = "PHANES_BRIDGE_"
_LIMITS = ("budget", "max_in_flight", "max_repeats", "retries")


class Settings(NamedTuple):
    claude: Annotated[str, parsing.words] = "claude"
    max_tokens: Annotated[int, parsing.whole_number(1)] = 400_000
    max_resumes: Annotated[int, parsing.whole_number(0)] = 6
    count_cache_reads: Annotated[bool, parsing.switch] = False
    baseline: Annotated[Effort | None, parsing.level] = None
    max_in_flight: Annotated[int, parsing.whole_number(1)] = 5
    timeout: Annotated[float, parsing.time_limit] = 3600.0
    max_cost: Annotated[float | None, parsing.amount] = None
    budget: Annotated[float | None, parsing.amount] = None
    retries: Annotated[int, parsing.whole_number(0)] = 2
    retry_delay: Annotated[float, parsing.delay] = 5.0
    on_limit: Annotated[str, parsing.one_of(["fail", "wait"])] = "fail"
    reports_dir: Annotated[str, parsing.words] = "reports/bridge"
    keep_background: Annotated[bool, parsing.switch] = False
    approvals: Annotated[bool, parsing.switch] = False
    approval_timeout: Annotated[float, parsing.time_limit] = 3600.0
    max_repeats: Annotated[int | None, parsing.whole_number(2)] = None
    stall_after: Annotated[float, parsing.time_limit] = 900.0
    notify: Annotated[str | None, parsing.words] = None
    notify_on: Annotated[tuple[str, ...], parsing.some_of([*ALARMS, "done", "stopped"])] = ALARMS
    notify_timeout: Annotated[float, parsing.delay] = 20.0
    track_changes: Annotated[bool, parsing.switch] = True
    track_timeout: Annotated[float, parsing.delay] = 20.0
    worktree_setup: Annotated[str | None, parsing.words] = None
    check_timeout: Annotated[float, parsing.time_limit] = 1800.0
    max_reflect_loops: Annotated[int, parsing.whole_number(0)] = 3
    sources: dict[str, str] = {}  # noqa: RUF012
    """No setting, but the file or the variable that gave each setting that is not a default."""

    def is_from_variable(self, name: str) -> bool:
        return self.sources.get(name, "").startswith(PREFIX)

    def with_limits_of(self, earlier: "Settings") -> "Settings":
        """Keep each limit that a variable gave to earlier turns, unless these settings name it."""
        kept = [
            name for name in _LIMITS if earlier.is_from_variable(name) and name not in self.sources
        ]
        sources = self.sources | {name: earlier.sources[name] for name in kept}
        return self._replace(sources=sources, **{name: getattr(earlier, name) for name in kept})


PARSERS: dict[str, parsing.Parser[Any]] = {
    name: declared.__metadata__[0]
    for name, declared in Settings.__annotations__.items()
    if name != "sources"
}
