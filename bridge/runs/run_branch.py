"""A run's branch. Its trailers say which tasks have landed, whatever the ledger has recorded."""

from bridge.git import branch, errors
from bridge.git.command import Git
from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused
from bridge.model.hints import Hint, advise
from bridge.runs.context import Context
from bridge.runs.task_file import Task
from bridge.store import run_queries
from bridge.store.rows import Run

TRAILER = "Bridge-Task"


class BranchUnusable(Refused):
    """Nothing can land on the branch, whichever task it is."""


def landed_tasks(context: Context, tip: str, base: str | None) -> dict[str, str]:
    """Return the commit of each task of this run that the branch has, by the task's handle."""
    found, prefix = branch.trailers(Git(context.site), TRAILER, tip, base), f"{context.file.name}."
    return {one.lower(): commit for one, commit in found.items() if one.lower().startswith(prefix)}


def start_afresh(context: Context) -> Hint:
    words = "run {} to start afresh under another name"
    if context.file.branch != f"bridge/{context.file.name}":
        words = f"give the file another branch, and {words}"
    return advise(words, [*context.again[:2], "--name", "NAME"])


class RunBranch:
    def __init__(self, context: Context, run: Run) -> None:
        self._context, self._run = context, run
        handles = run_queries.handles_of(context.ledger, run)
        self.landed = {one.name: one.task.commit for one in handles if one.task and one.task.commit}
        """The commit of each landed task, by its handle."""
        self._read_at: str | None = None
        self._read()

    def tip(self) -> str:
        """Return the commit to build on. Raises BranchUnusable if nothing may land now."""
        tip = self._read()
        if tip.checked_out_in:
            raise BranchUnusable(
                ErrorCode.BRANCH_IN_USE,
                f"nothing can land while {self._run.branch} is checked out in {tip.checked_out_in}",
                advise("switch to another branch there, then run {}", self._context.again),
            )
        return tip.commit

    def add(self, task: Task, tree: str, parent: str) -> None:
        """Commit the tree as the task. If the branch has left `parent`, nothing happens."""
        git, name = Git(self._context.site), self._run.branch
        commit = branch.commit(git, tree, parent, f"{task.title}\n\n{TRAILER}: {task.handle}\n")
        if self.tip() != parent:
            return
        try:
            branch.move(git, name, commit, parent)
        except errors.GitError as error:
            if self.tip() != parent:
                return
            hint = advise("correct that, then run {}", self._context.again)
            raise BranchUnusable(ErrorCode.GIT, f"can't move {name}: {error}", hint) from None
        self.landed[task.handle], self._read_at = commit, commit

    def _read(self) -> branch.Tip:
        """Find the tip, and read the trailers again if someone else has moved the branch."""
        tip = branch.find_tip(Git(self._context.site), self._run.branch)
        if tip is None:
            raise self._lost("is gone")
        if tip.commit != self._read_at:
            found = landed_tasks(self._context, tip.commit, self._run.base)
            if lost := self.landed.keys() - found.keys():
                raise self._lost(f"has lost the commit of {errors.listed(lost)}")
            self.landed, self._read_at = found, tip.commit
        return tip

    def _lost(self, how: str) -> BranchUnusable:
        hint = start_afresh(self._context)
        hint = hint._replace(words=f"restore the branch, or {hint.words}")
        return BranchUnusable(ErrorCode.BRANCH_LOST, f"the branch {self._run.branch} {how}", hint)
