"""What a turn changed in a repository."""

from typing import NamedTuple


class Change(NamedTuple):
    path: str
    """From the repository's root."""
    status: str
    """`added`, `modified` or `deleted`."""
    added: int | None
    removed: int | None
    """Lines; None for a binary file."""
