"""What a turn changed in a repository."""

from typing import NamedTuple


class Change(NamedTuple):
    """A rename is a deletion and an addition."""

    path: str
    """From the repository's root."""
    status: str
    """`added`, `modified` or `deleted`."""
    added: int | None
    removed: int | None
    """Lines; None for a binary file, or one whose content is not recorded."""
