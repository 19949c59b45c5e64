"""An invocation's processes."""

from typing import TYPE_CHECKING

from bridge.store.config import MARKER_VARIABLE
from bridge.store.rows import Invocation
from bridge.system import identity

if TYPE_CHECKING:
    from bridge.system.tree import Tree


def is_running(invocation: Invocation) -> bool:
    return identity.is_alive(invocation.process)


def tree_of(invocation: Invocation) -> "Tree":
    from bridge.system.tree import Tree  # it brings in psutil, which a mere look doesn't need

    return Tree(invocation.process, MARKER_VARIABLE, invocation.marker)
