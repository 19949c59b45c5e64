"""What a turn changed in a repository."""

from typing import NamedTuple


class Change(NamedTuple):
    """One changed file. A rename is recorded as a deletion and an addition."""

    path: str
    """The path from the repository's root."""
    status: str
    """`added`, `modified` or `deleted`."""
    added: int | None
    removed: int | None
    """The numbers of lines. They are None if the file is binary or its content is not recorded."""
