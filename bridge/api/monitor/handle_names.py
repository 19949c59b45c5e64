"""The names of a project's open handles, for shell completion."""

from bridge.store.ledger import Ledger
from bridge.store.project import Project


def open_names(project: Project) -> list[str]:
    """Return the names without running recovery, because completion must change nothing."""
    with Ledger(project) as ledger:
        return [handle.name for handle in ledger.handles()]
