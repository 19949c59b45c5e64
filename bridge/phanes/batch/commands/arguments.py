"""The values that several batch commands take."""

from collections.abc import Sequence

from bridge.model import parsing
from bridge.phanes.batch.events import Role
from bridge.util.text import one_line


def role(value: str) -> Role:
    return parsing.checked("the role", value, parsing.one_of(Role))


def steps(value: str | Sequence[str] | None) -> tuple[str, ...]:
    return () if value is None else parsing.checked("--steps", value, parsing.step_ids)


def words(what: str, value: str | None) -> str:
    return one_line(parsing.checked(what, value, parsing.words), 4096)
