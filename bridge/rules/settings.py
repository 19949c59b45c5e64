"""The settings, their defaults, and what each one accepts."""

from typing import Any, NamedTuple

from bridge.rules import parsing
from bridge.rules.effort import Effort


class Settings(NamedTuple):
    claude: str = "claude"
    max_tokens: int = 400_000
    max_resumes: int = 6
    count_cache_reads: bool = False
    baseline: Effort | None = None
    max_in_flight: int = 5
    timeout: float = 3600.0
    retries: int = 2
    retry_delay: float = 5.0
    on_limit: str = "fail"
    reports_dir: str = "reports/bridge"
    keep_background: bool = False
    max_reflect_loops: int = 3


PARSERS: dict[str, parsing.Parser[Any]] = {
    "claude": parsing.words,
    "max_tokens": parsing.whole_number(1),
    "max_resumes": parsing.whole_number(0),
    "count_cache_reads": parsing.switch,
    "baseline": parsing.level,
    "max_in_flight": parsing.whole_number(1),
    "timeout": parsing.time_limit,
    "retries": parsing.whole_number(0),
    "retry_delay": parsing.delay,
    "on_limit": parsing.one_of(["fail", "wait"]),
    "reports_dir": parsing.words,
    "keep_background": parsing.switch,
    "max_reflect_loops": parsing.whole_number(0),
}
