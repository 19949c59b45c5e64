"""The kinds of supervised process, and the class that watches and settles each."""

from collections.abc import Callable

from bridge.checks.run import SupervisedCheck
from bridge.invocation.watch import SupervisedClaude
from bridge.invocation.worktree_setup import SupervisedSetup
from bridge.model.states import ProcessKind
from bridge.store.ledger import Ledger
from bridge.store.rows import Process
from bridge.supervision.watch import Supervised

_KINDS: dict[ProcessKind, Callable[[Ledger, Process], Supervised]] = {
    ProcessKind.CLAUDE: SupervisedClaude,
    ProcessKind.WORKTREE_SETUP: SupervisedSetup,
    ProcessKind.CHECK: SupervisedCheck,
}


def supervised(ledger: Ledger, process: Process) -> Supervised:
    return _KINDS[process.kind](ledger, process)
